// What keeps the reading of any spec short; docs/files.md states the limits.
#include "core/formats/shape_list.h"
#include "core/formats/spec/reader.h"

enum { MOST_MEMBERS = 1000, LONGEST_KEY = 256, MOST_TEXT = 1 << 20, MOST_STEPS_TO_READ = 10000000 };

static size_t most_within(Node node) {
    static const struct {
        const char *path;
        size_t most;
    } limits[] = {{"shapes", MOST_LISTED_SHAPES}, {"check_shapes", MOST_LISTED_SHAPES},
                  {"architectures", 64},          {"argument_groups", MOST_ARGUMENT_GROUPS},
                  {"constraints", 1000},          {"ConfigurationSpace.Conditions", 1000}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (string_equal(node.path, limits[i].path))
            return limits[i].most;
    return json_is_array(node.json) ? 100000 : MOST_MEMBERS;
}

static bool check_node(Node node, size_t *text);

// Making a node costs memory, so a plain value gets none unless it is at fault.
static bool needs_a_look(const json_t *json, size_t *text) {
    *text += json_string_length(json);
    return json_array_size(json) || json_object_size(json) || *text > MOST_TEXT;
}

static bool check_members(Node object, size_t *text) {
    const char *key;
    json_t *member;
    json_object_foreach (object.json, key, member) {
        if (strlen(key) > LONGEST_KEY)
            return node_fail(object, "a key is longer than %d bytes", LONGEST_KEY);
        if (needs_a_look(member, text) && !check_node(node_member(object, key), text))
            return false;
    }
    return true;
}

static bool check_node(Node node, size_t *text) {
    if (strlen(node.path) > LONGEST_KEY)
        return node_fail(node, "the keys that lead here are longer than %d bytes", LONGEST_KEY);
    if (*text > MOST_TEXT)
        return node_fail(node, "the spec's strings are longer than %d MiB together",
                         MOST_TEXT >> 20);
    if (json_array_size(node.json) + json_object_size(node.json) > most_within(node))
        return node_fail(node, "has more than %zu %s", most_within(node),
                         json_is_array(node.json) ? "items" : "members");
    for (size_t i = 0; i < json_array_size(node.json); i++)
        if (needs_a_look(json_array_get(node.json, i), text) &&
            !check_node(node_item(node, i), text))
            return false;
    return check_members(node, text);
}

bool check_spec_size(Node root) {
    size_t text = 0;
    return check_node(root, &text);
}

bool reader_evaluate(Reader *reader, const Formula *formula, const Variables *variables,
                     Value *result) {
    uint64_t allowance = MOST_STEPS_TO_READ - reader->steps;
    bool evaluated = formula_evaluate_within(formula, variables, &reader->spec->arena, &allowance,
                                             result, reader->error);
    reader->steps = MOST_STEPS_TO_READ - allowance;
    return evaluated;
}
