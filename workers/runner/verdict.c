#include "workers/runner/verdict.h"

// A row is far worse than the rest if its error is this many times the rows' 90th percentile.
static const double FAR_WORSE_ROW = 64;
// Such a row is a bug above this error, unless the spec says otherwise.
static const double USUAL_ROW_TOLERANCE = 1e-3;
// An element is far worse if its error is this many times the root mean square of the mild ones.
static const double FAR_WORSE_ELEMENT = 32;
// In a row that is within its tolerance, the worst element's error may be this many times the
// row's.
static const double ELEMENT_SPREAD = 5;
// A compare program writes 1 for a wrong answer, and that fails under any budget.
static const double REJECTED = 1;

// The 90th percentile of the rows' errors, rounded up to a power of two. Even with few rows, the
// worst one is left out.
static double usual_row_error(const Bits histogram[ROW_ERROR_BINS]) {
    Bits rows = 0, seen = 0;
    for (int bin = 0; bin < ROW_ERROR_BINS; bin++)
        rows += histogram[bin];
    int bin = 0;
    while (bin < ROW_ERROR_BINS - 1 && ((seen += histogram[bin]) == 0 || seen < rows * 9 / 10))
        bin++;
    return power_of_two(bin + 1 - ROW_ERROR_BIN_OF_ONE);
}

char *comparison_describe_index(const Comparison *comparison, const Extent *shape, Bits index) {
    return extent_describe_index(shape, index >> comparison->is_complex);
}

static char *place_of(const Finding *finding, Bits index) {
    return comparison_describe_index(&finding->comparison, finding->shape, index);
}

static bool check_flaws(const Finding *finding, Trial *trial) {
    static const char *const flaws[] = {[FLAW_UNWRITTEN] = "was never written",
                                        [FLAW_NOT_FINITE] = "is NaN or infinite",
                                        [FLAW_UNEQUAL] = "must equal the reference's, but differs",
                                        [FLAW_PADDING] = "is padding, but was written"};
    const Tally *tally = &finding->tally;
    for (int flaw = 0; flaw <= FLAW_PADDING; flaw++) {
        if (tally->flaw_count[flaw]) {
            AUTO_FREE char *place = place_of(finding, tally->first_flaw[flaw]);
            trial_fail(trial, STATUS_WRONG, "%s%s %s (%llu of %llu %s)", finding->name, place,
                       flaws[flaw], tally->flaw_count[flaw], finding->comparison.elements,
                       finding->comparison.is_complex ? "real and imaginary parts" : "elements");
            return false;
        }
    }
    return true;
}

// The error of one rounding to the output's type. A row or an element may have this much even if
// all others are exact.
static double rounding_of(const Comparison *comparison) {
    return type_is_float(comparison->type) ? type_rounding(comparison->type)
                                           : 0.5 / comparison->scale.typical;
}

// Returns the error of a row that stands out but is too mild to call a bug, or else zero.
static double check_rows(const Finding *finding, Trial *trial) {
    const Tally *tally = &finding->tally;
    double usual = usual_row_error(finding->histogram);
    double allowed = fmax(fmax(finding->row_tolerance, 8 * rounding_of(&finding->comparison)),
                          FAR_WORSE_ROW * usual);
    if (tally->row_error <= allowed)
        return 0;
    if (isnan(finding->row_tolerance) && tally->row_error <= USUAL_ROW_TOLERANCE)
        return tally->row_error;
    AUTO_FREE char *place = place_of(finding, tally->worst_row * finding->comparison.row_length);
    trial_fail(trial, STATUS_WRONG,
               "the row at %s%s has an error of %.2g, while nine rows in ten stay under %.2g",
               finding->name, place, tally->row_error, usual);
    return 0;
}

static void check_elements(const Finding *finding, Trial *trial) {
    const Tally *tally = &finding->tally;
    double usual = sqrt(tally->mild_squares / tally->mild_count);
    double allowed = fmax(fmax(MILD_ERROR, 4 * rounding_of(&finding->comparison)),
                          fmax(ELEMENT_SPREAD * finding->row_tolerance, FAR_WORSE_ELEMENT * usual));
    if (!tally->mild_count || tally->element_error <= allowed)
        return;
    AUTO_FREE char *place = place_of(finding, tally->worst_element);
    trial_fail(trial, STATUS_WRONG, "%s%s has an error of %.2g, while the usual element's is %.2g",
               finding->name, place, tally->element_error, usual);
}

double verdict_on_output(const Finding *finding, Trial *trial) {
    const Tally *tally = &finding->tally;
    if (!check_flaws(finding, trial))
        return NAN;
    double error = tally->sums.count ? sqrt(tally->sums.difference / tally->sums.count) : 0;
    if (!isfinite(error) || !isfinite(tally->element_error)) {
        trial_fail(trial, STATUS_WRONG, "the error of %s is not finite", finding->name);
        return NAN;
    }
    error = fmax(error, tally->sentinel_error);
    trial->row_error = fmax(trial->row_error, tally->row_error);
    trial->element_error = fmax(trial->element_error, tally->element_error);
    if (finding->may_be_uneven)
        return error;
    error = fmax(error, check_rows(finding, trial));
    if (trial->status == STATUS_OK)
        check_elements(finding, trial);
    return error;
}

double verdict_on_answer(const char *name, double answer, Trial *trial) {
    if (answer >= 0 && answer < REJECTED)
        return answer;
    if (isnan(answer))
        trial_fail(trial, STATUS_WRONG, "the compare program wrote no number into %s_error", name);
    else
        trial_fail(trial, STATUS_WRONG, "the compare program rejects %s, with %.2g", name, answer);
    return answer > 0 && isfinite(answer) ? answer : NAN;
}
