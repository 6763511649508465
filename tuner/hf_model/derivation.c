#include "tuner/hf_model/derivation.h"

#include "core/spec/toolchain.h"
#include "tuner/common/settings_text.h"
#include "tuner/hf_model/operation.h"
#include "tuner/hf_model/weights.h"
#include "workers/supervisor/probe.h"

enum { MOST_ALTERNATIVES = 6 };

static json_t *devices_of(Derivation *derivation, const BackendTraits *traits) {
    const WorkloadOptions *options = derivation->options;
    const char *arch = options->arch;
    json_t **devices = &derivation->devices[traits - all_backend_traits];
    Device typical;
    if (*devices)
        return *devices;
    if (traits->has_architectures && options->dry_run) {
        if (device_for_arch(arch ? arch : "sm_90a", &typical, derivation->error))
            *devices = json_pack("[o]", device_to_json(&typical));
    } else if (!(*devices = probe_devices(traits, derivation->error)) &&
               traits->has_architectures) {
        error_set(derivation->error, derivation->error->kind,
                  "%s (--dry-run lists the model's shapes without a GPU)",
                  derivation->error->message);
    }
    return *devices;
}

// Keeps the devices that the kernel has code for. If there is none, it keeps all, so that the
// refusal can name them.
static bool find_devices(Derivation *derivation, Part *part) {
    const Spec *spec = part->results.campaign.package->spec;
    json_t *all = devices_of(derivation, spec->traits);
    part->devices = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        Device device = device_from_json(json_array_get(all, i));
        Error unfit;
        if (spec_variant(spec, &device, &unfit))
            json_array_append(part->devices, json_array_get(all, i));
    }
    if (!json_array_size(part->devices)) {
        json_array_extend(part->devices, all);
    } else if (spec_tools(spec) && !derivation->options->dry_run) {
        json_decref(part->devices); // the versions of its tools are part of each result's key
        part->devices = probe_devices_for(spec, derivation->error);
    }
    return all && part->devices;
}

// Adds a step with every kernel that fits.
static bool find_kernels(Derivation *derivation, Scope *scope, Node operation, int64_t calls,
                         json_t *plan) {
    Workload *workload = derivation->workload;
    AUTO_TEXT Text refusal = {0};
    json_auto_t *ways = json_array();
    const char *kind = operation_kind(operation);
    for (size_t i = 0; i < workload->part_count; i++) {
        Mapping *mapping = &derivation->mappings[i];
        Part *part = &workload->parts[i];
        bool offers;
        if (!mapping_offers(mapping, scope, kind, &offers))
            return false;
        if (!offers)
            continue;
        text_free(&refusal);
        json_auto_t *shape = mapping_shape(mapping, scope, kind);
        if (!shape || (!part->devices && !find_devices(derivation, part)) ||
            !mapping_judge(mapping, scope, shape, part->devices, &refusal))
            return false;
        if (!refusal.length)
            json_array_append_new(
                ways, json_pack("{ss sO}", "kernel", part_kernel(part), "shape", shape));
    }
    bool is_once = operation_is_done_once(operation);
    if (json_array_size(ways))
        json_array_append_new(json_object_get(plan, "steps"),
                              json_pack("{ss sI sO}", "operation", operation.key, "calls",
                                        (json_int_t)(is_once ? 0 : calls), "ways", ways));
    else if (!is_once)
        json_array_intern(
            json_object_get(plan, "uncovered"),
            json_pack("{ss sI so}", "operation", operation.key, "calls_a_pass", (json_int_t)calls,
                      "reason",
                      json_printable(refusal.length ? refusal.bytes : "no kernel does it")));
    return true;
}

static bool place_calls(Derivation *derivation, Scope *facts, Node operation, int64_t calls,
                        json_t *plan) {
    Scope own = {0};
    bool placed = !calls || (operation_bind(operation, facts, &own) &&
                             find_kernels(derivation, &own, operation, calls, plan));
    scope_free(&own);
    return placed;
}

// `scopes` has the pass's facts for each format of weights. An operation is split between formats
// if each of its layers calls it equally often; otherwise it is not known which layers do.
static bool place_operation(Derivation *derivation, Scope *scopes, Node operation, json_t *plan) {
    const json_t *counts = json_object_get(derivation->layers_by_format, operation.key);
    Scope *scope = &scopes[quantisation_main(&derivation->architecture.quantisation)];
    int64_t layers = 0, calls;
    bool splits = counts;
    for (size_t i = 0; i < json_array_size(counts); i++)
        layers += json_integer_value(json_array_get(counts, i));
    for (size_t i = 0; i < json_array_size(counts); i++) {
        int64_t count = json_integer_value(json_array_get(counts, i));
        if (count && !operation_count_calls(operation, &scopes[i], &calls))
            return false;
        splits &= !count || count == layers || calls % layers == 0;
        scope = &scopes[WEIGHTS_MIXED];
    }
    if (!splits)
        return operation_count_calls(operation, scope, &calls) &&
               place_calls(derivation, scope, operation, calls, plan);
    for (size_t i = 0; i < json_array_size(counts); i++) {
        int64_t count = json_integer_value(json_array_get(counts, i));
        if (count &&
            !(operation_count_calls(operation, &scopes[i], &calls) &&
              place_calls(derivation, &scopes[i], operation, calls * count / layers, plan)))
            return false;
    }
    return true;
}

