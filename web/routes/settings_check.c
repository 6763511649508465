#include "web/routes/settings_check.h"

#include "core/base/json.h"

static bool check_keys(const json_t *settings, const json_t *example, const char *what,
                       Error *error) {
    if (!json_is_object(settings))
        return fail(error, ERROR_INPUT, "expected an object");
    AUTO_FREE const char **keys = json_names(example);
    AUTO_FREE const char **given = json_names(settings);
    for (const char **key = given; *key; key++)
        if (!json_object_get(example, *key))
            return fail_unknown(error, what, *key, keys);
    return true;
}

static bool check_kinds(const json_t *settings, const json_t *example, Error *error) {
    AUTO_FREE const char **keys = json_names(example);
    for (const char **key = keys; *key; key++) {
        Value value;
        bool wants_string = json_is_string(json_object_get(example, *key));
        if (!value_from_json(json_object_get(settings, *key), &value) ||
            wants_string == value_is_number(value))
            return fail(error, ERROR_INPUT, "%s must be %s", *key,
                        wants_string ? "a string" : "a number");
    }
    return true;
}

bool check_shape_fits(const Spec *spec, const json_t *shape, Error *error) {
    const json_t *first = json_array_get(spec->shapes, 0);
    return check_keys(shape, first, "shape key", error) && check_kinds(shape, first, error);
}

bool check_config_fits(const Spec *spec, const json_t *config, Error *error) {
    json_auto_t *example = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_object_set_new(example, spec->parameters[i].name,
                            value_to_json(spec->parameters[i].values[0]));
    // A Python kernel's parameter may have values of several kinds.
    if (!check_keys(config, example, "parameter", error) ||
        (!spec->arrays && !check_kinds(config, example, error)))
        return false;
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        if (parameter_find_json(parameter, json_object_get(config, parameter->name)) < 0)
            return fail(error, ERROR_INPUT, "%s has a value that the spec does not list",
                        parameter->name);
    }
    return true;
}
