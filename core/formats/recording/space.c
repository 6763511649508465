#include "core/formats/recording/space.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/json.h"

// These become fields of a header's structs, in lower case.
static bool check_names(const json_t *container, const char *place, size_t most, Error *error) {
    AUTO_FREE const char **names = json_names(container);
    size_t count = json_array_size(container) + json_object_size(container);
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

json_t *recording_shape_of(json_t *container, Error *error) {
    json_t *given = json_object_get(container, "shape"), *member;
    json_auto_t *shape = json_is_object(given)
                             ? json_incref(given)
                             : shape_from_problem_size(json_object_get(container, "problem_size"));
    const char *key, *place = shape == given ? "shape" : "problem_size";
    Value value;
    json_object_foreach (shape, key, member) {
        if (!value_from_json(member, &value)) {
            error_set(error, ERROR_INPUT, "%s: expected numbers or strings", place);
            return NULL;
        }
    }
    bool is_valid = !json_object_size(shape) || check_names(shape, place, MOST_SHAPE_KEYS, error);
    return is_valid ? json_incref(shape) : NULL;
}

static const char *name_of(const SpaceBuilder *builder, size_t parameter) {
    return json_string_value(json_array_get(builder->names, parameter));
}

bool space_builder_begin(SpaceBuilder *builder, const json_t *names, const char *place,
                         Error *error) {
    if (!check_names(names, place, MOST_PARAMETERS, error))
        return false;
    AUTO_FREE const char **listed = json_names(names);
    builder->names = json_array();
    for (size_t i = 0; listed[i]; i++) {
        json_array_append_new(builder->names, json_string(listed[i]));
        builder->values[i] = json_array();
        builder->positions[i] = json_object();
    }
    return true;
}

static uint32_t intern_value(SpaceBuilder *builder, size_t parameter, json_t *value) {
    enum { FEW = 16 };
    json_t *values = builder->values[parameter];
    // Nearly every value is one of a few integers, which are quicker to scan than to hash.
    for (uint32_t i = 0; json_is_integer(value) && i < FEW; i++)
        if (json_equal(json_array_get(values, i), value))
            return i;
    AUTO_FREE char *text = json_to_line(value);
    const json_t *known = json_object_get(builder->positions[parameter], text);
    if (known)
        return (uint32_t)json_integer_value(known);
    json_object_set_new(builder->positions[parameter], text,
                        json_integer((json_int_t)json_array_size(values)));
    json_array_append(values, value);
    return (uint32_t)json_array_size(values) - 1;
}

bool space_builder_add_lists(SpaceBuilder *builder, const json_t *lists, Error *error) {
    for (size_t i = 0; i < json_array_size(builder->names); i++) {
        const json_t *listed = json_object_get(lists, name_of(builder, i));
        if (!json_is_array(listed))
            return fail(error, ERROR_INPUT, "tune_params.%s: expected a list of values",
                        name_of(builder, i));
        for (size_t j = 0; j < json_array_size(listed); j++)
            intern_value(builder, i, json_array_get(listed, j));
    }
    return true;
}

void space_builder_add_positions(SpaceBuilder *builder, const uint32_t *positions) {
    size_t count = json_array_size(builder->names), bytes = count * sizeof *positions;
    builder->chosen = grow_by_one(builder->chosen, builder->config_count, bytes);
    memcpy(&builder->chosen[count * builder->config_count++], positions, bytes);
}

bool space_builder_check_config(const SpaceBuilder *builder, const json_t *config, Error *error) {
    for (size_t i = 0; i < json_array_size(builder->names); i++)
        if (!json_object_get(config, name_of(builder, i)))
            return fail(error, ERROR_INPUT, "parameter \"%s\" is missing", name_of(builder, i));
    return true;
}

void space_builder_add_config(SpaceBuilder *builder, const json_t *config) {
    uint32_t positions[MOST_PARAMETERS];
    for (size_t i = 0; i < json_array_size(builder->names); i++)
        positions[i] = intern_value(builder, i, json_object_get(config, name_of(builder, i)));
    space_builder_add_positions(builder, positions);
}

static bool are_of_one_kind(const json_t *values) {
    Value value;
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!value_from_json(json_array_get(values, i), &value) ||
            value_is_number(value) == json_is_string(json_array_get(values, 0)))
            return false;
    return true;
}

