#include "tuner/hf_model/workload.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "core/spec/builtins.h"
#include "core/spec/toolchain.h"
#include "tuner/common/settings_text.h"
#include "tuner/hf_model/architecture.h"
#include "tuner/hf_model/mapping.h"
#include "tuner/hf_model/operation.h"
#include "tuner/hf_model/weights.h"
#include "workers/supervisor/probe.h"

enum { MOST_TOKEN_COUNTS = 64 };

typedef struct {
    Workload *workload;
    const WorkloadOptions *options;
    Architecture architecture;
    Mapping *mappings;              // one for each of the workload's parts
    json_t *devices[MOST_BACKENDS]; // by back end, once they were needed
    json_t *layers_by_format;       // from weights_count_layers
    Error *error;
} Derivation;

static bool read_count(const char **next, json_int_t *count) {
    char *end;
    *count = strtoll(*next, &end, 10);
    *next = end;
    return *count >= 1 && *count <= INT32_MAX;
}

static bool read_passes(const char *text, json_t *passes, Error *error) {
    json_auto_t *items = json_split(text, ",");
    json_auto_t *seen = json_array();
    if (!json_array_size(items) || json_array_size(items) > MOST_TOKEN_COUNTS)
        return fail(error, ERROR_INPUT, "--tokens: expected 1 to %d counts, as in 1,16,512",
                    MOST_TOKEN_COUNTS);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *item = json_string_value(json_array_get(items, i)), *next = item;
        json_int_t tokens, repeats = 1;
        bool read = read_count(&next, &tokens);
        if (read && *next == ':') {
            next++;
            read = read_count(&next, &repeats);
        }
        if (!read || *next)
            return fail(error, ERROR_INPUT,
                        "--tokens: \"%s\" is not a count from 1 to %d, or COUNT:PASSES", item,
                        INT32_MAX);
        if (json_array_intern(seen, json_integer(tokens)) != i)
            return fail(error, ERROR_INPUT, "--tokens: %lld is given twice", tokens);
        size_t place = 0;
        while (place < i && json_integer_at(json_array_get(passes, place), "tokens") < tokens)
            place++;
        json_array_insert_new(passes, place,
                              json_pack("{sI sI}", "tokens", tokens, "passes", repeats));
    }
    return true;
}

static bool open_architecture(Architecture *architecture, const WorkloadOptions *options,
                              const char *folder, Error *error) {
    const char *changes = options->settings;
    AUTO_FREE char *own = path_join(folder, "architectures.json");
    AUTO_FREE char *builtins = builtins_folder();
    AUTO_FREE char *built_in = path_join(builtins, "architectures.json");
    if (!architecture_open(architecture, options->config_path, is_file(own) ? own : built_in,
                           error))
        return false;
    json_auto_t *usual = json_incref(architecture->settings);
    if (changes) {
        json_decref(architecture->settings);
        architecture->settings = settings_from_text(changes, usual, "setting", error);
    }
    return architecture->settings || fail_within(error, "--set");
}

static bool open_kernel(Derivation *derivation, const char *folder, const char *name) {
    AUTO_FREE char *path = string_printf("%s/%s/model.json", folder, name);
    AUTO_FREE char *spec = string_printf("%s/%s/kernel.json", folder, name);
    if (!is_file(path))
        return true;
    Workload *workload = derivation->workload;
    Package *package = package_load(spec, derivation->error);
    if (!package)
        return false;
    Mapping *mapping = &derivation->mappings[workload->part_count];
    *APPEND(workload->parts, workload->part_count) = (Part){
        .results.campaign = {.package = package, .shapes = json_array()}, .uses = json_array()};
    return mapping_open(mapping, path, package->spec,
                        architecture_operations(&derivation->architecture), derivation->error) &&
           (string_equal(name, package->spec->name) ||
            fail(derivation->error, ERROR_INPUT,
                 "%s: the kernel \"%s\" must be in a folder of that name", spec,
                 package->spec->name));
}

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

static void add_calls(json_t *counts, const char *key, json_int_t calls) {
    json_object_set_new(counts, key, json_integer(json_integer_at(counts, key) + calls));
}

static void add_use(Part *part, json_t *shape, const char *operation, const json_t *pass,
                    int64_t calls) {
    size_t index = json_array_intern(part->results.campaign.shapes, json_incref(shape));
    if (index == json_array_size(part->uses))
        json_array_append_new(
            part->uses, json_pack("{s[] si s{}}", "operations", "calls", 0, "calls_by_tokens"));
    json_t *use = json_array_get(part->uses, index);
    AUTO_FREE char *tokens = json_to_line(json_object_get(pass, "tokens"));
    json_array_intern(json_object_get(use, "operations"), json_string(operation));
    add_calls(use, "calls", calls * json_integer_at(pass, "passes"));
    add_calls(json_object_get(use, "calls_by_tokens"), tokens, calls);
}

// Gives the calls to the first kernel that fits.
static bool choose_kernel(Derivation *derivation, Scope *scope, Node operation, int64_t calls,
                          const json_t *pass) {
    Workload *workload = derivation->workload;
    AUTO_TEXT Text refusal = {0};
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
        if (!refusal.length) {
            add_use(part, shape, operation.key, pass, calls);
            return true;
        }
    }
    json_array_intern(
        workload->uncovered,
        json_pack("{ss sI so}", "operation", operation.key, "calls_a_pass", (json_int_t)calls,
                  "reason", json_printable(refusal.length ? refusal.bytes : "no kernel does it")));
    return true;
}

