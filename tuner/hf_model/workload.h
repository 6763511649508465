// What a model asks of the kernels: the shapes that it calls, how often, and what none covers.
#pragma once

#include "tuner/sets/set.h"

#define USUAL_TOKENS "1,16,512,4096"

// One kernel that the model uses.
typedef struct {
    Results results; // its campaign has the package and the shapes
    json_t *devices; // that it is to run on
    // For each shape: {"operations": [name], "calls", "calls_by_tokens": {count: calls a pass},
    // "alternative": whether no first plan has it as a step's first way}.
    json_t *uses;
} Part;

// It owns all that it points to.
typedef struct {
    char *architecture, *config_path;
    json_t *passes; // [{"tokens", "passes"}], by rising tokens
    // For each pass, a list of {"settings": those that differ from the first plan's, "facts",
    // "uncovered", "steps": [{"operation", "calls", "ways": [{"kernel", "shape"}]}]}.
    json_t *plans;
    Part *parts;
    size_t part_count;
    json_t *uncovered; // [{"operation", "calls_a_pass", "reason"}]
} Workload;

// It borrows its texts. All but the first may be NULL.
typedef struct {
    const char *config_path;    // of a Hugging Face config, or a name on the hub
    const char *tokens;         // in each pass, written like USUAL_TOKENS
    const char *settings;       // how the model runs, as "key=value,key=value"
    const char *kernels_folder; // NULL: the built-ins
    bool dry_run;               // a typical GPU of `arch` stands in for this machine's
    const char *arch;
} WorkloadOptions;

void workload_drop_unused_parts(Workload *workload);
void workload_free(Workload *workload);

// A set of the parts, which borrows from the workload. Fails if it has none.
bool workload_to_set(Workload *workload, CampaignSet *set, Error *error);

Part *workload_part(const Workload *workload, const char *kernel); // one that a plan names
const char *part_kernel(const Part *part);
json_t *part_use(const Part *part, const json_t *shape); // borrowed
bool use_is_alternative(const json_t *use);
