// The outcome of measuring one configuration on one shape and device.
#pragma once

#include "core/base/json.h"

typedef enum {
    STATUS_OK,
    STATUS_INACCURATE, // given only when reading: sound, but over the error budget
    STATUS_WRONG,
    STATUS_COMPILE_ERROR,
    STATUS_LAUNCH_ERROR,
    STATUS_CRASH,
    STATUS_TIMEOUT,
    STATUS_COUNT,
} Status;
extern const char *const status_names[];

// A configuration is first timed in the search. A finalist is then checked harder, and if it passes
// is timed again, interleaved with the others.
typedef enum { STAGE_SEARCH, STAGE_CHECK, STAGE_FINAL } Stage;
extern const char *const stage_names[];

enum { LONGEST_MESSAGE = 4000 }; // bytes, of a compiler's log too

// Numbers that were not measured are NaN. Owns its message and details.
typedef struct {
    Status status;
    double ms, ms_low, ms_high;    // the median, and its 95% confidence interval
    double brief_ms, sustained_ms; // a finalist's; `ms` is one of the two
    double error, row_error, element_error;
    char *message;   // may be NULL
    json_t *details; // an object; docs/measuring.md lists the keys
} Trial;

static inline bool status_is_sound(Status status) {
    return status <= STATUS_INACCURATE;
}

Trial trial_make(void); // ok, with nothing measured
// Gives the trial a failing status and a message, and takes away its times.
void trial_fail(Trial *trial, Status status, const char *format, ...) PRINTF_LIKE(3);
void trial_note(Trial *trial, const char *key, json_t *value); // takes the reference
// The one line of the message that says most. The caller frees it.
char *trial_headline(const Trial *trial);
// The same for failures that differ only in their numbers. The caller frees it.
char *trial_cause(const Trial *trial);
// Details for a trial that takes its numbers, tables and previews from another configuration's.
json_t *twin_details(const json_t *config, const Trial *measured);
// Whether `now` takes longer than `before` by more than this fraction, beyond both intervals. It
// does if it has no time.
bool trial_is_slower(const Trial *before, const Trial *now, double tolerance);
void trial_free(Trial *trial);

json_t *trial_to_json(const Trial *trial);
json_t *trial_to_sparse_json(const Trial *trial);  // without the numbers that were not measured
json_t *trial_summary_to_json(const Trial *trial); // its time, interval and error
// Never gives a sound trial that lacks a finite error or, where `timed`, a positive, finite time.
Trial trial_from_json(const json_t *json, bool timed);

// How times are taken. Times of different modes are never compared.
typedef struct {
    bool cold;  // the cache is flushed before each run
    bool graph; // the launches are replayed as one CUDA graph
} TimingMode;

const char *timing_mode_name(TimingMode mode);
extern const char *const timing_mode_names[]; // ends with NULL
bool timing_mode_parse(const char *name, TimingMode *mode, Error *error);
