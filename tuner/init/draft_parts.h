// Shared by the files that draft the parts of a spec.
#pragma once

#include "tuner/init/unit.h"

typedef struct {
    Unit *unit;
    const Global *function;
    json_t *shape, *parameters, *default_config, *tensors, *launch; // each an object of the spec
    size_t argument_count;
} SpecDraft;

// draft.c
json_t *gap(const char *format, ...) PRINTF_LIKE(1);
bool function_mentions(const Global *function, const char *words);

// draft_parameters.c
bool counts_threads(const char *name); // by the usual names for the size of a block
// `preset` is NULL unless the source gives the parameter a value.
void draft_parameter(SpecDraft *draft, const char *name, const int64_t *preset, const Macro *macro);
// `unit` may be a second parse of the source, with other branches taken.
void draft_macros(SpecDraft *draft, Unit *unit);
void draft_template(SpecDraft *draft);

// draft_constraints.c
json_t *draft_constraints(SpecDraft *draft);

// draft_arguments.c
void draft_arguments(SpecDraft *draft);

// draft_geometry.c
void draft_geometry(SpecDraft *draft);
