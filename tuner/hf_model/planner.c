#include "tuner/hf_model/planner.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "core/spec/builtins.h"
#include "tuner/hf_model/derivation.h"
#include "tuner/hf_model/hub.h"

enum { MOST_TOKEN_COUNTS = 64 };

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
                              const char *folder, Workload *workload, Error *error) {
    AUTO_FREE char *own = path_join(folder, "architectures.json");
    AUTO_FREE char *builtins = builtins_folder();
    AUTO_FREE char *built_in = path_join(builtins, "architectures.json");
    workload->config_path = hub_find_config(options->config_path, error);
    return workload->config_path && architecture_open(architecture, workload->config_path,
                                                      is_file(own) ? own : built_in, error);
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

static void add_calls(json_t *counts, const char *key, json_int_t calls) {
    json_object_set_new(counts, key, json_integer(json_integer_at(counts, key) + calls));
}

// An alternative's shape counts once in a pass, and not at all if a first choice has it too.
static void add_use(Workload *workload, const json_t *pass, const json_t *step, const json_t *way,
                    bool is_alternative) {
    Part *part = workload_part(workload, json_text_at(way, "kernel"));
    size_t index = json_array_intern(part->results.campaign.shapes,
                                     json_incref(json_object_get(way, "shape")));
    if (index == json_array_size(part->uses))
        json_array_append_new(part->uses,
                              json_pack("{s[] si s{} sb}", "operations", "calls", 0,
                                        "calls_by_tokens", "alternative", is_alternative));
    json_t *use = json_array_get(part->uses, index),
           *by_tokens = json_object_get(use, "calls_by_tokens");
    AUTO_FREE char *tokens = json_to_line(json_object_get(pass, "tokens"));
    if (is_alternative && (!use_is_alternative(use) || json_object_get(by_tokens, tokens)))
        return;
    json_int_t calls = json_integer_at(step, "calls");
    json_array_intern(json_object_get(use, "operations"),
                      json_incref(json_object_get(step, "operation")));
    add_calls(use, "calls",
              calls ? calls * json_integer_at(pass, "passes") : !json_integer_at(use, "calls"));
    add_calls(by_tokens, tokens, calls);
}

static void add_uses(Workload *workload, size_t pass, bool of_alternatives) {
    const json_t *plans = json_array_get(workload->plans, pass);
    for (size_t i = 0; i < json_array_size(plans); i++) {
        size_t unused, j;
        json_t *step, *way;
        json_array_foreach (json_object_get(json_array_get(plans, i), "steps"), unused, step)
            json_array_foreach (json_object_get(step, "ways"), j, way)
                if (of_alternatives == (i || j))
                    add_use(workload, json_array_get(workload->passes, pass), step, way,
                            of_alternatives);
    }
}

static bool plan_passes(Derivation *derivation) {
    Workload *workload = derivation->workload;
    size_t index;
    json_t *pass;
    json_array_foreach (workload->passes, index, pass) {
        json_t *plans = derive_plans(derivation, json_integer_at(pass, "tokens"));
        if (json_array_append_new(workload->plans, plans) != 0)
            return false;
        const json_t *uncovered = json_object_get(json_array_get(plans, 0), "uncovered");
        for (size_t i = 0; i < json_array_size(uncovered); i++)
            json_array_intern(workload->uncovered, json_incref(json_array_get(uncovered, i)));
        add_uses(workload, index, false);
    }
    json_array_foreach (workload->passes, index, pass)
        add_uses(workload, index, true);
    return true;
}

bool workload_derive(Workload *workload, const WorkloadOptions *options, Error *error) {
    const char *tokens = options->tokens, *own = options->kernels_folder;
    AUTO_FREE char *folder = own ? string_copy(own) : builtins_folder();
    json_auto_t *names = folder_list(folder);
    AUTO_FREE Mapping *mappings = allocate(json_array_size(names), sizeof *mappings);
    *workload =
        (Workload){.passes = json_array(), .plans = json_array(), .uncovered = json_array()};
    Derivation derivation = {workload, options, .mappings = mappings, .error = error};
    bool derived = read_passes(tokens ? tokens : USUAL_TOKENS, workload->passes, error) &&
                   open_architecture(&derivation.architecture, options, folder, workload, error);
    for (size_t i = 0; derived && i < json_array_size(names); i++)
        derived = open_kernel(&derivation, folder, json_string_value(json_array_get(names, i)));
    derived =
        derived && (workload->part_count ||
                    fail(error, ERROR_INPUT, "no folder in \"%s\" holds a model.json", folder));
    derived = derived && plan_passes(&derivation);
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
    workload_drop_unused_parts(workload);
    return derived;
}
