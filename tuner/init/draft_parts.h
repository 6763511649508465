// Shared by the files that draft the parts of a spec.
#pragma once

#include "tuner/init/host_launch.h"

// What the compiler says of one of the function's parameters, or of what it points to.
typedef struct {
    enum { KIND_OTHER, KIND_REAL, KIND_SIGNED, KIND_UNSIGNED } kind;
    bool is_pointer, is_const;
    size_t bytes; // 0 for void and for a type that is not complete
} ParameterFacts;

// A tensor whose shape waits until the arguments have named the keys.
typedef struct {
    const char *tensor;
    CType type;
    const Syntax *bytes;
} Allocation;

typedef struct {
    Unit *unit;
    const Global *function;
    HostLaunch host;
    json_t *shape, *parameters, *default_config, *tensors, *launch; // each an object of the spec
    json_t *constraints;
    size_t argument_count;
    Allocation allocations[MOST_TENSORS];
    size_t allocation_count;

    Text instance; // the function's name, with some arguments for its template
    bool needs_nvcc;
    const char *lost_file; // an include that was not found
    ParameterFacts facts[MOST_ARGUMENTS];
    size_t fact_count; // 0 unless the source compiled
} SpecDraft;

// draft.c
json_t *gap(const char *format, ...) PRINTF_LIKE(1);

// draft_shape.c
const char *free_name(SpecDraft *draft, const json_t *object, const char *name);
bool device_code_reads(const SpecDraft *draft, const Input *input);
// Adds a key, with a gap unless `value` is given. NULL if the shape is full.
const char *draft_shape_key(SpecDraft *draft, const char *name, const int64_t *value);
// What a tree of the host code is in the spec, or NULL.
json_t *host_formula(SpecDraft *draft, const Syntax *syntax);
// The same, after making shape keys of its inputs. A lone input gets this name.
json_t *host_formula_over_shape(SpecDraft *draft, const Syntax *syntax, const char *name);
// Marks the inputs on which the launch's tensors depend. Those cannot be tuned.
void mark_sizes(SpecDraft *draft);
// The sizes of a tensor that takes this many bytes, or NULL.
json_t *draft_allocated_shape(SpecDraft *draft, const Syntax *bytes, const CType *type);

// draft_parameters.c
bool counts_threads(const char *name); // by the usual names for the size of a block
bool sounds_tunable(const char *name);
bool is_provided(const char *name); // by compilers, their headers or Kernel Tuner's conventions
// `preset` is NULL unless the source gives the parameter a value.
void draft_parameter(SpecDraft *draft, const char *name, const int64_t *preset, const Macro *macro);
// The value with which #if should first see each macro that it compares and that has none.
json_t *first_compared_values(const Unit *unit);
// `unit` may be a second parse of the source, with other branches taken.
void draft_macros(SpecDraft *draft, Unit *unit);
bool draft_fixed_constants(SpecDraft *draft, Error *error);

// draft_template.c
void draft_template(SpecDraft *draft);
void finish_template(SpecDraft *draft); // once the shape and the parameters are known

// draft_constraints.c
void draft_constraints(SpecDraft *draft);

// draft_arguments.c
void draft_arguments(SpecDraft *draft);

// draft_geometry.c
void draft_block_parameters(SpecDraft *draft);
void draft_geometry(SpecDraft *draft);

// confirm.c
// Chooses the compiler, and has it find the open macros and the types of the function's parameters.
void confirm_with_compilers(SpecDraft *draft);
