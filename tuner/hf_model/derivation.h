// Works out the plans of a pass: the ways in which the kernels can do it.
#pragma once

#include "tuner/hf_model/architecture.h"
#include "tuner/hf_model/mapping.h"
#include "tuner/hf_model/workload.h"

typedef struct {
    Workload *workload; // its parts are the kernels on offer
    const WorkloadOptions *options;
    Architecture architecture;
    Mapping *mappings;              // one for each of the workload's parts
    json_t *devices[MOST_BACKENDS]; // by back end, once they were needed
    json_t *layers_by_format;       // from weights_count_layers
    Error *error;
} Derivation;

// A list of plans, as in workload.h, or NULL. The first has the catalogue's settings, but for those
// that the user gave. The others turn some of its `alternatives` the other way.
json_t *derive_plans(Derivation *derivation, int64_t tokens);
