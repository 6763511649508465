// One program of a spec with every formula evaluated: what to allocate and what to launch for one
// configuration, shape and device. A Plan borrows its Spec and needs no freeing.
#pragma once

#include "core/variables.h"

typedef struct {
    int64_t sizes[MOST_DIMENSIONS]; // outermost first
    size_t rank;
} Extent;

typedef struct {
    ElementType type; // as this program sees it
    Extent shape, written;
    size_t elements, bytes;
} TensorPlan;

typedef struct {
    Extent box;
    int64_t swizzle;
} TensorMapPlan;

typedef struct {
    const Launch *launch;
    int64_t grid[3], block[3], cluster[3], shared;
    Bits scalars[MOST_ARGUMENTS]; // each in its type's encoding, in the low bytes
} LaunchPlan;

typedef struct {
    const Spec *spec;
    // Indexed as in the spec. Scratch tensors and maps that no launch takes are zeroed.
    TensorPlan tensors[MOST_TENSORS];
    TensorMapPlan tensor_maps[MOST_TENSORS];
    LaunchPlan launches[MOST_LAUNCHES]; // only those whose condition holds
    size_t launch_count;
    double row_tolerance; // a row with no more error than this is never far worse than the rest
} Plan;

// Fails with ERROR_INPUT, naming the formula at fault.
bool plan_make(const Spec *spec, ProgramKind kind, const Variables *variables, Plan *plan,
               Error *error);
json_t *plan_to_json(const Plan *plan);

// The element's position as "[1, 0, 17]". The caller frees it.
char *extent_describe_index(const Extent *shape, uint64_t index);
