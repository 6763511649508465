// A campaign and its results. Each struct owns all that it points to.
#pragma once

#include "core/campaign/objective.h"
#include "core/package/package.h"
#include "core/trial/trial.h"

// All is pinned when it starts, but that it may grow and its error budget may change.
typedef struct {
    int64_t id; // 0 until stored
    char *name;
    Package *package;
    json_t *shapes;
    char *strategy;
    int64_t seed;
    TimingMode timing;
    double max_error;    // NaN: the spec's own for each shape
    Metric objective;    // what it minimises
    double max_slowdown; // see objective.h
    Digest key_base;     // for campaign_key_base; empty unless it is stored with one
    json_t *calls;       // by the digests of its shapes, if they are not the spec's; or NULL
} Campaign;

// What is known of one configuration.
typedef struct {
    int64_t id; // of its first measurement; 0 until stored
    json_t *config;
    Stage stage;      // of the latest measurement
    bool finalist;    // it was timed in the latest final round
    bool frontier;    // set by ranking_mark_frontiers
    double search_ms; // of its first measurement; set only when read from the database
    Trial trial;
} Row;

// One shape on one device type: the only results that may be ranked together.
typedef struct {
    int64_t id;
    json_t *shape;
    Device device;
    Row *rows; // in the order they were first measured
    size_t row_count;
    bool searched_since_final;
    Metric objective; // these two are its campaign's
    double max_slowdown;
} Target;

typedef struct {
    Campaign campaign;
    Target *targets; // by device, then in the order of the shapes
    size_t target_count;
} Results;

// These read what the database and the API give. Free the campaign either way; a row's stage must
// be known, and a target comes without rows.
bool campaign_from_json(Campaign *campaign, const json_t *json, const json_t *package,
                        Error *error);
Target target_from_json(const json_t *json);
void target_take_objective(Target *target, const Campaign *campaign);
Row row_from_json(const json_t *json);

void campaign_free(Campaign *campaign);
void row_free(Row *row);
void target_forget_rows(Target *target);
void target_free(Target *target);
void results_free(Results *results);

// Why a runner had to compile some trial itself, which is many times slower; or NULL.
const char *results_not_compiled_ahead(const Results *results);

double campaign_budget(const Campaign *campaign, const json_t *shape);
// How often the program calls the kernel on this shape.
double campaign_calls(const Campaign *campaign, const json_t *shape);
json_t *campaign_list_calls(const Campaign *campaign); // for each of its shapes
void campaign_set_calls(Campaign *campaign, const json_t *shape, double calls);
// For showing. A recording does not say how it was timed.
const char *campaign_timing_name(const Campaign *campaign);
// ", least energy at up to 50% more time", or nothing if it minimises time.
void text_add_objective(Text *text, const Campaign *campaign);
// "default" or "shortlist" if that stands in for a reference, and otherwise NULL.
const char *campaign_checked_against(const Campaign *campaign);

// "n=4099 on NVIDIA H100". The caller frees it.
char *target_describe(const Target *target);
json_t *target_default_config(const Target *target, const Spec *spec); // NULL if there is none
// These give NULL if the configuration was not measured.
const Row *target_find_row(const Target *target, const json_t *config);
const Row *target_default_row(const Target *target, const Spec *spec);
// How many of the shortlist that is valid here have no row.
size_t target_untried_count(const Target *target, const Spec *spec);
// The operations of one run, and the least bytes that it moves. NaN if the spec does not say.
double target_flops(const Target *target, const Spec *spec);
double target_bytes(const Target *target, const Spec *spec);
double target_tflops(const Target *target, const Spec *spec, double ms);
double target_gb_per_s(const Target *target, const Spec *spec, double ms);
