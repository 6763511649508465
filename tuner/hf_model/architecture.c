#include "tuner/hf_model/architecture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/files.h"
#include "tuner/hf_model/operation.h"

static const char *named_class(Node config) {
    return json_string_value(json_array_get(json_object_get(config.json, "architectures"), 0));
}

// A config that has no model_type is known by its class. The `json` is NULL if it is unknown.
static Node find_entry(Node known, Node config) {
    const char *type = json_text_at(config.json, "model_type"), *class = named_class(config), *name;
    json_t *entry;
    json_object_foreach (known.json, name, entry)
        if (!*type && class && string_equal(class, json_text_at(entry, "class")))
            type = name;
    return node_member(known, type);
}

static bool refuse_unknown(Node known, Node outer, Node config) {
    const char *type = json_text_at(config.json, "model_type"), *class = named_class(outer);
    Node place = node_member(*type ? config : outer, "model_type");
    type = *type ? type : json_text_at(outer.json, "model_type");
    if (!*type && !class)
        return node_fail(place, "expected the architecture's name; is this a model's config.json?");
    AUTO_FREE char *also = *type && class ? string_printf(" (%.100s)", class) : string_copy("");
    AUTO_TEXT Text names = {0};
    const char *name;
    json_t *unused;
    json_object_foreach (known.json, name, unused) {
        text_separate(&names, ", ");
        text_add(&names, name);
    }
    node_error(place, "unknown architecture \"%.100s\"%s; those known are %s", *type ? type : class,
               also, text_string(&names));
    return false;
}

static bool add_lineage(Architecture *architecture, Node known, Node entry, size_t depth) {
    Node like = node_member(entry, "like");
    AUTO_FREE const char **names = json_names(known.json);
    int parent;
    if (!node_is_object(entry, NAMES("class", "like", "config", "derived", "facts", "constraints",
                                     "operations", "modules")))
        return false;
    if (depth > json_object_size(known.json))
        return node_fail(like, "an architecture cannot be like itself");
    if (like.json &&
        !(node_choice(like, "architecture", names, &parent) &&
          add_lineage(architecture, known, node_member(known, names[parent]), depth + 1)))
        return false;
    *APPEND(architecture->lineage, architecture->lineage_count) = entry;
    AUTO_FREE const char **facts =
        json_names(json_object_get(architecture->catalogue.root, "facts"));
    return !node_member(entry, "facts").json || node_is_object(node_member(entry, "facts"), facts);
}

static bool gather_operations(Architecture *architecture) {
    const json_t *kinds = architecture_operations(architecture).json;
    architecture->operations = json_object();
    for (size_t i = 0; i < architecture->lineage_count; i++) {
        Node own = node_member(architecture->lineage[i], "operations");
        if (own.json && !node_is_object(own, NULL))
            return false;
        for (size_t j = 0; j < json_object_size(own.json); j++)
            if (!operation_check(node_member_at(own, j), kinds))
                return false;
        json_object_update(architecture->operations, own.json);
    }
    return true;
}

static bool identify(Architecture *architecture) {
    Node root = document_root(&architecture->catalogue), known = node_member(root, "architectures");
    Node outer = document_root(&architecture->config_file),
         inner = node_member(outer, "text_config");
    if (!node_is_object(known, NULL) ||
        !node_is_object(architecture_operations(architecture), NULL))
        return false;
    Node config = architecture->config = json_is_object(inner.json) ? inner : outer;
    Node entry = find_entry(known, config);
    if (!entry.json)
        return refuse_unknown(known, outer, config);
    architecture->name = entry.key;
    const char *class = named_class(config), *usual = json_text_at(entry.json, "class");
    if (class && strcasecmp(class, usual) != 0)
        return node_fail(node_member(config, "architectures"),
                         "unknown architecture \"%.100s\"; if it has the layers of %s, name that",
                         class, usual);
    return add_lineage(architecture, known, entry, 0) && gather_operations(architecture);
}

