#include "tuner/release/library_builds.h"

#include <stdlib.h>

#include "core/base/base64.h"
#include "core/package/dependencies.h"
#include "export/c/listing.h"
#include "export/formats/operators.h"
#include "tuner/local/direct_builds.h"
#include "tuner/release/library_source.h"
#include "workers/common/cache.h"
#include "workers/supervisor/probe.h"

static bool has_tuned_compiler(const Project *project, Error *error) {
    const Device *device = &project->device;
    Device here = *device;
    Toolchain toolchain = project->spec->programs[PROGRAM_KERNEL].toolchain;
    bool uses_nvcc = toolchain == TOOLCHAIN_CUBIN || toolchain == TOOLCHAIN_NVCC;
    if (!(toolchain != TOOLCHAIN_NATIVE ? probe_toolchain_for(project->spec, &here, error)
                                        : probe_toolchain(project->spec->traits, &here, error)))
        return fail_within(error, "the table's binaries are not in the cache");
    if (project->spec->traits->on_host)
        return (string_equal(here.compiler, device->compiler) &&
                string_equal(here.driver, device->driver)) ||
               fail(error, ERROR_ENVIRONMENT,
                    "the table was tuned on %s with %s, and this CPU or compiler would give "
                    "binaries that were never checked; export it there, or tune again",
                    device->name, device->compiler);
    // Stored names of NVRTC may lack the patch level.
    AUTO_FREE char *any_patch = string_printf("%s.", device->compiler);
    return string_equal(here.compiler, device->compiler) ||
           string_starts_with(here.compiler, any_patch) ||
           fail(error, ERROR_ENVIRONMENT,
                "the table was tuned with %s, and %s would give binaries that were never checked; "
                "set %s to the former, or tune again",
                device->compiler, here.compiler, uses_nvcc ? "TILETUNE_NVCC" : "TILETUNE_NVRTC");
}

static bool compile_missing(Selection *selection, const Project *project, const Recipe *recipes,
                            size_t count, double timeout, Error *error) {
    AUTO_FREE Built *built = allocate(count, sizeof *built);
    bool done = has_tuned_compiler(project, error) &&
                direct_build(project, recipes, count, timeout, built, error);
    for (size_t i = 0; i < count; i++) {
        if (done)
            json_object_set_new(selection->binaries,
                                selection_binary_name(&recipes[i], &project->device).hex,
                                base64_encode(&built[i].binary));
        built_free(&built[i]);
    }
    return done;
}

static bool has_binary(Selection *selection, const Recipe *recipe, const Device *device) {
    Digest name = selection_binary_name(recipe, device);
    if (json_object_get(selection->binaries, name.hex))
        return true;
    AUTO_TEXT Text binary = {0};
    const json_t *tuned = json_object_get(selection->package->dependencies, device->compiler);
    bool found = cache_get_build_within(recipe->key, tuned, &binary);
    if (!found) { // in a fleet, this machine's system files may differ from the workers'
        json_auto_t *record = NULL;
        json_auto_t *notes = cache_get_build(recipe->key, &binary, &record);
        AUTO_FREE char *change = dependencies_describe_change(tuned, record, false);
        found = notes && !change;
    }
    return found && json_object_set_new(selection->binaries, name.hex, base64_encode(&binary)) == 0;
}

static bool gather_for_device(Selection *selection, const Listing *listing, const Project *project,
                              double timeout, Error *error) {
    Recipe *missing = NULL;
    size_t count = 0;
    json_auto_t *listed = json_object();
    bool done = true;
    for (size_t i = 0; done && i < listing->line_count; i++) {
        const Line *line = &listing->lines[i];
        if (!device_same_model(&line->entry->target.device, &project->device))
            continue;
        Recipe recipe;
        done = recipe_make(&recipe, project, PROGRAM_KERNEL, line->config,
                           line->entry->target.shape, 0, error);
        if (!done || json_object_get(listed, recipe.key.hex) ||
            has_binary(selection, &recipe, &project->device)) {
            recipe_free(&recipe);
            continue;
        }
        json_object_set_new(listed, recipe.key.hex, json_true());
        *APPEND(missing, count) = recipe;
    }
    done = done && (!count || compile_missing(selection, project, missing, count, timeout, error));
    for (size_t i = 0; i < count; i++)
        recipe_free(&missing[i]);
    free(missing);
    return done;
}

static bool gather(Selection *selection, double timeout, Error *error) {
    const Spec *spec = selection->package->spec;
    if (!spec->traits->runs_kernels || spec->arrays)
        return true;
    if (!selection->binaries)
        selection->binaries = json_object();
    Listing listing;
    Project project = {0};
    json_auto_t *device_models = json_array();
    bool done = listing_open(&listing, selection, "", true, error);
    for (size_t i = 0; done && i < selection->entry_count; i++) {
        const Device *device = &selection->entries[i].target.device;
        size_t known = json_array_size(device_models);
        if (json_array_intern(device_models, device_model_to_json(device)) == known)
            done = project_move(&project, selection->package, device, error) &&
                   gather_for_device(selection, &listing, &project, timeout, error);
    }
    project_close(&project);
    listing_close(&listing);
    return done;
}

bool library_gather_binaries(Selection *selection, double timeout, Error *error) {
    const Spec *spec = selection->package->spec;
    return spec->traits->library != LIBRARY_OF_CUBINS || !spec_is_native(spec) ||
           gather(selection, timeout, error);
}

bool gather_for_format(const ExportFormat *format, Selection *selection, double timeout,
                       Error *error) {
    if (format->needs_host_binaries)
        return gather(selection, timeout, error);
    return !format->needs_binaries || (library_gather_binaries(selection, timeout, error) &&
                                       library_inspect_source(selection, error));
}
