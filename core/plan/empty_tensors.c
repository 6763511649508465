#include "core/plan/empty_tensors.h"

#include "core/plan/check_shapes.h"

static TensorSet empty_on(const Project *project, const json_t *config, const json_t *shape) {
    Variables variables = variables_make(project->spec, config, shape, &project->device);
    AUTO_FREE Plan *plan = allocate(1, sizeof *plan);
    Error ignored;
    bool is_planned = plan_make(project->spec, PROGRAM_KERNEL, &variables, plan, &ignored);
    return is_planned && !plan->has_no_results ? plan->empty_tensors : 0;
}

TensorSet checked_empty_tensors(const Spec *spec, const json_t *config, const json_t *shape,
                                const Device *device) {
    Error ignored;
    Project project = {
        .spec = spec, .variant = spec_variant(spec, device, &ignored), .device = *device};
    TensorSet tensors = empty_on(&project, config, shape);
    if (!project.variant || check_shapes_are_made_up(spec)) // those have no size of zero
        return tensors;
    json_auto_t *shapes = project_check_shapes(&project, config, shape);
    for (size_t i = 0; i < json_array_size(shapes); i++)
        tensors |= empty_on(&project, config, json_array_get(shapes, i));
    return tensors;
}
