#include "workers/verdict.h"

// A row is far worse than the rest if its error is this many times that of nine rows in ten.
static const double FAR_WORSE = 64;

// A power of two that the errors of nine tenths of the rows stay under. With few rows, the worst
// one is still left out.
static double usual_row_error(const Bits histogram[ROW_ERROR_BINS]) {
    Bits rows = 0, seen = 0;
    for (int bin = 0; bin < ROW_ERROR_BINS; bin++)
        rows += histogram[bin];
    int bin = 0;
    while (bin < ROW_ERROR_BINS - 1 && ((seen += histogram[bin]) == 0 || seen < rows * 9 / 10))
        bin++;
    return power_of_two(bin + 1 - ROW_ERROR_BIN_OF_ONE);
}

bool verdict_on_output(const Tensor *tensor, const Extent *shape, const Comparison *comparison,
                       const Tally *tally, const Bits histogram[ROW_ERROR_BINS],
                       double row_tolerance, Trial *trial) {
    static const char *const flaws[] = {[FLAW_UNWRITTEN] = "was never written",
                                        [FLAW_NOT_FINITE] = "is NaN or infinite",
                                        [FLAW_PADDING] = "is padding, but was written"};
    for (int flaw = 0; flaw < FLAW_KINDS; flaw++) {
        if (tally->flaw_count[flaw]) {
            AUTO_FREE char *place = extent_describe_index(shape, tally->first_flaw[flaw]);
            trial_fail(trial, STATUS_WRONG, "%s%s %s (%llu of %llu elements)", tensor->name, place,
                       flaws[flaw], tally->flaw_count[flaw], comparison->elements);
            return false;
        }
    }
    double error = sqrt(tally->sums.difference / tally->sums.count) / comparison->typical;
    if (!isfinite(error)) {
        trial_fail(trial, STATUS_WRONG, "the error of %s is not finite", tensor->name);
        return false;
    }
    trial->error = fmax(trial->error, error);
    trial->row_error = fmax(trial->row_error, tally->row_error);
    trial->element_error = fmax(trial->element_error, tally->element_error);

    // One rounding of the output's type may be all that sets a row apart from exact ones.
    double rounding =
        type_is_float(comparison->type) ? power_of_two(-1 - type_mantissa(comparison->type)) : 0;
    double usual = usual_row_error(histogram);
    if (tally->row_error <= fmax(fmax(row_tolerance, 8 * rounding), FAR_WORSE * usual))
        return true;
    AUTO_FREE char *place = extent_describe_index(shape, tally->worst_row * comparison->row_length);
    trial_fail(trial, STATUS_WRONG,
               "the row at %s%s has an error of %.2g, while nine rows in ten stay under %.2g",
               tensor->name, place, tally->row_error, usual);
    return false;
}
