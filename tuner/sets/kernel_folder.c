#include "tuner/sets/kernel_folder.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "core/spec/builtins.h"
#include "core/spec/toolchain.h"
#include "tuner/common/kernel_lookup.h"
#include "workers/supervisor/probe.h"

enum { MOST_KERNELS = 1000 };

static json_t *list_specs(const char *path) {
    json_auto_t *names = folder_list(path);
    json_t *specs = json_array();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        AUTO_FREE char *spec = string_printf("%s/%s/kernel.json", path, name);
        if (*name != '.' && is_file(spec))
            json_array_append_new(specs, json_string_nocheck(spec));
    }
    return specs;
}

bool is_kernel_folder(const char *operand) {
    if (!operand || !is_folder(operand))
        return false;
    AUTO_FREE char *own = path_join(operand, "kernel.json");
    json_auto_t *builtins = builtin_kernel_names(), *name = json_string_nocheck(operand);
    json_auto_t *specs = list_specs(operand);
    return !is_file(own) && json_array_find(builtins, name) < 0 && json_array_size(specs);
}

static bool add_kernel(KernelFolder *folder, const char *path, Error *error) {
    CampaignSet *set = &folder->set;
    Package *package = kernel_load(path, error);
    if (!package)
        return false;
    Results *results = &folder->results[set->count];
    results->campaign = (Campaign){.package = package, .shapes = json_copy(package->spec->shapes)};
    set->members[set->count++].results = results;
    for (const Results *other = folder->results; other < results; other++)
        if (string_equal(other->campaign.package->spec->name, package->spec->name))
            return fail(error, ERROR_INPUT, "%s and %s both have the name \"%s\"; change one",
                        other->campaign.package->spec->path, path, package->spec->name);
    return true;
}

bool kernel_folder_load(KernelFolder *folder, const char *path, Error *error) {
    json_auto_t *specs = list_specs(path);
    size_t count = json_array_size(specs);
    *folder = (KernelFolder){{allocate(count, sizeof(SetMember)), .kind = "kernels"},
                             allocate(count, sizeof(Results)),
                             json_object()};
    bool good = count <= MOST_KERNELS ||
                fail(error, ERROR_INPUT, "folder \"%s\" holds %zu kernels, and the limit is %d",
                     path, count, MOST_KERNELS);
    for (size_t i = 0; good && i < count; i++)
        good = add_kernel(folder, json_string_value(json_array_get(specs, i)), error);
    return good;
}

// Probing takes most of a second, so kernels that need the same share the answer.
bool kernel_folder_find_devices(KernelFolder *folder, Error *error) {
    for (size_t i = 0; i < folder->set.count; i++) {
        const Spec *spec = folder->results[i].campaign.package->spec;
        json_auto_t *needs =
            json_pack("[sis?O?]", spec->traits->name, (int)spec_tools(spec), spec->arrays,
                      json_object_get(spec->document, "architectures"));
        Digest key = hash_json(needs);
        if (!json_object_get(folder->devices, key.hex) &&
            json_object_set_new(folder->devices, key.hex, probe_devices_for(spec, error)) != 0)
            return fail_within(error, "%s", spec->name);
        folder->set.members[i].devices = json_object_get(folder->devices, key.hex);
    }
    return true;
}

void kernel_folder_free(KernelFolder *folder) {
    for (size_t i = 0; i < folder->set.count; i++)
        results_free(&folder->results[i]);
    free(folder->results);
    json_decref(folder->devices);
    set_free(&folder->set);
}
