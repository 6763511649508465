// What a spec says of the program that uses the kernel: its author's configurations, how often it
// calls each shape, and which shapes share a configuration.
#include "core/formats/spec/reader.h"
#include "core/space/space.h"

static bool read_entry(Reader *reader, Node node, Node standard, Shortlisted *entry) {
    // A parameter's value is never an object, so this cannot be one that is named "config".
    bool has_condition = json_is_object(json_object_get(node.json, "config"));
    json_auto_t *config = NULL;
    if ((has_condition && !(node_is_object(node, NAMES("config", "when")) &&
                            read_optional_formula(reader, node_member(node, "when"),
                                                  NEEDS_SHAPE | NEEDS_DEVICE, &entry->when))) ||
        !read_default(reader, standard, has_condition ? node_member(node, "config") : node,
                      &config))
        return false;
    entry->point = space_point(reader->spec, config);
    return true;
}

static bool read_entries(Reader *reader, Node list, Node standard) {
    Spec *spec = reader->spec;
    size_t count = json_array_size(list.json);
    if (!list.json)
        return !spec->shortlist_votes ||
               node_fail(list, "missing; \"reference\": \"shortlist\" needs it");
    if (!node_is_array(list))
        return false;
    if (!count || count > MOST_SHORTLISTED)
        return node_fail(list, "needs 1 to %d configurations", MOST_SHORTLISTED);
    READER_ARRAY(reader, spec->shortlist, count);
    for (size_t i = 0; i < count; i++)
        if (!read_entry(reader, node_item(list, i), standard,
                        &spec->shortlist[spec->shortlist_count++]))
            return false;
    return true;
}

static bool evaluate_on_shape(Reader *reader, Node calls, const json_t *shape) {
    Spec *spec = reader->spec;
    Variables variables = variables_make(spec, NULL, shape, NULL);
    Value count = value_integer(1), key;
    if (spec->calls.tree && !reader_evaluate(reader, &spec->calls, &variables, &count))
        return false;
    if (!value_is_number(count) || value_as_real(count) < 0)
        return node_fail(calls, "must give a number of zero or more");
    for (size_t i = 0; i < spec->shortlist_count; i++) {
        const Formula *when = &spec->shortlist[i].when;
        if (when->tree && !(when->tree->needs & NEEDS_DEVICE) &&
            !reader_evaluate(reader, when, &variables, &key))
            return false;
    }
    if (!spec->tuning_key.tree)
        return true;
    if (!reader_evaluate(reader, &spec->tuning_key, &variables, &key))
        return false;
    json_array_append_new(spec->tuning_keys, value_to_json(key));
    return true;
}

bool read_shortlist(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    Node calls = node_member(root, "calls");
    if (!read_entries(reader, node_member(root, "shortlist"), node_member(root, "default")) ||
        !read_optional_formula(reader, calls, NEEDS_SHAPE, &spec->calls) ||
        !read_optional_formula(reader, node_member(root, "tuning_key"), NEEDS_SHAPE,
                               &spec->tuning_key))
        return false;
    spec->tuning_keys = json_array();
    for (size_t i = 0; (spec->calls.tree || spec->tuning_key.tree || spec->shortlist_count) &&
                       i < json_array_size(spec->shapes);
         i++)
        if (!evaluate_on_shape(reader, calls, json_array_get(spec->shapes, i)))
            return false;
    return true;
}
