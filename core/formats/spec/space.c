// The parts of a spec that define what is searched: shapes, parameters, constraints, the default.
#include <stdlib.h>
#include <strings.h>

#include "core/base/json_set.h"
#include "core/formats/spec/reader.h"
#include "core/space/space.h"

// A header spells names in lower case, so two that differ only in case would collide there.
static bool check_case_of_keys(Node object) {
    AUTO_FREE const char **names = json_names(object.json);
    for (size_t i = 0; names[i]; i++)
        for (size_t j = 0; j < i; j++)
            if (strcasecmp(names[i], names[j]) == 0)
                return node_fail(node_member(object, names[i]), "differs from \"%s\" only in case",
                                 names[j]);
    return true;
}

static bool read_shape_value(Node node, const json_t *first_shape) {
    Value value;
    const char *string;
    if (!value_from_json(node.json, &value))
        return node_fail(node, "%sexpected a number, a bool or a string",
                         node.json ? "" : "missing; ");
    bool wants_string = json_is_string(json_object_get(first_shape, node.key));
    if (wants_string != (value.kind == VALUE_STRING))
        return node_fail(node, "expected %s, as in the first shape",
                         wants_string ? "a string" : "a number");
    return !wants_string || node_string(node, &string);
}

static bool read_shape_list(Node list, const json_t *first, bool partial, json_t *shapes) {
    AUTO_FREE const char **keys = json_names(first);
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        Node node = node_item(list, i);
        if (!node_is_object(node, keys))
            return false;
        json_auto_t *shape = json_object();
        for (const char **key = keys; *key; key++) {
            Node member = node_member(node, *key);
            if (!member.json && partial)
                continue;
            if (!read_shape_value(member, first))
                return false;
            json_object_set(shape, *key, member.json);
        }
        AUTO_FREE char *text = json_to_dense_line(shape);
        if (json_object_get(seen, text))
            return node_fail(node, "repeats %s[%lld]", list.path, json_integer_at(seen, text));
        json_object_set_new(seen, text, json_integer((json_int_t)i));
        json_array_append(shapes, shape);
    }
    return true;
}

static bool read_exact_keys(Spec *spec, Node list, const json_t *first_shape) {
    AUTO_FREE const char **keys = json_names(first_shape);
    if (list.json && !node_is_array(list))
        return false;
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        int key;
        if (!node_choice(node_item(list, i), "shape key", keys, &key))
            return false;
        spec->exact_keys |= UINT32_C(1) << key;
    }
    return true;
}

static bool read_shapes(Reader *reader, Node root) {
    Node list = node_member(root, "shapes"), checks = node_member(root, "check_shapes");
    if (!node_is_array(list) || (checks.json && !node_is_array(checks)))
        return false;
    if (json_array_size(list.json) == 0)
        return node_fail(list, "needs at least one shape");
    Node first = node_item(list, 0);
    if (!node_is_object(first, NULL))
        return false;
    if (json_object_size(first.json) > MOST_SHAPE_KEYS)
        return node_fail(first, "has more than %d keys", MOST_SHAPE_KEYS);
    for (size_t i = 0; i < json_object_size(first.json); i++) {
        Node member = node_member_at(first, i);
        if (!reader_bind_variable(reader, member, member.key, SLOT_SHAPE + i))
            return false;
    }
    return check_case_of_keys(first) &&
           read_exact_keys(reader->spec, node_member(root, "exact_keys"), first.json) &&
           read_shape_list(list, first.json, false, reader->spec->shapes) &&
           read_shape_list(checks, first.json, true, reader->spec->check_shapes);
}

static int compare_values(const void *a, const void *b) {
    return value_compare(*(const Value *)a, *(const Value *)b);
}

static bool has_line_break(Value value) {
    bool found = value.kind == VALUE_STRING && strpbrk(value.string, "\r\n");
    for (size_t i = 0; value.kind == VALUE_LIST && i < value.count; i++)
        found |= has_line_break(value.items[i]);
    return found;
}

// Outside Python a value becomes a macro, and a field of one type in a header.
static bool check_macro_value(Node node, const Parameter *parameter, Value value) {
    const char *name = parameter->name;
    if (value.kind == VALUE_NONE)
        return node_fail(node, "only a Python kernel's value can be None; let a number such as 0 "
                               "stand for it");
    if (value.kind == VALUE_LIST)
        return node_fail(
            node,
            "a value cannot be a list, except in a Python kernel; write two parameters "
            "such as \"%s_M\": [64, 128] and \"%s_N\": [32, 64], with the constraint "
            "\"(%s_M, %s_N) in [(64, 64), (128, 32)]\"",
            name, name, name, name);
    return value_is_number(value) == value_is_number(parameter->values[0]) ||
           node_fail(node, "mixes strings and numbers");
}

