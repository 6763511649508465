// Samples of a time or an energy, and the rule for when there are enough.
#pragma once

#include "core/trial/trial.h"

enum { MOST_SAMPLES = 200 };

typedef struct {
    double values[MOST_SAMPLES];
    size_t count;
} Samples;

typedef struct {
    double median, low, high; // the 95% interval of the median, from order statistics
} Estimate;

// Fails, with ERROR_INPUT, unless the time is positive and finite. A full set drops the sample.
bool samples_add(Samples *samples, double ms, Error *error);
Estimate samples_estimate(const Samples *samples); // needs at least one
double samples_median(const Samples *samples);     // rounded for storing
// Whether there are at least `fewest`, with an interval within ±`tolerance` of the median.
bool samples_settled(const Samples *samples, size_t fewest, double tolerance);
// Whether the intervals are too wide to decide: they show neither that `other` is slower than
// `best`, nor that it is within `close` of it.
bool race_is_unclear(Estimate best, Estimate other, double close);
// Sets the trial's time, its interval, and the list of samples.
void samples_record(const Samples *samples, Trial *trial);

typedef struct {
    bool (*run)(void *context, double *ms, Error *error);
    double (*now)(void);
    void *context;
} Timer;

// Warms up until the times are stable. Then takes samples until the interval is narrow, or lies
// well above `ms_to_beat`, or the time is up. It starts no run that is likely to end after
// `deadline`, so it may add no sample.
bool samples_collect(Samples *samples, Timer timer, double expected_ms, double ms_to_beat,
                     double deadline, Error *error);