static bool place_calls(Derivation *derivation, Scope *facts, Node operation, int64_t calls,
                        const json_t *pass) {
    Scope own = {0};
    bool placed = !calls || (operation_bind(operation, facts, &own) &&
                             choose_kernel(derivation, &own, operation, calls, pass));
    scope_free(&own);
    return placed;
}

// `scopes` has the pass's facts for each format of weights. An operation is split between formats
// if each of its layers calls it equally often; otherwise it is not known which layers do.
static bool place_operation(Derivation *derivation, Scope *scopes, Node operation,
                            const json_t *pass) {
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
               place_calls(derivation, scope, operation, calls, pass);
    for (size_t i = 0; i < json_array_size(counts); i++) {
        int64_t count = json_integer_value(json_array_get(counts, i));
        if (count &&
            !(operation_count_calls(operation, &scopes[i], &calls) &&
              place_calls(derivation, &scopes[i], operation, calls * count / layers, pass)))
            return false;
    }
    return true;
}

static bool place_pass(Derivation *derivation, const json_t *pass) {
    const Architecture *architecture = &derivation->architecture;
    size_t format_count = architecture->quantisation.format_count;
    AUTO_FREE Scope *scopes = allocate(format_count, sizeof *scopes);
    AUTO_FREE const char **operations = json_names(architecture->operations);
    bool placed = true;
    for (size_t i = 0; placed && i < format_count; i++)
        placed =
            architecture_bind(architecture, json_integer_at(pass, "tokens"), (int)i, &scopes[i]);
    if (placed && !derivation->layers_by_format)
        placed = (derivation->layers_by_format = weights_count_layers(architecture, scopes));
    for (const char **name = operations; placed && *name; name++)
        placed = place_operation(derivation, scopes,
                                 architecture_entry(architecture, "operations", *name), pass);
    for (size_t i = 0; i < format_count; i++)
        scope_free(&scopes[i]);
    return placed;
}

static void part_free(Part *part) {
    results_free(&part->results);
    json_decref(part->devices);
    json_decref(part->uses);
}

static void drop_unused_parts(Workload *workload) {
    size_t kept = 0;
    for (size_t i = 0; i < workload->part_count; i++) {
        if (json_array_size(workload->parts[i].uses))
            workload->parts[kept++] = workload->parts[i];
        else
            part_free(&workload->parts[i]);
    }
    workload->part_count = kept;
}

bool workload_derive(Workload *workload, const WorkloadOptions *options, Error *error) {
    const char *tokens = options->tokens, *own = options->kernels_folder;
    AUTO_FREE char *folder = own ? string_copy(own) : builtins_folder();
    json_auto_t *names = folder_list(folder);
    AUTO_FREE Mapping *mappings = allocate(json_array_size(names), sizeof *mappings);
    *workload = (Workload){.passes = json_array(), .uncovered = json_array()};
    Derivation derivation = {workload, options, .mappings = mappings, .error = error};
    bool derived = read_passes(tokens ? tokens : USUAL_TOKENS, workload->passes, error) &&
                   open_architecture(&derivation.architecture, options, folder, error);
    for (size_t i = 0; derived && i < json_array_size(names); i++)
        derived = open_kernel(&derivation, folder, json_string_value(json_array_get(names, i)));
    derived =
        derived && (workload->part_count ||
                    fail(error, ERROR_INPUT, "no folder in \"%s\" holds a model.json", folder));
    for (size_t i = 0; derived && i < json_array_size(workload->passes); i++)
        derived = place_pass(&derivation, json_array_get(workload->passes, i));
    if (derived) {
        workload->architecture = string_copy(derivation.architecture.name);
        if (architecture_is_nested(&derivation.architecture))
            json_array_append_new(workload->uncovered,
                                  json_pack("{ss sn ss}", "operation", "outer_model",
                                            "calls_a_pass", "reason", "only text_config is read"));
    }
    json_decref(derivation.layers_by_format);
    for (size_t i = 0; i < workload->part_count; i++)
        mapping_close(&mappings[i]);
    for (size_t i = 0; i < COUNT_OF(derivation.devices); i++)
        json_decref(derivation.devices[i]);
    architecture_close(&derivation.architecture);
    drop_unused_parts(workload);
    return derived;
}

void workload_free(Workload *workload) {
    for (size_t i = 0; i < workload->part_count; i++)
        part_free(&workload->parts[i]);
    free(workload->parts);
    free(workload->architecture);
    json_decref(workload->passes);
    json_decref(workload->uncovered);
}

bool workload_to_set(Workload *workload, CampaignSet *set, Error *error) {
    *set = (CampaignSet){allocate(workload->part_count, sizeof(SetMember)), workload->part_count,
                         .kind = workload->architecture};
    for (size_t i = 0; i < workload->part_count; i++) {
        Part *part = &workload->parts[i];
        Campaign *campaign = &part->results.campaign;
        set->members[i] = (SetMember){&part->results, .devices = part->devices};
        for (size_t j = 0; j < json_array_size(part->uses); j++)
            campaign_set_calls(campaign, json_array_get(campaign->shapes, j),
                               json_number_at(json_array_get(part->uses, j), "calls"));
    }
    return set->count || fail(error, ERROR_FAILED, "no kernel covers any of the model");
}

json_t *part_use(const Part *part, const json_t *shape) {
    return json_array_get(part->uses,
                          (size_t)json_array_find(part->results.campaign.shapes, shape));
}
