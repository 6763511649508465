// One program of a spec with every formula evaluated: what to allocate and what to launch for one
// configuration, shape and device. A Plan borrows its Spec and needs no freeing.
#pragma once

#include "core/plan/layout.h"

typedef struct {
    ElementType type;        // as this program sees it
    ElementType kernel_type; // of the problem's copy; differs only in the reference's plan
    Extent shape, written;
    Layout layout;
    size_t elements, bytes; // without gaps
    bool taken_by_setup;
    bool is_unused;   // its "when" is false, so it is a placeholder of one element
    double max_error; // its own budget, or NaN
} TensorPlan;

typedef struct {
    size_t tensor;
    Extent box;
    int64_t swizzle;
} TensorMapPlan;

enum { LONGEST_FUNCTION_NAME = 255, PYTHON_VALUE_BYTES = 4096 };

typedef struct {
    const Launch *launch;
    char function[LONGEST_FUNCTION_NAME + 1]; // with its template arguments
    int64_t grid[3], block[3], cluster[3], shared;
    bool is_dependent;              // the spec asks for a dependent launch, and the GPU has them
    Bits scalars[MOST_ARGUMENTS];   // in its type's encoding, or an offset in python_values
    size_t tensors[MOST_ARGUMENTS]; // the tensor of each tensor or tensor-map argument
} LaunchPlan;

typedef struct {
    LaunchPlan items[MOST_LAUNCHES];
    size_t count;
} LaunchPlans;

typedef struct {
    const Spec *spec;
    ProgramKind kind;
    bool is_loosened;
    // Indexed as in the spec. An entry is zeroed if it is a scratch tensor, a set-up output or a
    // tensor map that no launch takes.
    TensorPlan tensors[MOST_TENSORS];
    TensorMapPlan tensor_maps[MOST_TENSORS];
    LaunchPlans launches[PHASE_COUNT]; // only those whose condition holds
    double row_tolerance;              // the spec's, or NaN
    TensorSet empty_tensors; // a bit for each input, output or inout tensor that has no elements
    bool has_no_results;     // each result is empty or unused
    bool prepares; // set-up must run for each set of inputs, and its outputs are not stored
    char python_values[PYTHON_VALUE_BYTES]; // the arguments that have no type, as strings of JSON
    size_t python_values_length;
} Plan;

// Fails with ERROR_INPUT, and names the formula that failed.
bool plan_make(const Spec *spec, ProgramKind kind, const Variables *variables, Plan *plan,
               Error *error);
// Also updates the arguments that pass the tensor's strides.
void plan_set_layout(Plan *plan, size_t tensor, const Layout *layout);
// Gives every tensor a loosened layout, and asks that it be no better aligned than the spec needs.
void plan_loosen(Plan *plan);
// A bit for each tensor in the same buffer as this one, itself included.
TensorSet plan_buffer_tensors(const Plan *plan, size_t tensor);
// The largest alignment among those.
size_t plan_buffer_alignment(const Plan *plan, size_t tensor);
static inline bool spec_has_role(const Spec *spec, Role role) {
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].role == role)
            return true;
    return false;
}

// Whether an exported kernel's launches take it. They include a set-up that prepares.
bool plan_export_takes(const Plan *plan, size_t tensor);
// Fails if an export could not run the plan's set-up on its caller's tensors.
bool plan_check_preparing(const Plan *plan, Error *error);

// False for a tensor that no launch needs. An empty one is planned, and has no bytes.
static inline bool tensor_is_planned(const TensorPlan *tensor) {
    return tensor->shape.rank;
}

// A launch without blocks is skipped.
static inline bool launch_has_blocks(const LaunchPlan *planned) {
    return planned->grid[0] && planned->grid[1] && planned->grid[2];
}

// Whether a launch of this phase takes the tensor.
bool plan_phase_takes(const Plan *plan, Phase phase, size_t tensor);
// For a shape that is to be tuned. Fails if an input that is probably an index or a length would
// get random values, or if there is no result to check.
bool plan_check_fills(const Spec *spec, const Variables *variables, Error *error);
// Writes a struct's bytes. `addresses` are the tensors', indexed as in the spec.
void plan_pack_struct(const LaunchPlan *planned, const Operand *operand, void *const *addresses,
                      void *bytes);
// Whether a timed launch takes the tensor.
bool plan_runs_take(const Plan *plan, size_t tensor);
// Whether a caller's workspace holds it: the runs' scratch, and all that preparing takes.
bool plan_workspace_holds(const Plan *plan, size_t tensor);
// With each tensor rounded up to 256 bytes.
size_t plan_workspace_bytes(const Plan *plan);
json_t *plan_to_json(const Plan *plan);
json_t *tensor_plan_to_json(const TensorPlan *tensor); // its type, its shape, and any layout
