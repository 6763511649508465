// What a trial measures, with names and units. A campaign ranks by one of them, its objective, and
// less is always better.
//
// To add a metric, give it a value here and a row in metric.c, and set it where it is measured.
// It is then sent, stored and exported with the trial, and can be an objective.
#pragma once

#include <stdbool.h>

typedef enum {
    METRIC_TIME,         // of one run of the kernel
    METRIC_COMPILE_TIME, // of its build, even if this trial took that from the cache
    METRIC_BUSY_TIME,    // for which the whole trial kept the device busy
    METRIC_ENERGY,       // of one run; measured only if it is the objective
    METRIC_COUNT,
} Metric;

typedef struct {
    const char *name, *unit;
    // In JSON and the database. The time has its own columns, and the others are among the details.
    const char *key, *low_key, *high_key;
    bool is_overhead; // a cost of tuning, which a failed trial has too
} MetricInfo;

extern const MetricInfo metric_table[METRIC_COUNT];

// A value and its 95% confidence interval. What was not measured is NaN.
typedef struct {
    double value, low, high;
} MetricValue;
