#include "workers/runner/samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STABLE_RUNS = 3, FEWEST_SAMPLES = 10, FEWEST_SLOW_SAMPLES = 3 };
static const double STABLE_SPREAD = 0.02, WARM_UP_SECONDS = 0.05;
static const double TOLERANCE = 0.005, SHORTEST_SECONDS = 0.02, LONGEST_SECONDS = 0.1;
// A trial that is surely this much slower than another needs only a rough time.
static const double SURELY_SLOWER = 1.03, ROUGH_TOLERANCE = 0.02;

static bool check_time(double ms, Error *error) {
    return (ms > 0 && isfinite(ms)) ||
           fail(error, ERROR_INPUT, "the timer gave %g ms, which is no time", ms);
}

bool samples_add(Samples *samples, double ms, Error *error) {
    if (!check_time(ms, error))
        return false;
    if (samples->count < MOST_SAMPLES)
        samples->values[samples->count++] = ms;
    return true;
}

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

Estimate samples_estimate(const Samples *samples) {
    size_t count = samples->count;
    double sorted[MOST_SAMPLES];
    memcpy(sorted, samples->values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    // The number of samples below the true median is binomial; this is its normal approximation.
    size_t outside = (size_t)fmax(0, ((double)count - 1.96 * sqrt((double)count) - 1) / 2);
    return (Estimate){(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[outside],
                      sorted[count - 1 - outside]};
}

bool samples_settled(const Samples *samples, size_t fewest, double tolerance) {
    if (samples->count < fewest)
        return false;
    Estimate estimate = samples_estimate(samples);
    return samples->count == MOST_SAMPLES ||
           estimate.high - estimate.low <= 2 * tolerance * estimate.median;
}

bool race_is_unclear(Estimate best, Estimate other, double close) {
    return other.low <= best.high && fmax(other.high / best.low, best.high / other.low) > 1 + close;
}

// To the nanosecond, which is finer than any timer here and drops digits that are only noise.
static double tidy(double ms) {
    return fmax(round(ms * 1e6), 1) / 1e6;
}

double samples_median(const Samples *samples) {
    return tidy(samples_estimate(samples).median);
}

void samples_record(const Samples *samples, Trial *trial) {
    Estimate estimate = samples_estimate(samples);
    trial->ms = tidy(estimate.median);
    trial->ms_low = tidy(estimate.low);
    trial->ms_high = tidy(estimate.high);
    json_t *list = json_array();
    for (size_t i = 0; i < samples->count; i++)
        json_array_append_new(list, json_real(tidy(samples->values[i])));
    trial_note(trial, "samples", list);
}

static bool is_stable(const double recent[STABLE_RUNS]) {
    double least = recent[0], most = recent[0];
    for (int i = 1; i < STABLE_RUNS; i++) {
        least = fmin(least, recent[i]);
        most = fmax(most, recent[i]);
    }
    return least > 0 && most <= least * (1 + STABLE_SPREAD);
}

static bool has_lost(const Samples *samples, double ms_to_beat) {
    return samples_settled(samples, FEWEST_SAMPLES, ROUGH_TOLERANCE) &&
           samples_estimate(samples).low > SURELY_SLOWER * ms_to_beat;
}

bool samples_collect(Samples *samples, Timer timer, double expected_ms, double ms_to_beat,
                     double deadline, Error *error) {
    double one_run = expected_ms / 1e3, recent[STABLE_RUNS] = {0};
    double warm_until = fmin(timer.now() + WARM_UP_SECONDS, deadline);
    for (size_t run = 0; !is_stable(recent) && timer.now() + one_run < warm_until; run++)
        if (!timer.run(timer.context, &recent[run % STABLE_RUNS], error) ||
            !check_time(recent[run % STABLE_RUNS], error))
            return false;

    double started = timer.now();
    while (samples->count < MOST_SAMPLES && timer.now() + one_run < deadline) {
        double ms;
        if (!timer.run(timer.context, &ms, error) || !samples_add(samples, ms, error))
            return false;
        double spent = timer.now() - started;
        if (has_lost(samples, ms_to_beat) ||
            (spent > SHORTEST_SECONDS && samples_settled(samples, FEWEST_SAMPLES, TOLERANCE)) ||
            (spent > LONGEST_SECONDS && samples->count >= FEWEST_SLOW_SAMPLES))
            break;
    }
    return true;
}