static json_t *derive_plan(Derivation *derivation, int64_t tokens) {
    const Architecture *architecture = &derivation->architecture;
    size_t format_count = architecture->quantisation.formats.count;
    AUTO_FREE Scope *scopes = allocate(format_count, sizeof *scopes);
    AUTO_FREE const char **operations = json_names(architecture->operations);
    bool placed = true;
    for (size_t i = 0; placed && i < format_count; i++)
        placed = architecture_bind(architecture, tokens, (int)i, &scopes[i]);
    if (placed && !derivation->layers_by_format)
        placed = (derivation->layers_by_format = weights_count_layers(architecture, scopes));
    json_auto_t *plan =
        json_pack("{so s[] s[]}", "facts",
                  scope_to_json(&scopes[quantisation_main(&architecture->quantisation)]), "steps",
                  "uncovered");
    for (const char **name = operations; placed && *name; name++)
        placed = place_operation(derivation, scopes,
                                 architecture_entry(architecture, "operations", *name), plan);
    for (size_t i = 0; i < format_count; i++)
        scope_free(&scopes[i]);
    return placed ? json_incref(plan) : NULL;
}

// Bit i of `turned` gives switch i the other value, unless the user has set it.
static json_t *settings_with(Derivation *derivation, const char *const *switches, unsigned turned) {
    const char *changes = derivation->options->settings;
    json_auto_t *usual = json_object();
    json_object_update(usual, json_object_get(derivation->architecture.catalogue.root, "settings"));
    for (unsigned i = 0; switches[i]; i++)
        if (turned >> i & 1)
            json_object_set_new(usual, switches[i],
                                json_integer(!json_integer_at(usual, switches[i])));
    if (!changes)
        return json_incref(usual);
    json_t *settings = settings_from_text(changes, usual, "setting", derivation->error);
    if (!settings)
        (void)fail_within(derivation->error, "--set");
    return settings;
}

static bool read_switches(Architecture *architecture, const char ***switches, unsigned *count) {
    static const char *none[] = {NULL};
    Node root = document_root(&architecture->catalogue), list = node_member(root, "alternatives");
    *switches = none;
    *count = (unsigned)json_array_size(list.json);
    if (list.json && !node_strings(list, switches))
        return false;
    for (unsigned i = 0; i < *count; i++)
        if (!json_is_integer(json_object_get(node_member(root, "settings").json, (*switches)[i])))
            return node_fail(node_item(list, i), "expected the name of a setting that is 0 or 1");
    return *count <= MOST_ALTERNATIVES ||
           node_fail(list, "it may have at most %d", MOST_ALTERNATIVES);
}

// Times can be compared only if the same work is left out.
static bool is_new_and_comparable(const json_t *plan, const json_t *plans) {
    for (size_t i = 0; i < json_array_size(plans); i++)
        if (json_equal(json_object_get(plan, "steps"),
                       json_object_get(json_array_get(plans, i), "steps")))
            return false;
    const json_t *first = json_array_get(plans, 0);
    return !first ||
           json_equal(json_object_get(plan, "uncovered"), json_object_get(first, "uncovered"));
}

json_t *derive_plans(Derivation *derivation, int64_t tokens) {
    Architecture *architecture = &derivation->architecture;
    json_auto_t *plans = json_array(), *tried = json_array();
    const char **switches;
    unsigned count;
    if (!read_switches(architecture, &switches, &count))
        return NULL;
    for (unsigned turned = 0; turned < 1U << count; turned++) {
        json_decref(architecture->settings);
        json_t *settings = architecture->settings = settings_with(derivation, switches, turned);
        if (!settings)
            return NULL;
        if (json_array_find(tried, settings) >= 0)
            continue;
        json_array_append(tried, settings);
        json_auto_t *plan = derive_plan(derivation, tokens);
        if (!plan)
            return NULL;
        json_t *changes = json_member_made(plan, "settings", json_object);
        for (const char **name = switches; *name; name++)
            if (json_integer_at(settings, *name) !=
                json_integer_at(json_array_get(tried, 0), *name))
                json_object_set(changes, *name, json_object_get(settings, *name));
        if (is_new_and_comparable(plan, plans))
            json_array_append(plans, plan);
    }
    return json_incref(plans);
}
