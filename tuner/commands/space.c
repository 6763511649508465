#include "core/base/files.h"
#include "core/space/count.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/kernel_lookup.h"

enum { COUNTING_STEPS = 12000000 }; // for all shapes together, and again for each apart

static json_t *size_to_json(SpaceSize size) {
    return json_pack("{sI sb}", "configurations", (json_int_t)size.count, "exact", size.exact);
}

// An estimate of zero may have missed the few valid configurations, so it is checked.
static bool measure(const Space *spaces, size_t count, uint64_t steps, SpaceSize *size,
                    Error *error) {
    if (!space_count(spaces, count, steps, size, error))
        return false;
    const Variant *variant = spaces->spec->variants;
    for (size_t i = 0; i < count && !size->exact && !size->count; i++) {
        bool empty;
        if (!space_is_empty(&spaces[i], variant ? variant->default_config : NULL, &empty, error))
            return false;
        size->count = !empty;
    }
    size->exact |= !size->count;
    return true;
}

static json_t *describe(const Spec *spec, Error *error) {
    bool shape_matters = false;
    json_auto_t *untested = json_array();
    for (size_t i = 0; i < spec->constraint_count; i++) {
        if (spec->constraints[i].tree->needs & NEEDS_DEVICE)
            json_array_append_new(untested, json_string(spec->constraints[i].text));
        else
            shape_matters |= spec->constraints[i].tree->needs != 0;
    }
    size_t shape_count = json_array_size(spec->shapes), distinct = shape_matters ? shape_count : 1;
    AUTO_FREE Space *spaces = allocate(distinct, sizeof *spaces);
    for (size_t i = 0; i < distinct; i++)
        spaces[i] = space_make(spec, json_array_get(spec->shapes, i), NULL);
    SpaceSize total;
    if (!measure(spaces, distinct, COUNTING_STEPS, &total, error))
        return NULL;
    json_auto_t *shapes = json_array();
    for (size_t i = 0; i < shape_count; i++) {
        SpaceSize own = total;
        uint64_t steps = total.exact ? COUNTING_STEPS : COUNTING_STEPS / distinct + 1;
        if (distinct > 1 && !measure(&spaces[i], 1, steps, &own, error))
            return NULL;
        json_t *entry = json_pack("{sO}", "shape", json_array_get(spec->shapes, i));
        json_object_update_new(entry, size_to_json(own));
        json_array_append_new(shapes, entry);
    }
    json_t *parameters = json_object(), *conditions = json_object(), *whole = size_to_json(total);
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        json_object_set_new(parameters, parameter->name, parameter_values_to_json(parameter));
        if (parameter->when.tree)
            json_object_set_new(conditions, parameter->name, json_string(parameter->when.text));
    }
    json_object_update_new(whole, json_pack("{sI so so sO sO}", "combinations",
                                            (json_int_t)spaces->combinations, "parameters",
                                            parameters, "conditions", conditions, "shapes", shapes,
                                            "device_constraints", untested));
    return whole;
}

static void add_size(Text *text, const json_t *counted) {
    json_int_t count = json_integer_at(counted, "configurations");
    if (json_is_true(json_object_get(counted, "exact")))
        text_printf(text, "%lld", count);
    else
        text_printf(text, count > 1 ? "An estimated %.2g" : "At least %g", (double)count);
}

static bool print_for_people(const json_t *description, Error *error) {
    AUTO_TEXT Text text = {0};
    json_int_t total = json_integer_at(description, "configurations"),
               combinations = json_integer_at(description, "combinations");
    add_size(&text, description);
    text_printf(&text, " configuration%s, of %lld combination%s\n", plural(total), combinations,
                plural(combinations));
    const char *name;
    size_t index;
    json_t *item;
    json_object_foreach (json_object_get(description, "parameters"), name, item) {
        AUTO_FREE char *values = json_to_line(item);
        AUTO_FREE char *shown = string_printable(values, 80);
        text_printf(&text, "  %s: %s", name, shown);
        if (!string_equal(values, shown))
            text_printf(&text, "... (%zu values)", json_array_size(item));
        const char *when = json_text_at(json_object_get(description, "conditions"), name);
        text_printf(&text, "%s%s\n", *when ? " when " : "", when);
    }
    json_array_foreach (json_object_get(description, "shapes"), index, item) {
        AUTO_FREE char *shape = settings_to_text(json_object_get(item, "shape"));
        if (json_integer_at(item, "configurations") == total)
            continue;
        add_size(&text, item);
        text_printf(&text, " of them suit %s\n", shape);
    }
    json_array_foreach (json_object_get(description, "device_constraints"), index, item)
        text_printf(&text, "A device may allow fewer: %s\n", json_string_value(item));
    return print_text(&text, error);
}

static bool space(const Arguments *arguments, Error *error) {
    AUTO_FREE char *path = kernel_locate(arguments->operands[0], error);
    Spec *spec = path ? spec_load(path, spec_parse_space, error) : NULL;
    if (spec)
        say_spec_notes(spec);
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
    .summary = "Check a spec, a T1 file or a recording, and count its configurations",
    .example = "attention",
    .fewest_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){JSON_OPTION, {0}},
    .run = space,
};
