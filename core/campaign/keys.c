#include "core/campaign/keys.h"

#include "core/base/version.h"
#include "core/spec/types.h"

// Their order decides the ragged shapes.
static json_t *shape_keys(const Spec *spec) {
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach (json_array_get(spec->shapes, 0), key, value)
        json_array_append_new(
            keys, json_pack("[si]", key, json_is_boolean(value) ? JSON_TRUE : json_typeof(value)));
    return keys;
}

// Their values together decide the reference's types, and so every configuration's error.
static uint64_t type_parameters(const Spec *spec) {
    uint64_t parameters = 0;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (!tensor_is_private(tensor) && type_is_tuned(&tensor->reference_type))
            parameters |= tensor->reference_type.formula.tree->parameters;
    }
    return parameters;
}

static json_t *parameters_without_values(const Spec *spec) {
    const json_t *declared = json_object_get(spec->document, "parameters");
    json_t *parameters = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        json_t *when = json_object_get(json_object_get(declared, parameter->name), "when");
        json_object_set_new(
            parameters, parameter->name,
            when ? json_pack("[Oo]", when, value_to_json(parameter->values[parameter->inactive]))
                 : json_null());
        if (type_parameters(spec) >> i & 1)
            json_object_set_new(parameters, parameter->name,
                                json_pack("[Oo]", json_object_get(parameters, parameter->name),
                                          parameter_values_to_json(parameter)));
    }
    return parameters;
}

json_t *package_fixed_spec(const Package *package) {
    json_t *fixed = package_pinned_spec(package);
    if (package->spec->traits->runs_kernels) {
        if (!package->spec->tuning_key.tree) // or else they are each other's check shapes
            json_object_set_new(fixed, "shapes", shape_keys(package->spec));
        json_object_set_new(fixed, "parameters", parameters_without_values(package->spec));
    }
    return fixed;
}

Digest package_measurement_digest(const Package *package) {
    const Spec *spec = package->spec;
    json_t *fixed = package_fixed_spec(package);
    if (!spec->checks_against_default && !spec->shortlist_count) // it completes the shortlist
        json_object_del(fixed, "default");
    // A campaign may change these two, but they decide the ragged shapes and a trial's details.
    json_auto_t *parts = json_pack(
        "[soOO O?O?O?O?]", TILETUNE_VERSION, fixed, package->files, package->tensor_files,
        package->input_names, json_object_get(package->reach, "macros"),
        json_object_get(spec->document, "exact_keys"), json_object_get(spec->document, "previews"));
    return hash_json(parts);
}

json_t *spec_value_sets(const Spec *spec) {
    json_t *sets = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++) {
        json_auto_t *values = parameter_values_to_json(&spec->parameters[i]);
        json_t *set = json_member_made(sets, spec->parameters[i].name, json_object);
        for (size_t j = 0; j < json_array_size(values); j++) {
            AUTO_FREE char *text = json_to_storable_line(json_array_get(values, j));
            json_object_set_new(set, text, json_true());
        }
    }
    return sets;
}

Digest campaign_key_base(const Campaign *campaign) {
    return *campaign->key_base.hex ? campaign->key_base : package_digest(campaign->package);
}

bool campaign_keys_are_current(const Campaign *campaign) {
    return *campaign->key_base.hex &&
           string_equal(campaign->key_base.hex, package_measurement_digest(campaign->package).hex);
}