static bool check_values(const Spec *spec, Node node, const Parameter *parameter) {
    if (parameter->count == 0)
        return node_fail(node, "needs at least one value");
    AUTO_FREE Value *sorted = allocate(parameter->count, sizeof *sorted);
    for (size_t i = 0; i < parameter->count; i++) {
        sorted[i] = parameter->values[i];
        if (!spec->arrays && !check_macro_value(node, parameter, sorted[i]))
            return false;
        if (has_line_break(sorted[i]))
            return node_fail(node, "a value cannot hold a line break");
    }
    qsort(sorted, parameter->count, sizeof *sorted, compare_values);
    for (size_t i = 1; i < parameter->count; i++) {
        if (value_equal(sorted[i - 1], sorted[i])) {
            AUTO_TEXT Text text = {0};
            text_add_value(&text, sorted[i]);
            return node_fail(node, "lists %s twice", text_string(&text));
        }
    }
    return true;
}

static bool read_values(Reader *reader, Node node, Parameter *parameter) {
    Value list = {.kind = VALUE_LIST, .count = json_array_size(node.json)};
    if (json_is_array(node.json)) {
        Value *items;
        list.items = READER_ARRAY(reader, items, list.count);
        for (size_t i = 0; i < list.count; i++)
            if (!value_from_any_json(json_array_get(node.json, i), &reader->spec->arena, &items[i]))
                return node_fail(node_item(node, i), "expected a number, a bool or a string");
    } else if (json_is_string(node.json)) {
        Formula formula;
        if (!read_formula(reader, node, 0, &formula) ||
            !reader_evaluate(reader, &formula, NULL, &list))
            return false;
    }
    if (list.kind != VALUE_LIST || !(json_is_array(node.json) || json_is_string(node.json)))
        return node_fail(node, "expected a list of values, or an expression that gives one");
    parameter->values = list.items;
    parameter->count = list.count;
    return true;
}

// Lists of a T1 file that are joined from ranges may overlap. Values borrow their strings from the
// list that this replaces, so they are read again.
static bool drop_repeats(Reader *reader, Node item, Node *values, Parameter *parameter) {
    AUTO_JSON_SET JsonSet seen = {0};
    for (size_t i = 0; i < parameter->count; i++)
        json_set_add(&seen, value_to_json(parameter->values[i]));
    if (json_array_size(seen.items) == parameter->count)
        return true;
    json_add_note(reader->spec->advice.notes, "The values of %s have repeats, which are set aside.",
                  parameter->name);
    json_object_set(item.json, "Values", seen.items);
    *values = node_member(item, "Values");
    return read_values(reader, *values, parameter);
}

static bool add_parameter(Reader *reader, Node named, const char *name, Node values,
                          const Node *t1_item) {
    Spec *spec = reader->spec;
    if (spec->parameter_count == MOST_PARAMETERS)
        return node_fail(named, "there are more than %d parameters", MOST_PARAMETERS);
    if (!spec->parameters)
        READER_ARRAY(reader, spec->parameters, MOST_PARAMETERS);
    size_t index = spec->parameter_count++;
    spec->parameters[index].name = name;
    if (!read_values(reader, values, &spec->parameters[index]) ||
        (t1_item && !drop_repeats(reader, *t1_item, &values, &spec->parameters[index])) ||
        !check_values(spec, values, &spec->parameters[index]))
        return false;
    int64_t points = 1;
    for (size_t i = 0; i <= index; i++)
        if (__builtin_mul_overflow(points, spec->parameters[i].count, &points))
            return node_fail(named, "the parameters have more than 2^63 combinations");
    return reader_bind_variable(reader, named, name, SLOT_PARAMETERS + index);
}

bool read_digit(Node node, const Parameter *parameter, size_t *digit) {
    ptrdiff_t index = parameter_find_json(parameter, node.json);
    *digit = (size_t)index;
    AUTO_FREE char *text = json_to_line(node.json);
    return index >= 0 || node_fail(node, "%s is not among the values of %s", text, parameter->name);
}

