#include "core/recording_space.h"

#include <string.h>
#include <strings.h>

#include "core/json.h"

// These become members of a header's structs, in lower case.
static bool check_names(const json_t *holder, const char *place, size_t most, Error *error) {
    AUTO_FREE const char **names = json_names(holder);
    size_t count = json_array_size(holder) + json_object_size(holder);
    if (count == 0 || count > most)
        return fail(error, ERROR_INPUT, "%s: expected 1 to %zu names", place, most);
    for (size_t i = 0; i < count; i++) {
        if (!names[i] || !string_is_identifier(names[i]))
            return fail(error, ERROR_INPUT,
                        "%s: item %zu is not a name of letters, digits and underscores", place, i);
        for (size_t j = 0; j < i; j++)
            if (strcasecmp(names[i], names[j]) == 0)
                return fail(error, ERROR_INPUT, "%s: \"%s\" repeats \"%s\"", place, names[i],
                            names[j]);
    }
    return true;
}

static json_t *shape_from_problem_size(json_t *size) {
    static const char *const axes[] = {"size_x", "size_y", "size_z"};
    json_t *shape = json_object();
    if (json_is_number(size)) {
        json_object_set(shape, axes[0], size);
    } else if (json_array_size(size) > 0 && json_array_size(size) <= COUNT_OF(axes)) {
        for (size_t i = 0; i < json_array_size(size); i++)
            json_object_set(shape, axes[i], json_array_get(size, i));
    } else {
        AUTO_FREE char *text = size ? json_to_line(size) : string_copy("unknown");
        json_object_set_new(shape, "size",
                            json_printable(json_is_string(size) ? json_string_value(size) : text));
    }
    return shape;
}

bool recording_read_shape(Spec *spec, json_t *root, Error *error) {
    json_t *given = json_object_get(root, "shape"), *member;
    json_t *shape = json_is_object(given)
                        ? json_incref(given)
                        : shape_from_problem_size(json_object_get(root, "problem_size"));
    json_array_append_new(spec->shapes, shape);
    const char *key, *place = shape == given ? "shape" : "problem_size";
    Value value;
    json_object_foreach (shape, key, member)
        if (!value_from_json(member, &value))
            return fail(error, ERROR_INPUT, "%s: expected numbers or strings", place);
    return check_names(shape, place, MOST_SHAPE_KEYS, error);
}

// The values that the header lists, and then those of the entries: a later run may have added some.
static json_t *gather_values(json_t *root, const char *name, Error *error) {
    json_t *listed = json_object_get(json_object_get(root, "tune_params"), name), *entry;
    if (!json_is_array(listed)) {
        error_set(error, ERROR_INPUT, "tune_params.%s: expected a list of values", name);
        return NULL;
    }
    json_auto_t *values = json_copy(listed);
    const char *key;
    json_object_foreach (json_object_get(root, "cache"), key, entry) {
        if (json_array_append(values, json_object_get(entry, name)) != 0) {
            error_set(error, ERROR_INPUT, "cache[\"%.200s\"]: parameter \"%s\" is missing", key,
                      name);
            return NULL;
        }
    }
    return json_incref(values);
}

static bool are_of_one_kind(const json_t *values) {
    Value value;
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!value_from_json(json_array_get(values, i), &value) ||
            value_is_number(value) == json_is_string(json_array_get(values, 0)))
            return false;
    return true;
}

static json_t *as_text(json_t *value) {
    if (!value || json_is_string(value))
        return json_incref(value);
    AUTO_FREE char *text = json_to_line(value);
    return json_string(text);
}

// Python also allows tuples, None, and strings beside numbers. A Parameter takes those as text.
static void rewrite_as_text(json_t *root, const char *name, json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++)
        json_array_set_new(values, i, as_text(json_array_get(values, i)));
    const char *key;
    json_t *entry;
    json_object_foreach (json_object_get(root, "cache"), key, entry)
        json_object_set_new(entry, name, as_text(json_object_get(entry, name)));
}

static bool read_parameter(Spec *spec, json_t *root, Parameter *parameter, Error *error) {
    json_auto_t *values = gather_values(root, parameter->name, error);
    if (!values)
        return false;
    if (!are_of_one_kind(values))
        rewrite_as_text(root, parameter->name, values);
    AUTO_FREE Value *distinct = allocate(json_array_size(values), sizeof *distinct);
    parameter->values = distinct;
    for (size_t i = 0; i < json_array_size(values); i++) {
        Value value;
        value_from_json(json_array_get(values, i), &value);
        if (parameter_find(parameter, value) >= 0)
            continue;
        if (value.kind == VALUE_STRING)
            value.string = arena_copy(&spec->arena, value.string, strlen(value.string));
        distinct[parameter->count++] = value;
    }
    parameter->values = memcpy(arena_allocate(&spec->arena, parameter->count, sizeof *distinct),
                               distinct, parameter->count * sizeof *distinct);
    return true;
}

bool recording_read_parameters(Spec *spec, json_t *root, Error *error) {
    const json_t *names = json_object_get(root, "tune_params_keys");
    if (!check_names(names, "tune_params_keys", MOST_PARAMETERS, error))
        return false;
    spec->parameter_count = json_array_size(names);
    spec->parameters = arena_allocate(&spec->arena, spec->parameter_count, sizeof(Parameter));
    int64_t combinations = 1;
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        spec->parameters[i].name = arena_copy(&spec->arena, name, strlen(name));
        if (!read_parameter(spec, root, &spec->parameters[i], error))
            return false;
        if (__builtin_mul_overflow(combinations, spec->parameters[i].count, &combinations))
            return fail(error, ERROR_INPUT, "the parameters have more than 2^63 combinations");
    }
    return true;
}
