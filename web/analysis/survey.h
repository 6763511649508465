// All of a target's results as plain numbers in memory, which follow the database as it grows. Its
// rows are those of the view `results`, and a test holds the two together.
#pragma once

#include "core/space.h"
#include "db/readings.h"

enum { NO_CAUSE = -1 };

// What a survey knows of a configuration, besides its Row.
typedef struct {
    Point point;
    double seconds;  // when it was first measured
    int final_round; // that gave its time, or 0
    int cause;       // of its failure, or NO_CAUSE
} Note;

// A zeroed one is empty. Others may read it.
typedef struct {
    // Its rows have an id, a stage, a status, `finalist`, `search_ms`, and the trial's `ms` and
    // `error`. A row that failed keeps the last time that it had.
    Target target;
    Note *notes;         // one for each row
    uint32_t *positions; // for each row, the position of each parameter's value
    size_t parameter_count;
    Point default_point; // or NO_POINT
    json_t *headlines;   // of each cause's first failure
    // The rows that can win or tie under any budget, and the default's, by their places.
    size_t *leaders, leader_count;

    json_t *causes; // trial_cause → its number
    size_t *places; // a hash table of the rows' places plus one, by point
    size_t place_count;
    int64_t last_read, set_aside;
    int last_round;
} Survey;

// Reads what is new, in the caller's snapshot, which must be no older than the last. After a
// failure the survey is empty.
bool survey_refresh(Survey *survey, Database *database, const Campaign *campaign, int64_t target,
                    Error *error);
// Makes each sound row `ok` or `inaccurate`.
void survey_apply_budget(Survey *survey, double max_error);
void survey_free(Survey *survey);

static inline const uint32_t *survey_positions(const Survey *survey, size_t row) {
    return &survey->positions[row * survey->parameter_count];
}

// NaN if it failed.
static inline double survey_ms(const Survey *survey, size_t row) {
    const Trial *trial = &survey->target.rows[row].trial;
    return status_is_sound(trial->status) ? trial->ms : NAN;
}
