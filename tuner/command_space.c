#include "core/files.h"
#include "core/space.h"
#include "tuner/commands.h"
#include "tuner/kernel_argument.h"

// How many configurations are valid for at least one of the shapes: a merge of their sorted spaces.
static bool count_union(const Spec *spec, uint64_t *total, Error *error) {
    size_t count = json_array_size(spec->shapes);
    AUTO_FREE Space *spaces = allocate(count, sizeof *spaces);
    AUTO_FREE Point *next = allocate(count, sizeof *next);
    for (size_t i = 0; i < count; i++)
        spaces[i] = space_make(spec, json_array_get(spec->shapes, i), NULL);
    *total = 0;
    for (Point start = 0;; ++*total) {
        Point least = NO_POINT;
        for (size_t i = 0; i < count; i++) {
            if ((start == 0 || next[i] < start) && !space_next(&spaces[i], start, &next[i], error))
                return false;
            least = next[i] < least ? next[i] : least;
        }
        if (least == NO_POINT)
            return true;
        start = least + 1;
    }
}

static json_t *describe(const Spec *spec, Error *error) {
    unsigned needs = 0;
    json_auto_t *untested = json_array();
    for (size_t i = 0; i < spec->constraint_count; i++) {
        if (spec->constraints[i].tree->needs & NEEDS_DEVICE)
            json_array_append_new(untested, json_string(spec->constraints[i].text));
        else
            needs |= spec->constraints[i].tree->needs;
    }
    Space space = space_make(spec, NULL, NULL);
    uint64_t total;
    if (!(needs ? count_union(spec, &total, error) : space_count(&space, &total, error)))
        return NULL;
    json_auto_t *shapes = json_array();
    for (size_t i = 0; i < json_array_size(spec->shapes); i++) {
        json_t *shape = json_array_get(spec->shapes, i);
        Space own = space_make(spec, shape, NULL);
        uint64_t count = total;
        if (needs && !space_count(&own, &count, error))
            return NULL;
        json_array_append_new(
            shapes, json_pack("{sO sI}", "shape", shape, "configurations", (json_int_t)count));
    }
    json_t *parameters = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        json_object_set_new(parameters, parameter->name,
                            value_to_json((Value){VALUE_LIST, .items = parameter->values,
                                                  .count = parameter->count}));
    }
    return json_pack("{sI sI so sO sO}", "configurations", (json_int_t)total, "combinations",
                     (json_int_t)space.combinations, "parameters", parameters, "shapes", shapes,
                     "device_constraints", untested);
}

static bool print_for_people(const json_t *description, Error *error) {
    AUTO_TEXT Text text = {0};
    json_int_t total = json_integer_at(description, "configurations");
    text_printf(&text, "%lld configurations, of %lld combinations\n", total,
                json_integer_at(description, "combinations"));
    const char *name;
    size_t index;
    json_t *item;
    json_object_foreach (json_object_get(description, "parameters"), name, item) {
        AUTO_FREE char *values = json_to_line(item);
        AUTO_FREE char *shown = string_printable(values, 80);
        text_printf(&text, "  %s: %s", name, shown);
        text_printf(&text, string_equal(values, shown) ? "\n" : "... (%zu values)\n",
                    json_array_size(item));
    }
    json_array_foreach (json_object_get(description, "shapes"), index, item) {
        AUTO_FREE char *shape = settings_to_text(json_object_get(item, "shape"));
        if (json_integer_at(item, "configurations") != total)
            text_printf(&text, "%lld of them suit %s\n", json_integer_at(item, "configurations"),
                        shape);
    }
    json_array_foreach (json_object_get(description, "device_constraints"), index, item)
        text_printf(&text, "A device may allow fewer: %s\n", json_string_value(item));
    return print_text(&text, error);
}

static bool space(const Arguments *arguments, Error *error) {
    AUTO_FREE char *path = kernel_locate(arguments->operands[0], error);
    AUTO_TEXT Text text = {0};
    if (!path || !file_read(path, "spec", &text, error))
        return false;
    Spec *spec = spec_parse_space(path, text_string(&text), text.length, error);
    json_auto_t *description = spec ? describe(spec, error) : NULL;
    bool done =
        description && (option_text(arguments, "--json") ? print_json(description, 2, error)
                                                         : print_for_people(description, error));
    if (done && json_integer_at(description, "configurations") == 0) {
        Space first = space_make(spec, json_array_get(spec->shapes, 0), NULL);
        space_explain_empty(&first, error);
        done = false;
    }
    spec_free(spec);
    return done;
}

const Subcommand space_command = {
    .name = "space",
    .operands = "KERNEL",
    .summary = "Check a spec or a T1 file, and count its configurations",
    .example = "attention",
    .fewest_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){JSON_OPTION, {0}},
    .run = space,
};
