// All of a target's rows as plain numbers in memory, kept up to date as the database grows. Most
// configurations have one measurement, which is their row. The few that were checked or timed again
// are read from the view `results`, which alone says how measurements combine.
#pragma once

#include "core/space/space.h"
#include "db/readings.h"

enum { NO_CAUSE = -1 };

// What a target cache knows of a configuration, besides its Row.
typedef struct {
    Point point;
    double seconds;          // when it was first measured
    bool was_measured_again; // so its row comes from the view
    int cause;               // of its failure, or NO_CAUSE
} Note;

// A zeroed one is empty. Others may read it.
typedef struct {
    // Its rows have an id, a stage, a status, `finalist`, `search_ms`, and the trial's `ms`,
    // `error` and energy.
    Target target;
    Note *notes;         // one for each row
    uint32_t *positions; // for each row, the position of each parameter's value
    size_t parameter_count;
    Point default_point; // or NO_POINT
    json_t *headlines;   // of each cause's first failure
    // The rows that can win or tie under any budget, and the default's, by their places.
    size_t *leaders, leader_count;

    json_t *causes; // trial_cause → its number
    size_t *places; // by the hash of its point: a row's index plus one, or 0
    size_t place_count;
    int64_t last_read, set_aside;
} TargetCache;

// Reads what is new, in the caller's snapshot, which must be no older than the last. After a
// failure the target cache is empty.
bool target_cache_refresh(TargetCache *cache, Database *database, const Campaign *campaign,
                          int64_t target, Error *error);
// Makes each sound row `ok` or `inaccurate`.
void target_cache_apply_budget(TargetCache *cache, double max_error);
void target_cache_free(TargetCache *cache);

static inline const uint32_t *target_cache_positions(const TargetCache *cache, size_t row) {
    return &cache->positions[row * cache->parameter_count];
}

// NaN if it failed, or was not measured.
static inline double target_cache_joules(const TargetCache *cache, size_t row) {
    const Trial *trial = &cache->target.rows[row].trial;
    return status_is_sound(trial->status) ? trial_metric(trial, METRIC_ENERGY) : NAN;
}

// NaN if it failed.
static inline double target_cache_ms(const TargetCache *cache, size_t row) {
    const Trial *trial = &cache->target.rows[row].trial;
    return status_is_sound(trial->status) ? trial->ms : NAN;
}
