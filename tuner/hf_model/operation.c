#include "tuner/hf_model/operation.h"

enum { MOST_CALLS = 1 << 20 };

bool operation_check(Node operation, const json_t *kinds) {
    if (!json_is_object(operation.json))
        return true;
    Node like = node_member(operation, "like");
    AUTO_FREE const char **names = json_names(kinds);
    int unused;
    return node_is_object(operation, NAMES("layers", "calls", "like", "facts", "once")) &&
           (!like.json || node_choice(like, "operation", names, &unused));
}

const char *operation_kind(Node operation) {
    const char *like = json_text_at(operation.json, "like");
    return *like ? like : operation.key;
}

bool operation_is_done_once(Node operation) {
    return json_is_true(json_object_get(operation.json, "once"));
}

bool operation_list_layers(Node operation, Scope *scope, Value *layers) {
    Node node = node_member(operation, "layers");
    *layers = value_bool(false);
    if (!node.json)
        return true;
    if (!scope_evaluate(scope, node, layers))
        return false;
    bool is_sound = layers->kind == VALUE_LIST;
    for (size_t i = 0; is_sound && i < layers->count; i++)
        is_sound = layers->items[i].kind == VALUE_INTEGER;
    return is_sound || node_fail(node, "expected a list of layers' numbers");
}

bool operation_count_calls(Node operation, Scope *scope, int64_t *calls) {
    Node node = json_is_object(operation.json) ? node_member(operation, "calls") : operation;
    Value value;
    if (!node.json && node_member(operation, "layers").json) {
        if (!operation_list_layers(operation, scope, &value))
            return false;
        value = value_integer((int64_t)value.count);
    } else if (!scope_evaluate(scope, node, &value)) {
        return false;
    }
    return (value_as_integer(value, calls) && *calls >= 0 && *calls <= MOST_CALLS) ||
           node_fail(node, "the calls must be an integer from 0 to %d", MOST_CALLS);
}

bool operation_bind(Node operation, Scope *outer, Scope *own) {
    Node facts = node_member(operation, "facts");
    const char **names = arena_allocate(&own->arena, outer->count + 1, sizeof *names);
    for (size_t i = 0; i < outer->count; i++) {
        *APPEND(own->bindings, own->count) = outer->bindings[i];
        names[i] = outer->bindings[i].name;
    }
    return !facts.json || (node_is_object(facts, names) && scope_define(own, outer, facts));
}
