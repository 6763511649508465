#include "core/plan.h"

#include <inttypes.h>

static const int64_t LARGEST_TENSOR = INT64_C(1) << 46;

static bool evaluate_sizes(const Formulas *formulas, const Variables *variables, int64_t highest,
                           int64_t *sizes, Error *error) {
    for (size_t i = 0; i < formulas->count; i++)
        if (!formula_integer(&formulas->items[i], variables, 1, highest, &sizes[i], error))
            return false;
    return true;
}

static bool plan_tensor(const Tensor *tensor, ProgramKind kind, const Variables *variables,
                        TensorPlan *plan, Error *error) {
    plan->type = kind == PROGRAM_REFERENCE ? tensor->reference_type : tensor->type;
    plan->shape.rank = tensor->shape.count;
    if (!evaluate_sizes(&tensor->shape, variables, INT64_MAX, plan->shape.sizes, error))
        return false;
    plan->written = plan->shape;
    for (size_t i = 0; i < tensor->written.count; i++)
        if (!formula_integer(&tensor->written.items[i], variables, 1, plan->shape.sizes[i],
                             &plan->written.sizes[i], error))
            return false;
    int64_t bytes = type_size(plan->type);
    for (size_t i = 0; i < plan->shape.rank; i++)
        if (__builtin_mul_overflow(bytes, plan->shape.sizes[i], &bytes) || bytes > LARGEST_TENSOR)
            return fail(error, ERROR_INPUT, "%s: the tensor would be larger than 64 TiB",
                        tensor->place);
    plan->bytes = (size_t)bytes;
    plan->elements = plan->bytes / (size_t)type_size(plan->type);
    return true;
}

static bool plan_tensor_map(const TensorMap *map, const Variables *variables, TensorMapPlan *plan,
                            Error *error) {
    plan->box.rank = map->box.count;
    if (!evaluate_sizes(&map->box, variables, 256, plan->box.sizes, error) ||
        (map->swizzle.tree &&
         !formula_integer(&map->swizzle, variables, 0, 128, &plan->swizzle, error)))
        return false;
    return (plan->swizzle % 32 == 0 && plan->swizzle != 96) ||
           fail(error, ERROR_INPUT, "%s: must be 0, 32, 64 or 128", map->swizzle.place);
}

static bool plan_scalar(const Argument *argument, const Variables *variables, Bits *bits,
                        Error *error) {
    if (type_is_float(argument->type)) {
        double number;
        if (!formula_number(&argument->value, variables, &number, error))
            return false;
        *bits = element_encode(argument->type, number);
        return isfinite(element_decode(argument->type, *bits)) ||
               fail(error, ERROR_INPUT, "%s: %g is too large for f32", argument->value.place,
                    number);
    }
    bool is_signed = argument->type < TYPE_U8;
    int width = 8 * type_size(argument->type) - is_signed;
    int64_t highest = width >= 63 ? INT64_MAX : (INT64_C(1) << width) - 1, integer;
    if (!formula_integer(&argument->value, variables, is_signed ? -highest - 1 : 0, highest,
                         &integer, error))
        return false;
    *bits = (Bits)integer;
    return true;
}

static bool plan_geometry(const Launch *launch, const Variables *variables, LaunchPlan *plan,
                          Error *error) {
    *plan = (LaunchPlan){launch, .grid = {1, 1, 1}, .block = {1, 1, 1}, .cluster = {1, 1, 1}};
    return evaluate_sizes(&launch->grid, variables, INT32_MAX, plan->grid, error) &&
           evaluate_sizes(&launch->block, variables, 1 << 20, plan->block, error) &&
           evaluate_sizes(&launch->cluster, variables, 1 << 10, plan->cluster, error) &&
           (!launch->shared.tree ||
            formula_integer(&launch->shared, variables, 0, INT32_MAX, &plan->shared, error));
}

static bool plan_argument(Plan *plan, ProgramKind kind, const Argument *argument,
                          const Variables *variables, Bits *scalar, Error *error) {
    const Spec *spec = plan->spec;
    if (argument->kind == ARGUMENT_SCALAR)
        return plan_scalar(argument, variables, scalar, error);
    size_t tensor = argument->index;
    if (argument->kind == ARGUMENT_TENSOR_MAP) {
        const TensorMap *map = &spec->tensor_maps[argument->index];
        tensor = map->tensor;
        if (!plan_tensor_map(map, variables, &plan->tensor_maps[argument->index], error))
            return false;
    }
    return plan_tensor(&spec->tensors[tensor], kind, variables, &plan->tensors[tensor], error);
}

