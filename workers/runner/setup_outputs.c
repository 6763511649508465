#include "workers/runner/setup_outputs.h"

// Integers are not converted to doubles, which would round large ones. A u64 is stored as the i64
// with the same bits.
static json_t *element_to_json(const void *values, ElementType type, size_t index) {
    double value = element_load(values, type, index);
    if (type_is_float(type))
        return isfinite(value) ? json_real(value) : NULL;
    return json_integer(type_size(type) == 8 ? (json_int_t)element_bits(values, type, index)
                                             : (json_int_t)value);
}

bool setup_output_note(Trial *trial, const char *name, const TensorPlan *plan, const void *values) {
    json_auto_t *list = json_array();
    for (size_t i = 0; i < plan->elements; i++) {
        if (json_array_append_new(list, element_to_json(values, plan->type, i)) != 0) {
            AUTO_FREE char *place = extent_describe_index(&plan->shape, i);
            trial_fail(trial, STATUS_WRONG, "%s%s is NaN or infinite", name, place);
            return false;
        }
    }
    json_t *output = tensor_plan_to_json(plan);
    json_object_set(output, "values", list);
    if (!json_object_get(trial->details, "tables"))
        trial_note(trial, "tables", json_object());
    json_object_set_new(json_object_get(trial->details, "tables"), name, output);
    return true;
}
