#include "tuner/cli/shape_options.h"

#include "tuner/common/console.h"
#include "tuner/common/settings_text.h"

bool shapes_are_given(const Arguments *arguments) {
    return option_text(arguments, "--shapes") || option_text(arguments, "--shape");
}

bool read_shape_options(const Arguments *arguments, const Spec *spec, ShapeList *list,
                        Error *error) {
    *list = shape_list_for(spec);
    size_t index;
    json_t *value;
    json_array_foreach (option_list(arguments, "--shapes"), index, value)
        if (!shape_list_load(list, json_string_value(value), error))
            return false;
    say_notes(list->notes);
    if (list->row_count > json_array_size(list->shapes))
        say("--shapes: its %zu rows are %zu distinct shape%s", list->row_count,
            json_array_size(list->shapes), plural(json_array_size(list->shapes)));
    json_array_foreach (option_list(arguments, "--shape"), index, value) {
        AUTO_FREE char *place = string_printf("--shape %s", json_string_value(value));
        json_auto_t *given =
            settings_given(json_string_value(value), list->defaults, "shape key", error);
        if (!given)
            return fail_within(error, "%s", place);
        if (!shape_list_add(list, given, UNCOUNTED, place, error))
            return false;
    }
    return true;
}
