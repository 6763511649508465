// What a campaign minimises. Any objective but time comes with a bound: the winner may be at most
// `max_slowdown` percent slower than the fastest configuration.
#pragma once

#include "core/base/json.h"
#include "core/trial/metric.h"

// Few kernels draw so much less power that they save energy at a greater loss of speed.
#define USUAL_MAX_SLOWDOWN 50.0

extern const char *const objective_names[]; // those that users may choose; ends with NULL
bool objective_parse(const char *name, Metric *objective, Error *error);

// Sets "objective" and "max_slowdown" in the object, unless the objective is time. Returns it.
json_t *objective_add_to_json(json_t *json, Metric objective, double max_slowdown);
// Without those keys the objective is time.
bool objective_from_json(const json_t *json, Metric *objective, double *max_slowdown, Error *error);
// Whether two such objects have the same objective and bound.
bool objectives_are_equal(const json_t *a, const json_t *b);

static inline bool is_within_slowdown(double ms, double fastest_ms, double max_slowdown) {
    return ms <= fastest_ms * (1 + max_slowdown / 100);
}
