#include "tuner/hf_model/mapping.h"

#include "core/formats/source_scan.h"
#include "core/space/space.h"

bool mapping_open(Mapping *mapping, const char *path, const Spec *spec, Node operations,
                  Error *error) {
    *mapping = (Mapping){.file = {.arena = &mapping->arena, .error = error}, .spec = spec};
    if (!model_file_read(&mapping->file, path,
                         NAMES("format", "when", "constraints", "shape", "operations")))
        return false;
    Node root = document_root(&mapping->file);
    Node common = node_member(root, "shape"), own = node_member(root, "operations");
    AUTO_FREE const char **keys = json_names(json_array_get(spec->shapes, 0));
    AUTO_FREE const char **known = json_names(operations.json);
    bool sound = (!common.json || node_is_object(common, keys)) && node_is_object(own, known);
    for (size_t i = 0; sound && i < json_object_size(own.json); i++)
        sound = node_is_object(node_member_at(own, i), keys);
    return sound;
}

void mapping_close(Mapping *mapping) {
    json_decref(mapping->file.root);
    arena_free(&mapping->arena);
}

bool mapping_offers(Mapping *mapping, Scope *scope, const char *operation, bool *offers) {
    Node when = node_member(document_root(&mapping->file), "when");
    Value holds =
        value_bool(json_object_get(json_object_get(mapping->file.root, "operations"), operation));
    if (value_truth(holds) && when.json && !scope_evaluate(scope, when, &holds))
        return false;
    *offers = value_truth(holds);
    return true;
}

// Of the kind that the spec's first shape has, so that equal shapes are equal JSON.
static json_t *evaluate_key(Scope *scope, Node node, const json_t *first) {
    Value value;
    int64_t whole;
    if (!scope_evaluate(scope, node, &value))
        return NULL;
    if (json_is_string(first) ? value.kind != VALUE_STRING : !value_is_number(value)) {
        node_error(node, "it gives %s, unlike the spec's shapes", value_kind_name(value));
        return NULL;
    }
    if (json_is_boolean(first))
        return json_boolean(value_truth(value));
    if (json_is_real(first))
        return json_real(value_as_real(value));
    return value_is_number(value) && value_as_integer(value, &whole) ? json_integer(whole)
                                                                     : value_to_json(value);
}

json_t *mapping_shape(Mapping *mapping, Scope *scope, const char *operation) {
    Node root = document_root(&mapping->file), common = node_member(root, "shape");
    Node own = node_member(node_member(root, "operations"), operation);
    json_auto_t *shape = json_object();
    const char *key;
    json_t *first;
    json_object_foreach (json_array_get(mapping->spec->shapes, 0), key, first) {
        Node node = node_member(json_object_get(own.json, key) ? own : common, key);
        if (json_object_set_new(
                shape, key, node.json ? evaluate_key(scope, node, first) : json_incref(first)) != 0)
            return NULL;
    }
    return json_incref(shape);
}

static void add_constraint(Text *refusal, const Spec *spec, const char *constraint,
                           const json_t *shape) {
    json_auto_t *identifiers = json_object();
    json_auto_t *named = json_object();
    source_scan(constraint, NULL, identifiers);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)shape, key, value)
        if (json_object_get(identifiers, key))
            json_object_set(named, key, value);
    AUTO_FREE char *values = settings_to_text(named);
    text_printf(refusal, "%s needs %s%s%s", spec->name, constraint, *values ? ", but " : "",
                values);
}

static bool judge_on(const Spec *spec, const json_t *shape, const Device *device, Text *refusal,
                     Error *error) {
    Space space = space_make(spec, shape, device);
    Error why;
    const Variant *variant = spec_variant(spec, device, &why);
    if (!variant) {
        text_add(refusal, why.message);
        return true;
    }
    for (size_t i = 0; i < spec->constraint_count; i++) {
        const Formula *constraint = &spec->constraints[i];
        bool holds = true;
        if (!constraint->tree->parameters &&
            !formula_truth(constraint, &space.variables, &holds, error))
            return false;
        if (!holds) {
            add_constraint(refusal, spec, constraint->text, shape);
            if (constraint->why)
                text_printf(refusal, ": %s", constraint->why);
            return true;
        }
    }
    bool empty;
    if (!space_is_empty(&space, variant->default_config, &empty, error))
        return false;
    if (empty) {
        space_explain_empty(&space, &why);
        text_printf(refusal, "on %s, %s", device->name, why.message);
    }
    return true;
}

bool mapping_judge(Mapping *mapping, Scope *scope, const json_t *shape, const json_t *devices,
                   Text *refusal) {
    Node broken;
    if (!scope_test(scope, node_member(document_root(&mapping->file), "constraints"), &broken))
        return false;
    if (broken.json)
        add_constraint(refusal, mapping->spec, json_string_value(broken.json), NULL);
    for (size_t i = 0; !refusal->length && i < json_array_size(devices); i++) {
        Device device = device_from_json(json_array_get(devices, i));
        if (!judge_on(mapping->spec, shape, &device, refusal, mapping->file.error))
            return false;
    }
    return true;
}