bool plan_make(const Spec *spec, ProgramKind kind, const Variables *variables, Plan *plan,
               Error *error) {
    *plan = (Plan){.spec = spec, .row_tolerance = spec->max_error};
    if (kind == PROGRAM_KERNEL && spec->row_tolerance.tree &&
        !formula_number(&spec->row_tolerance, variables, &plan->row_tolerance, error))
        return false;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].role != ROLE_SCRATCH &&
            !plan_tensor(&spec->tensors[i], kind, variables, &plan->tensors[i], error))
            return false;
    const Program *program = &spec->programs[kind];
    for (size_t i = 0; i < program->launch_count; i++) {
        const Launch *launch = &program->launches[i];
        bool wanted = true;
        if (launch->when.tree && !formula_truth(&launch->when, variables, &wanted, error))
            return false;
        if (!wanted)
            continue;
        LaunchPlan *planned = &plan->launches[plan->launch_count++];
        if (!plan_geometry(launch, variables, planned, error))
            return false;
        for (size_t j = 0; j < launch->argument_count; j++)
            if (!plan_argument(plan, kind, &launch->arguments[j], variables, &planned->scalars[j],
                               error))
                return false;
    }
    return true;
}

static json_t *sizes_to_json(const int64_t *sizes, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(sizes[i]));
    return array;
}

static json_t *argument_to_json(const Plan *plan, const Argument *argument, Bits scalar) {
    const Spec *spec = plan->spec;
    if (argument->kind == ARGUMENT_TENSOR)
        return json_pack("{ss}", "tensor", spec->tensors[argument->index].name);
    if (argument->kind == ARGUMENT_SCALAR)
        return json_pack("{ss so}", "type", type_names[argument->type], "value",
                         type_is_float(argument->type)
                             ? json_real(element_decode(argument->type, scalar))
                             : json_integer((json_int_t)scalar));
    const TensorMapPlan *map = &plan->tensor_maps[argument->index];
    return json_pack(
        "{ss so sI}", "tensor", spec->tensors[spec->tensor_maps[argument->index].tensor].name,
        "box", sizes_to_json(map->box.sizes, map->box.rank), "swizzle", (json_int_t)map->swizzle);
}

static json_t *launch_to_json(const Plan *plan, const LaunchPlan *planned) {
    const Launch *launch = planned->launch;
    json_t *arguments = json_array();
    for (size_t i = 0; i < launch->argument_count; i++)
        json_array_append_new(arguments,
                              argument_to_json(plan, &launch->arguments[i], planned->scalars[i]));
    json_t *json = json_pack("{ss so}", "function", launch->function, "arguments", arguments);
    if (launch->grid.count)
        json_object_update_new(json,
                               json_pack("{so so so sI}", "grid", sizes_to_json(planned->grid, 3),
                                         "block", sizes_to_json(planned->block, 3), "cluster",
                                         sizes_to_json(planned->cluster, 3), "shared",
                                         (json_int_t)planned->shared));
    return json;
}

json_t *plan_to_json(const Plan *plan) {
    json_t *tensors = json_object(), *launches = json_array();
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const TensorPlan *tensor = &plan->tensors[i];
        if (tensor->bytes)
            json_object_set_new(tensors, plan->spec->tensors[i].name,
                                json_pack("{ss so}", "type", type_names[tensor->type], "shape",
                                          sizes_to_json(tensor->shape.sizes, tensor->shape.rank)));
    }
    for (size_t i = 0; i < plan->launch_count; i++)
        json_array_append_new(launches, launch_to_json(plan, &plan->launches[i]));
    return json_pack("{so so}", "tensors", tensors, "launches", launches);
}

char *extent_describe_index(const Extent *shape, uint64_t index) {
    uint64_t position[MOST_DIMENSIONS] = {0};
    for (size_t i = shape->rank; i-- > 0; index /= (uint64_t)shape->sizes[i])
        position[i] = index % (uint64_t)shape->sizes[i];
    Text text = {0};
    for (size_t i = 0; i < shape->rank; i++)
        text_printf(&text, "%s%" PRIu64, i ? ", " : "[", position[i]);
    text_add(&text, "]");
    return text_take(&text);
}
