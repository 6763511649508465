#include "core/space/combinations.h"

Space space_make(const Spec *spec, const json_t *shape, const Device *device) {
    Space space = {.spec = spec,
                   .variables = variables_make(spec, NULL, shape, device),
                   .known = (shape ? NEEDS_SHAPE : 0) | (device ? NEEDS_DEVICE : 0),
                   .combinations = 1};
    for (size_t i = 0; i < spec->parameter_count; i++)
        space.combinations *= spec->parameters[i].count;
    return space;
}

void space_split(const Spec *spec, Point point, size_t *digits) {
    for (size_t i = spec->parameter_count; i-- > 0; point /= spec->parameters[i].count)
        digits[i] = point % spec->parameters[i].count;
}

Point space_join(const Spec *spec, const size_t *digits) {
    Point point = 0;
    for (size_t i = 0; i < spec->parameter_count; i++)
        point = point * spec->parameters[i].count + digits[i];
    return point;
}

json_t *space_config(const Spec *spec, Point point) {
    size_t digits[MOST_PARAMETERS] = {0};
    space_split(spec, point, digits);
    json_t *config = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_object_set_new(config, spec->parameters[i].name,
                            value_to_json(spec->parameters[i].values[digits[i]]));
    return config;
}

Point space_point(const Spec *spec, const json_t *config) {
    size_t digits[MOST_PARAMETERS] = {0};
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        ptrdiff_t index = parameter_find_json(parameter, json_object_get(config, parameter->name));
        if (index < 0)
            return NO_POINT;
        digits[i] = (size_t)index;
    }
    return space_join(spec, digits);
}

Point space_import(const Spec *spec, const json_t *config, const json_t *standard) {
    json_auto_t *whole = json_object();
    bool shares_a_name = false;
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        json_t *given = json_object_get(config, parameter->name);
        shares_a_name |= given != NULL;
        if (!given && parameter->count == 1)
            json_object_set_new(whole, parameter->name, value_to_json(parameter->values[0]));
        else
            json_object_set(whole, parameter->name,
                            given ? given : json_object_get(standard, parameter->name));
    }
    return shares_a_name ? space_point(spec, whole) : NO_POINT;
}
