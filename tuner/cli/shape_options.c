#include "tuner/cli/shape_options.h"

#include "tuner/common/console.h"
#include "tuner/common/settings_text.h"

bool shapes_are_given(const Arguments *arguments) {
    return option_text(arguments, "--shapes") || option_text(arguments, "--shape");
}

bool read_shape_options(const Arguments *arguments, const Spec *spec, ShapeList *list,
                        Error *error) {
    *list = shape_list_make(json_array_get(spec->shapes, 0));
    size_t index;
    json_t *value;
    json_array_foreach (option_list(arguments, "--shapes"), index, value)
        if (!shape_list_load(list, json_string_value(value), error))
            return false;
    json_array_foreach (list->ignored, index, value)
        say("--shapes: the column \"%s\" is no shape key, and is ignored",
            json_string_value(value));
    json_array_foreach (option_list(arguments, "--shape"), index, value) {
        AUTO_FREE char *place = string_printf("--shape %s", json_string_value(value));
        json_auto_t *given =
            settings_given(json_string_value(value), list->defaults, "shape key", error);
        if (!given)
            return fail_within(error, "%s", place);
        if (!shape_list_add(list, given, place, error))
            return false;
    }
    return true;
}