bool architecture_open(Architecture *architecture, const char *path, const char *catalogue,
                       Error *error) {
    *architecture = (Architecture){0};
    architecture->config_file = architecture->catalogue =
        (Document){.arena = &architecture->arena, .error = error};
    AUTO_FREE char *file = is_folder(path) ? path_join(path, "config.json") : string_copy(path);
    if (!model_file_read(&architecture->config_file, file, NULL) ||
        !model_file_read(&architecture->catalogue, catalogue,
                         NAMES("format", "settings", "alternatives", "config", "may_be_none",
                               "outer_keys", "facts", "constraints", "per_rank", "operations",
                               "modules", "quantised_only_by_name", "architectures")))
        return false;
    *APPEND(architecture->lineage, architecture->lineage_count) =
        document_root(&architecture->catalogue);
    if (identify(architecture) &&
        quantisation_read(&architecture->quantisation, architecture->config))
        return true;
    AUTO_FREE char *clean = string_printable(error->message, SIZE_MAX); // it quotes the config
    return fail(error, ERROR_INPUT, "%s", clean);
}

void architecture_close(Architecture *architecture) {
    quantisation_close(&architecture->quantisation);
    json_decref(architecture->config_file.root);
    json_decref(architecture->catalogue.root);
    json_decref(architecture->settings);
    json_decref(architecture->operations);
    free(architecture->lineage);
    arena_free(&architecture->arena);
}

bool architecture_is_nested(const Architecture *architecture) {
    return architecture->config.json != architecture->config_file.root;
}

Node architecture_operations(const Architecture *architecture) {
    return node_member(architecture->lineage[0], "operations");
}

Node architecture_entry(const Architecture *architecture, const char *section, const char *key) {
    size_t i = architecture->lineage_count - 1;
    while (i && !json_object_get(json_object_get(architecture->lineage[i].json, section), key))
        i--;
    return node_member(node_member(architecture->lineage[i], section), key);
}

bool architecture_lists(const Architecture *architecture, const char *list, const char *key) {
    json_auto_t *item = json_string(key);
    return json_array_find(json_object_get(architecture->catalogue.root, list), item) >= 0;
}

// Gives the first member of an object whose members must all be equal.
static bool take_any_member(Node *object) {
    if (!json_object_size(object->json)) {
        object->json = NULL;
        return true;
    }
    Node first = node_member_at(*object, 0);
    const char *key;
    json_t *member;
    json_object_foreach (object->json, key, member)
        if (!json_equal(member, first.json))
            return node_fail(node_member(*object, key),
                             "it differs from the first, and tiletune can plan only one kind");
    *object = first;
    return true;
}

// A key is a path, with dots between its steps.
static bool find_given(const Architecture *architecture, const char *key, Node *found) {
    json_auto_t *steps = json_split(key, ".");
    AUTO_FREE const char **names = json_names(steps);
    Node given = architecture->config;
    const json_t *own = names[0] ? json_object_get(given.json, names[0]) : NULL;
    if (names[0] && (!own || json_is_null(own)) &&
        architecture_lists(architecture, "outer_keys", names[0]))
        given = document_root(given.document);
    for (const char **name = names; *name; name++) {
        if (!string_equal(*name, "*"))
            given = node_member(given, *name);
        else if (!take_any_member(&given))
            return false;
    }
    *found = given;
    return true;
}

static bool read_list(Node node, Arena *arena, Value *list) {
    size_t count = json_array_size(node.json);
    Value *items = arena_allocate(arena, count, sizeof *items);
    *list = (Value){VALUE_LIST, .items = items, .count = count};
    for (size_t i = 0; i < count; i++)
        if (!value_from_json(json_array_get(node.json, i), &items[i]))
            return node_fail(node_item(node, i), "expected a number, a bool or a string");
    return node_is_array(node);
}

