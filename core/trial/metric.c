#include "core/trial/metric.h"

#define KEYS(key) key, key "_low", key "_high"

const MetricInfo metric_table[METRIC_COUNT] = {
    [METRIC_TIME] = {"time", "ms", KEYS("ms"), .is_overhead = false},
    [METRIC_COMPILE_TIME] = {"compile time", "ms", KEYS("compile_ms"), .is_overhead = true},
    [METRIC_BUSY_TIME] = {"busy time", "ms", KEYS("busy_ms"), .is_overhead = true},
    [METRIC_ENERGY] = {"energy", "J", KEYS("joules"), .is_overhead = false},
};
