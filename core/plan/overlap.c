#include "core/plan/overlap.h"

#include <stdlib.h>

static bool has_fixed_layouts(const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const LayoutSpec *layout = &spec->tensors[i].layout;
        if (layout->strides.count || layout->offset.tree || layout->split.tree)
            return true;
    }
    return false;
}

static bool starts_before_end(const TensorPlan *one, const TensorPlan *other) {
    return one->layout.offset * type_size(one->type) <
           (other->layout.offset + layout_span(&other->layout)) * type_size(other->type);
}

// A bit for each tensor that this result may overlap, itself included.
static TensorSet overlapped_by(const Plan *plan, size_t result) {
    const TensorPlan *own = &plan->tensors[result];
    TensorSet tensors = (TensorSet)layout_may_overlap(&own->layout) << result;
    TensorSet others = plan_buffer_tensors(plan, result) & ~tensor_bit(result);
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (others >> i & 1 && starts_before_end(own, &plan->tensors[i]) &&
            starts_before_end(&plan->tensors[i], own))
            tensors |= tensor_bit(i);
    return tensors;
}

static bool plan_shape(const Project *project, const json_t *config, const json_t *shape,
                       Plan *plan) {
    Variables variables = variables_make(project->spec, config, shape, &project->device);
    Error ignored;
    return plan_make(project->spec, PROGRAM_KERNEL, &variables, plan, &ignored);
}

bool shape_keeps_results_apart(const Project *project, const json_t *config, const json_t *tuned,
                               const json_t *other) {
    const Spec *spec = project->spec;
    if (!has_fixed_layouts(spec))
        return true;
    AUTO_FREE Plan *plans = allocate(2, sizeof *plans);
    if (!plan_shape(project, config, tuned, &plans[0]) ||
        !plan_shape(project, config, other, &plans[1]))
        return false;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_result(&spec->tensors[i]) &&
            overlapped_by(&plans[1], i) & ~overlapped_by(&plans[0], i))
            return false;
    return true;
}