static bool read_derived(Reader *reader, Node derived) {
    if (derived.json && !node_is_object(derived, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(derived.json); i++) {
        Node member = node_member_at(derived, i);
        Formula formula;
        if (!read_formula(reader, member, MAY_USE_ALL, &formula) ||
            !reader_bind(reader, member, member.key, formula.tree))
            return false;
    }
    return true;
}

static bool read_constraint(Reader *reader, Node node, Formula *constraint) {
    if (!json_is_object(node.json))
        return read_formula(reader, node, MAY_USE_ALL, constraint);
    Node why = node_member(node, "why");
    return node_is_object(node, NAMES("require", "why")) &&
           read_formula(reader, node_member(node, "require"), MAY_USE_ALL, constraint) &&
           (!why.json || node_string(why, &constraint->why));
}

static bool read_t1_condition(Reader *reader, Node node, Formula *constraint) {
    Node expression = node_member(node, "Expression");
    const char *text = json_string_value(expression.json);
    if (!text || text[strspn(text, " \t")])
        return read_formula(reader, expression, MAY_USE_ALL, constraint);
    json_add_note(reader->spec->advice.notes, "%s is empty, and is set aside.", expression.path);
    reader->spec->constraint_count--;
    return true;
}

static bool read_constraints(Reader *reader, Node list,
                             bool (*read_item)(Reader *, Node, Formula *)) {
    Spec *spec = reader->spec;
    if (list.json && !node_is_array(list))
        return false;
    for (size_t i = 0; i < json_array_size(list.json); i++)
        if (!read_item(reader, node_item(list, i), &spec->constraints[spec->constraint_count++]))
            return false;
    return true;
}

bool read_space(Reader *reader, Node root) {
    static const char *const given[] = {"sm_count", "max_shared", "arch", "seed"};
    Node parameters = node_member(root, "parameters");
    if (!read_shapes(reader, root) || !node_is_object(parameters, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(parameters.json); i++) {
        Node member = node_member_at(parameters, i);
        bool conditional = json_is_object(member.json);
        if ((conditional && !node_is_object(member, NAMES("values", "when", "otherwise"))) ||
            !add_parameter(reader, member, member.key,
                           conditional ? node_member(member, "values") : member, NULL))
            return false;
    }
    // A spec's own name hides a given one, so that adding given names never breaks a spec.
    Node derived = node_member(root, "derived");
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (!json_object_get(parameters.json, given[i]) &&
            !json_object_get(derived.json, given[i]) &&
            !json_object_get(json_array_get(reader->spec->shapes, 0), given[i]))
            reader_bind_variable(reader, root, given[i], SLOT_SM_COUNT + i);
    Node constraints = node_member(root, "constraints");
    READER_ARRAY(reader, reader->spec->constraints,
                 reader->spec->parameter_count + json_array_size(constraints.json));
    // A Python kernel seldom needs a header, and Triton's often have NUM_STAGES and num_stages.
    return (reader->spec->arrays || check_case_of_keys(parameters)) &&
           read_derived(reader, derived) && read_conditions(reader, parameters) &&
           read_constraints(reader, constraints, read_constraint);
}

bool read_t1_space(Reader *reader, Node root) {
    Node space = node_member(root, "ConfigurationSpace");
    Node parameters = node_member(space, "TuningParameters");
    if (!node_is_object(space, NULL) || !node_is_array(parameters))
        return false;
    reader->spec->advice.notes = json_array();
    for (size_t i = 0; i < json_array_size(parameters.json); i++) {
        Node item = node_item(parameters, i), named = node_member(item, "Name");
        const char *name;
        if (!node_is_object(item, NULL) || !node_string(named, &name) ||
            !add_parameter(reader, named, name, node_member(item, "Values"), &item))
            return false;
    }
    Node conditions = node_unless_null(node_member(space, "Conditions"));
    READER_ARRAY(reader, reader->spec->constraints, json_array_size(conditions.json));
    return read_constraints(reader, conditions, read_t1_condition);
}

// A default must meet the constraints that read only parameters. If it breaks one that reads the
// shape or the device, it is merely not tried there.
static bool check_default(Reader *reader, Node node, const json_t *config) {
    const Spec *spec = reader->spec;
    Variables variables = variables_make(spec, config, NULL, NULL);
    for (size_t i = 0; i < spec->constraint_count; i++) {
        Value holds = value_bool(true);
        if (!spec->constraints[i].tree->needs &&
            !reader_evaluate(reader, &spec->constraints[i], &variables, &holds))
            return false;
        if (!value_truth(holds)) {
            node_error(node, "breaks the constraint \"%s\"", spec->constraints[i].text);
            return fail_with_why(reader->error, &spec->constraints[i]);
        }
    }
    return true;
}

bool read_default(Reader *reader, Node base, Node overrides, json_t **config) {
    const Spec *spec = reader->spec;
    Node node = overrides.json ? overrides : base;
    AUTO_FREE const char **names = json_names(json_object_get(spec->document, "parameters"));
    if (!node_is_object(node, names))
        return false;
    size_t digits[MOST_PARAMETERS] = {0};
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        Node member = node_member(node, parameter->name);
        if (!member.json && overrides.json && base.json) {
            if (!node_is_object(base, names))
                return false;
            member = node_member(base, parameter->name);
        }
        if (!member.json)
            return node_fail(member, "missing; every parameter needs a default");
        if (!read_digit(member, parameter, &digits[i]))
            return false;
    }
    Space space = space_make(spec, NULL, NULL);
    *config = space_config(spec, space_settle(&space, space_join(spec, digits)));
    return check_default(reader, node, *config);
}