// A value must be of its default's kind, and a size must be positive if its default is.
static bool read_like(Node node, const json_t *standard, bool may_be_none, Arena *arena,
                      Value *value) {
    if (json_is_array(standard))
        return read_list(node, arena, value);
    bool is_scalar = value_from_json(node.json, value);
    if (json_is_string(standard))
        return json_is_string(node.json) || node_fail(node, "expected a string");
    if (json_is_boolean(standard))
        return (is_scalar && value_is_number(*value)) || node_fail(node, "expected true or false");
    double number;
    if (json_is_object(node.json)) // or Python's NaN or Infinity
        return node_fail(node, "expected a finite number");
    if (!node_number(node, &number))
        return false;
    if (json_is_real(standard))
        return number >= 0 || node_fail(node, "cannot be negative");
    int lowest = json_integer_value(standard) > 0 && !may_be_none;
    if (number != floor(number) || number < lowest || number > INT32_MAX)
        return node_fail(node, "expected an integer from %d to %d", lowest, INT32_MAX);
    *value = value_integer((int64_t)number);
    return true;
}

static bool bind_key(const Architecture *architecture, const char *key, Scope *scope) {
    Node standard = architecture_entry(architecture, "config", key), given;
    if (!find_given(architecture, key, &given))
        return false;
    bool may_be_none = architecture_lists(architecture, "may_be_none", key);
    Value value = value_integer(0);
    if (json_is_object(standard.json)) {
        value = value_bool(given.json && !json_is_null(given.json));
    } else if (given.json && !json_is_null(given.json)) {
        if (!read_like(given, standard.json, may_be_none, &scope->arena, &value))
            return false;
    } else if (!(given.json && may_be_none) && !value_from_json(standard.json, &value) &&
               !read_list(standard, &scope->arena, &value)) {
        return false;
    }
    AUTO_FREE char *name = string_copy(key);
    for (char *dot = name; (dot = strpbrk(dot, ".*"));)
        *dot = '_';
    scope_bind(scope, name, value);
    return true;
}

static bool meets_constraints(const Architecture *architecture, Scope *scope) {
    for (size_t i = 0; i < architecture->lineage_count; i++) {
        Node broken;
        if (!scope_test(scope, node_member(architecture->lineage[i], "constraints"), &broken))
            return false;
        if (broken.json)
            return fail(architecture->catalogue.error, ERROR_INPUT,
                        "%s: the model and its settings break \"%s\"",
                        architecture->config_file.name, json_string_value(broken.json));
    }
    return true;
}

bool architecture_bind(const Architecture *architecture, int64_t tokens, int format, Scope *scope) {
    const char *key;
    json_t *json;
    Value value;
    for (size_t i = 0; i < architecture->lineage_count; i++)
        json_object_foreach (json_object_get(architecture->lineage[i].json, "config"), key, json)
            if (!bind_key(architecture, key, scope))
                return false;
    json_object_foreach (architecture->settings, key, json)
        if (value_from_json(json, &value))
            scope_bind(scope, key, value);
    scope_bind(scope, "tokens", value_integer(tokens));
    const WeightFormat *weights = &architecture->quantisation.formats.items[format];
    scope_bind(scope, "quantisation", (Value){VALUE_STRING, .string = weights->name});
    scope_bind(scope, "weight_scales", (Value){VALUE_STRING, .string = weights->scales});
    scope_bind(scope, "weight_packing", (Value){VALUE_STRING, .string = weights->packing});
    scope_bind(scope, "weight_group", value_integer(weights->group_size));
    scope_bind(scope, "zero_points", value_bool(weights->zero_points));
    scope_bind(scope, "act_order", value_bool(weights->act_order));
    scope_bind(scope, "quantised_cache",
               (Value){VALUE_STRING, .string = architecture->quantisation.cache});
    for (size_t i = 1; i < architecture->lineage_count; i++)
        if (!scope_define(scope, scope, node_member(architecture->lineage[i], "derived")))
            return false;
    json_object_foreach (json_object_get(architecture->catalogue.root, "facts"), key, json) {
        if (!scope_evaluate(scope, architecture_entry(architecture, "facts", key), &value))
            return false;
        scope_bind(scope, key, value);
    }
    return meets_constraints(architecture, scope) &&
           scope_define(scope, scope, node_member(architecture->lineage[0], "per_rank"));
}