// Python also allows tuples, None, and strings beside numbers. A Parameter takes those as text.
static Value keep_value(Arena *arena, const json_t *json, bool as_text) {
    Value value;
    if (!as_text && value_from_json(json, &value) && value_is_number(value))
        return value;
    AUTO_FREE char *text =
        json_is_string(json) ? string_copy(json_string_value(json)) : json_to_line(json);
    return (Value){VALUE_STRING, .string = arena_copy(arena, text, strlen(text))};
}

static int compare_by_value(const void *first, const void *second, void *values) {
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    int order = value_compare(((Value *)values)[a], ((Value *)values)[b]);
    return order ? order : (a > b) - (a < b);
}

// Equal values with different spellings, such as 1 and 1.0, are merged into the first. Sets the
// index of each spelling.
static void read_values(Arena *arena, const json_t *written, bool sorted, Parameter *parameter,
                        size_t *digits) {
    size_t count = json_array_size(written);
    bool as_text = !are_of_one_kind(written);
    AUTO_FREE Value *values = allocate(count, sizeof *values);
    AUTO_FREE size_t *rising = allocate(count, sizeof *rising);
    AUTO_FREE size_t *firsts = allocate(count, sizeof *firsts);
    for (size_t i = 0; i < count; i++)
        values[rising[i] = i] = keep_value(arena, json_array_get(written, i), as_text);
    qsort_r(rising, count, sizeof *rising, compare_by_value, values);
    for (size_t i = 0; i < count; i++)
        firsts[rising[i]] = i && value_equal(values[rising[i]], values[rising[i - 1]])
                                ? firsts[rising[i - 1]]
                                : rising[i];
    Value *distinct = arena_allocate(arena, count, sizeof *distinct);
    for (size_t turn = 0; turn < count; turn++) {
        size_t i = sorted ? rising[turn] : turn;
        if (firsts[i] == i)
            distinct[digits[i] = parameter->count++] = values[i];
        else
            digits[i] = digits[firsts[i]];
    }
    parameter->values = distinct;
}

Point *space_builder_finish(const SpaceBuilder *builder, bool sorted, Spec *spec, Error *error) {
    size_t count = spec->parameter_count = json_array_size(builder->names);
    spec->parameters = arena_allocate(&spec->arena, count, sizeof(Parameter));
    Point *points = allocate(builder->config_count, sizeof *points);
    int64_t combinations = 1;
    for (size_t i = 0; i < count; i++) {
        Parameter *parameter = &spec->parameters[i];
        const char *name = name_of(builder, i);
        parameter->name = arena_copy(&spec->arena, name, strlen(name));
        AUTO_FREE size_t *digits = allocate(json_array_size(builder->values[i]), sizeof *digits);
        read_values(&spec->arena, builder->values[i], sorted, parameter, digits);
        if (__builtin_mul_overflow(combinations, parameter->count, &combinations) ||
            !combinations) {
            error_set(error, ERROR_INPUT, "the parameters have %s",
                      parameter->count ? "more than 2^63 combinations" : "no values");
            free(points);
            return NULL;
        }
        for (size_t j = 0; j < builder->config_count; j++)
            points[j] = points[j] * parameter->count + digits[builder->chosen[j * count + i]];
    }
    return points;
}

void space_builder_free(SpaceBuilder *builder) {
    for (size_t i = 0; i < json_array_size(builder->names); i++) {
        json_decref(builder->values[i]);
        json_decref(builder->positions[i]);
    }
    json_decref(builder->names);
    free(builder->chosen);
    *builder = (SpaceBuilder){0};
}
