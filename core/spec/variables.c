#include "core/spec/variables.h"

#include <inttypes.h>

// A Value owns nothing, so a tuple is taken from the spec's own list.
static void read_setting(const Parameter *parameter, const json_t *json, Value *value) {
    if (!json || value_from_json(json, value))
        return;
    ptrdiff_t index = parameter_find_json(parameter, json);
    *value = index >= 0 ? parameter->values[index] : (Value){.kind = VALUE_NONE};
}

Variables variables_make(const Spec *spec, const json_t *config, const json_t *shape,
                         const Device *device) {
    Variables variables = {0};
    for (size_t i = 0; i < spec->parameter_count; i++)
        read_setting(&spec->parameters[i], json_object_get(config, spec->parameters[i].name),
                     &variables.slots[SLOT_PARAMETERS + i]);
    size_t slot = SLOT_SHAPE;
    const char *key;
    json_t *unused;
    json_object_foreach (json_array_get(spec->shapes, 0), key, unused)
        value_from_json(json_object_get(shape, key), &variables.slots[slot++]);
    if (device) {
        variables.slots[SLOT_SM_COUNT] = value_integer(device->sm_count);
        variables.slots[SLOT_MAX_SHARED] = value_integer(device->max_shared);
        variables.slots[SLOT_ARCH] = value_integer(device->capability);
    }
    return variables;
}

bool formula_evaluate_within(const Formula *formula, const Variables *variables, Arena *arena,
                             uint64_t *allowance, Value *result, Error *error) {
    return expr_evaluate_within(formula->tree, variables ? variables->slots : NULL, arena,
                                allowance, result, error) ||
           fail_within(error, "%s: in \"%.200s\"", formula->place, formula->text);
}

bool formula_evaluate(const Formula *formula, const Variables *variables, Arena *arena,
                      Value *result, Error *error) {
    uint64_t allowance = UINT64_MAX;
    return formula_evaluate_within(formula, variables, arena, &allowance, result, error);
}

bool formula_truth(const Formula *formula, const Variables *variables, bool *truth, Error *error) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    if (!formula_evaluate(formula, variables, &arena, &value, error))
        return false;
    *truth = value_truth(value);
    return true;
}

static bool wrong_value(const Formula *formula, Value value, const char *wanted, Error *error) {
    AUTO_TEXT Text text = {0};
    text_add_value(&text, value);
    return fail(error, ERROR_INPUT, "%s: \"%.200s\" gives %.60s, but must give %s", formula->place,
                formula->text, text_string(&text), wanted);
}

bool formula_number(const Formula *formula, const Variables *variables, double *number,
                    Error *error) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    if (!formula_evaluate(formula, variables, &arena, &value, error))
        return false;
    if (!value_is_number(value))
        return wrong_value(formula, value, "a number", error);
    *number = value_as_real(value);
    return true;
}

bool formula_integer(const Formula *formula, const Variables *variables, int64_t lowest,
                     int64_t highest, int64_t *integer, Error *error) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    if (!formula_evaluate(formula, variables, &arena, &value, error))
        return false;
    if (value_as_integer(value, integer) && lowest <= *integer && *integer <= highest)
        return true;
    AUTO_FREE char *wanted =
        highest == INT64_MAX
            ? string_printf("an integer of %" PRId64 " or more", lowest)
            : string_printf("an integer from %" PRId64 " to %" PRId64, lowest, highest);
    return wrong_value(formula, value, wanted, error);
}

bool fail_with_why(Error *error, const Formula *constraint) {
    if (constraint->why)
        error_set(error, error->kind, "%s: %s", error->message, constraint->why);
    return false;
}

bool choice_evaluate(const Choice *choice, const Variables *variables, const char *what,
                     const char *const *names, size_t *index, Error *error) {
    const Formula *formula = &choice->formula;
    AUTO_ARENA Arena arena = {0};
    Value value;
    *index = choice->index;
    return !formula->tree ||
           (formula_evaluate(formula, variables, &arena, &value, error) &&
            (value_choose(value, what, names, index, error) ||
             fail_within(error, "%s: in \"%.200s\"", formula->place, formula->text)));
}
