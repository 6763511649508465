// The outcome of measuring one configuration on one shape and device.
#pragma once

#include "core/base/json.h"
#include "core/trial/metric.h"

typedef enum {
    STATUS_OK,
    STATUS_INACCURATE, // given only when reading: valid, but over the error budget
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

// Which of a finalist's two times is its `ms`.
typedef enum { RANKED_BY_NONE, RANKED_BY_BRIEF, RANKED_BY_SUSTAINED } RankedBy;

// What a job cost its worker, in seconds, for planning a time budget. All zero if it is not known.
typedef struct {
    double whole;        // with the wait for its builds and for a runner
    double on_device;    // from when the runner had it
    double references;   // of that, filling inputs and running the reference
    double verification; // at most, for each run whose outputs were compared
    double start;        // of the latest runner, if a check needs a new one
    // Counts: the shapes of the first configuration's check, and those that need a new binary.
    double check_shapes, check_builds;
} JobCost;

// Numbers that were not measured are NaN. It owns its strings, which may be NULL, and its details.
typedef struct {
    Status status;
    union {
        MetricValue metrics[METRIC_COUNT];
        struct {
            double ms, ms_low, ms_high; // short for metrics[METRIC_TIME], a median
        };
    };
    double brief_ms, sustained_ms; // a finalist's
    double error, row_error, element_error;
    char *message;

    // In JSON these are among the details, under the same names.
    char *program;           // a digest of the binary and its launches
    char *same_as;           // the configuration with the same program whose numbers these are
    char *own_shape_only;    // why the configuration must not serve other shapes
    int64_t footprint_bytes; // by the spec's formula; 0 if it has none
    RankedBy ranked_by;
    bool cached;      // its build came from the cache
    bool killed;      // it failed from an outside cause, so a resumed campaign tries it again
    bool approximate; // by the spec's formula
    bool shortlisted; // the spec's shortlist has it for this shape

    bool device_was_shared; // another process used it meanwhile; sent, but not stored
    JobCost cost;           // of its whole job; sent, but not stored
    json_t *details;        // an object of what is only shown or exported; see docs/measuring.md
} Trial;

static inline bool status_is_sound(Status status) {
    return status <= STATUS_INACCURATE;
}

static inline double trial_metric(const Trial *trial, Metric metric) {
    return trial->metrics[metric].value;
}

Trial trial_make(void); // ok, with nothing measured
// Gives the trial a failing status and a message, and takes away its times.
void trial_fail(Trial *trial, Status status, const char *format, ...) PRINTF_LIKE(3);
// Sets a detail by its name in JSON, whether it is a field, a metric or one of `details`. Takes the
// reference. A value of the wrong type unsets a field or metric.
void trial_note(Trial *trial, const char *key, json_t *value);
void trial_note_all(Trial *trial, const json_t *details); // each member of an object
json_t *trial_details_to_json(const Trial *trial);        // with the fields and metrics
Trial trial_copy(const Trial *trial);
// Fails a valid trial that has no positive, finite time.
void trial_require_time(Trial *trial);
// The one line of the message that says most. The caller frees it.
char *trial_headline(const Trial *trial);
// The same for failures that differ only in their numbers. The caller frees it.
char *trial_cause(const Trial *trial);
// The trial of another configuration with the same program as `config`, which was measured. It has
// the numbers, tables and previews, and names `config` for the rest.
Trial trial_for_same_program(const json_t *config, const Trial *measured);
// Whether `now` takes longer than `before` by more than this fraction, beyond both intervals. It
// does if it has no time.
bool trial_is_slower(const Trial *before, const Trial *now, double tolerance);
void trial_free(Trial *trial);

json_t *trial_to_json(const Trial *trial);
json_t *trial_to_sparse_json(const Trial *trial);  // to send: without what was not measured
json_t *trial_summary_to_json(const Trial *trial); // its time, interval, error and any energy
json_t *trial_energy_to_json(const Trial *trial);  // an empty object if it was not measured
// Never gives a valid trial that lacks a finite error or, where `timed`, a positive, finite time.
Trial trial_from_json(const json_t *json, bool timed);

// How times are taken. Times of different modes are never compared.
typedef struct {
    bool cold;     // the cache is flushed before each run
    bool graph;    // the launches are replayed as one CUDA graph
    bool rotating; // instead of those: many runs are timed as one, over copies of the inputs
} TimingMode;

const char *timing_mode_name(TimingMode mode);
extern const char *const timing_mode_names[]; // ends with NULL
bool timing_mode_parse(const char *name, TimingMode *mode, Error *error);
