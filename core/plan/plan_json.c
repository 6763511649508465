// A plan as `compile --json` prints it. Two configurations with the same binary and the same JSON
// are the same program, and are timed only once.
#include "core/base/json.h"
#include "core/plan/plan.h"

static json_t *argument_to_json(const Plan *plan, const LaunchPlan *planned, size_t position) {
    const Argument *argument = &planned->launch->arguments[position];
    const char *tensor = plan->spec->tensor_names[planned->tensors[position]];
    Bits scalar = planned->scalars[position];
    if (argument->kind == ARGUMENT_TENSOR)
        return json_pack("{ss}", "tensor", tensor);
    if (argument->form == SCALAR_VALUE)
        return json_pack("{so}", "value",
                         json_loads(plan->python_values + scalar, JSON_DECODE_ANY, NULL));
    if (argument->kind == ARGUMENT_SCALAR)
        return json_pack("{ss so}", "type", type_names[argument->type], "value",
                         type_is_float(argument->type)
                             ? json_real(element_decode(argument->type, scalar))
                         : argument->type == TYPE_BOOL ? json_boolean(scalar)
                                                       : json_integer((json_int_t)scalar));
    const TensorMapPlan *map = &plan->tensor_maps[argument->map];
    return json_pack("{ss so sI}", "tensor", tensor, "box",
                     sizes_to_json(map->box.sizes, map->box.rank), "swizzle",
                     (json_int_t)map->swizzle);
}

// Moves `position` past the argument, and past a tuple's items.
static json_t *nested_to_json(const Plan *plan, const LaunchPlan *planned, size_t *position) {
    const Argument *argument = &planned->launch->arguments[(*position)++];
    if (argument->form != SCALAR_TUPLE)
        return argument_to_json(plan, planned, *position - 1);
    json_t *items = json_array();
    for (size_t i = 0; i < argument->item_count; i++)
        json_array_append_new(items, nested_to_json(plan, planned, position));
    return json_pack("{so}", "tuple", items);
}

static json_t *operand_to_json(const Plan *plan, const LaunchPlan *planned,
                               const Operand *operand) {
    if (!operand->is_struct)
        return nested_to_json(plan, planned, &(size_t){operand->first});
    json_t *fields = json_array();
    for (size_t i = operand->first; i < operand->first + operand->count; i++) {
        json_t *field = argument_to_json(plan, planned, i);
        json_object_set_new(field, "offset",
                            json_integer((json_int_t)planned->launch->arguments[i].offset));
        json_array_append_new(fields, field);
    }
    return json_pack("{so sI}", "struct", fields, "bytes", (json_int_t)operand->bytes);
}

static json_t *launch_to_json(const Plan *plan, const LaunchPlan *planned) {
    const Launch *launch = planned->launch;
    json_t *arguments = json_array();
    for (size_t i = 0; i < launch->operand_count; i++)
        json_array_append_new(arguments, operand_to_json(plan, planned, &launch->operands[i]));
    json_t *json =
        json_pack("{so so}", "function", json_printable(planned->function), "arguments", arguments);
    for (size_t i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].symbol)
            json_object_set_new(json_member_made(json, "constants", json_object),
                                launch->arguments[i].symbol,
                                json_string(plan->spec->tensor_names[planned->tensors[i]]));
    if (launch->grid.count)
        json_object_update_new(json,
                               json_pack("{so so so sI}", "grid", sizes_to_json(planned->grid, 3),
                                         "block", sizes_to_json(planned->block, 3), "cluster",
                                         sizes_to_json(planned->cluster, 3), "shared",
                                         (json_int_t)planned->shared));
    if (planned->is_dependent)
        json_object_set_new(json, "dependent_launch", json_true());
    return json;
}

json_t *tensor_plan_to_json(const TensorPlan *tensor) {
    const Layout *layout = &tensor->layout;
    bool is_plain =
        layout->shape.rank <= tensor->shape.rank && !layout->offset && layout_is_dense(layout);
    return json_pack("{ss so so*}", "type", type_names[tensor->type], "shape",
                     sizes_to_json(tensor->shape.sizes, tensor->shape.rank), "layout",
                     is_plain ? NULL : layout_to_json(layout));
}

json_t *plan_to_json(const Plan *plan) {
    json_t *tensors = json_object(), *json = json_pack("{so}", "tensors", tensors);
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (tensor_is_planned(&plan->tensors[i]))
            json_object_set_new(tensors, plan->spec->tensors[i].name,
                                tensor_plan_to_json(&plan->tensors[i]));
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        json_t *launches = json_array();
        for (size_t i = 0; i < plan->launches[phase].count; i++)
            json_array_append_new(launches, launch_to_json(plan, &plan->launches[phase].items[i]));
        json_object_set_new(json, phase_keys[phase], launches);
    }
    return json;
}
