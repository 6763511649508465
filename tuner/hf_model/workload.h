// What a model asks of the kernels: the shapes that it calls, how often, and what none covers.
#pragma once

#include "tuner/sets/set.h"

#define USUAL_TOKENS "1,16,512,4096"

// One kernel that the model uses.
typedef struct {
    Results results; // its campaign has the package and the shapes
    json_t *devices; // that it is to run on
    // For each shape: {"operations": [name], "calls", "calls_by_tokens": {count: calls a pass}}.
    json_t *uses;
} Part;

// It owns all that it points to.
typedef struct {
    char *architecture;
    json_t *passes; // [{"tokens", "passes"}], by rising tokens
    Part *parts;
    size_t part_count;
    json_t *uncovered; // [{"operation", "calls_a_pass", "reason"}]
} Workload;

// It borrows its texts. All but the first may be NULL.
typedef struct {
    const char *config_path;    // of a Hugging Face config
    const char *tokens;         // in each pass, written like USUAL_TOKENS
    const char *settings;       // how the model runs, as "key=value,key=value"
    const char *kernels_folder; // NULL: the built-ins
    bool dry_run;               // a typical GPU of `arch` stands in for this machine's
    const char *arch;
} WorkloadOptions;

// Free the workload whether or not this succeeds.
bool workload_derive(Workload *workload, const WorkloadOptions *options, Error *error);
void workload_free(Workload *workload);

// A set of the parts, which borrows from the workload. Fails if it has none.
bool workload_to_set(Workload *workload, CampaignSet *set, Error *error);

json_t *part_use(const Part *part, const json_t *shape); // borrowed
