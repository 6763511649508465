#include "core/recipe.h"

#include "core/json.h"
#include "core/space.h"
#include "core/version.h"

bool project_open(Project *project, const Package *package, const Device *device, Error *error) {
    const Variant *variant = spec_variant(package->spec, device, error);
    if (!variant)
        return false;
    *project = (Project){package,
                         package->spec,
                         variant,
                         *device,
                         package_identifiers(package),
                         package_sources_digest(package)};
    return true;
}

bool project_move(Project *project, const Package *package, const Device *device, Error *error) {
    if (!project->package)
        return project_open(project, package, device, error);
    project->device = *device;
    project->variant = spec_variant(project->spec, device, error);
    return project->variant;
}

void project_close(Project *project) {
    json_decref(project->identifiers);
    *project = (Project){0};
}

static void define(json_t *defines, const char *name, Value value) {
    AUTO_TEXT Text text = {0};
    text_add_value(&text, value.kind == VALUE_BOOL ? value_integer(value.integer) : value);
    json_object_set_new(defines, name, json_string(text_string(&text)));
}

static bool collect_defines(const Project *project, bool with_parameters,
                            const Variables *variables, json_t *defines, Error *error) {
    const Spec *spec = project->spec;
    for (size_t i = 0; with_parameters && i < spec->parameter_count; i++)
        if (json_object_get(project->identifiers, spec->parameters[i].name))
            define(defines, spec->parameters[i].name, variables->slots[SLOT_PARAMETERS + i]);
    for (size_t i = 0; i < spec->define_count; i++) {
        const Formula *formula = &spec->defines[i].value;
        AUTO_ARENA Arena arena = {0};
        Value value;
        if (!with_parameters && formula->tree->parameters)
            continue;
        if (!formula_evaluate(formula, variables, &arena, &value, error))
            return false;
        define(defines, spec->defines[i].name, value);
    }
    return true;
}

static json_t *list_calls(const LaunchPlans *launches) {
    json_t *calls = json_array();
    for (size_t i = 0; i < launches->count; i++) {
        const Launch *launch = launches->items[i].launch;
        json_t *kinds = json_array();
        for (size_t j = 0; j < launch->argument_count; j++) {
            const Argument *argument = &launch->arguments[j];
            json_array_append_new(kinds, json_string(argument->kind == ARGUMENT_SCALAR
                                                         ? type_names[argument->type]
                                                         : "tensor"));
        }
        json_array_append_new(
            calls, json_pack("{ss so}", "function", launch->function, "arguments", kinds));
    }
    return calls;
}

bool recipe_make(Recipe *recipe, const Project *project, ProgramKind kind, const json_t *config,
                 const json_t *shape, int64_t seed, Error *error) {
    const Spec *spec = project->spec;
    const Device *device = &project->device;
    const char *kernel_source = project->variant->source;
    const char *own_source = kind == PROGRAM_KERNEL ? kernel_source : spec->programs[kind].source;
    // A reference that shares the kernel's file compiles only with some value for each parameter.
    bool with_parameters = string_equal(own_source, kernel_source);
    Variables variables = variables_make(
        spec, kind == PROGRAM_KERNEL ? config : project->variant->default_config, shape, device);
    variables.slots[SLOT_SEED] = value_integer(seed);
    json_auto_t *defines = json_object();
    recipe->json = recipe->origin = NULL;
    if (!plan_make(spec, kind, &variables, &recipe->plan, error) ||
        !collect_defines(project, with_parameters, &variables, defines, error))
        return false;

    json_t *flags = json_array(), *include_dirs = json_array();
    for (const char **flag = spec->programs[kind].flags; *flag; flag++)
        json_array_append_new(flags, json_string(*flag));
    for (const char **folder = spec->include_dirs; *folder; folder++) {
        AUTO_FREE char *path = package_path(project->package, *folder);
        json_array_append_new(include_dirs, json_string(path));
    }
    AUTO_FREE char *source = package_path(project->package, own_source);
    recipe->json = json_pack("{ss ss ss so so sO}", "language", language_names[spec->language],
                             "arch", device->arch, "source", source, "include_dirs", include_dirs,
                             "flags", flags, "defines", defines);
    bool native = spec->language == LANGUAGE_C; // its code depends on the very processor
    if (native)
        json_object_set_new(recipe->json, "calls",
                            json_pack("{so so}", phase_keys[PHASE_SETUP],
                                      list_calls(&recipe->plan.launches[PHASE_SETUP]),
                                      phase_keys[PHASE_RUN],
                                      list_calls(&recipe->plan.launches[PHASE_RUN])));
    json_auto_t *keyed =
        json_pack("[Osssss]", recipe->json, project->sources.hex, TILETUNE_VERSION,
                  device->compiler, native ? device->name : "", native ? device->driver : "");
    recipe->key = hash_json(keyed);
    recipe->origin =
        json_pack("{si sO? sO}", "program", (int)kind, "config", config, "shape", shape);
    return true;
}

void recipe_free(Recipe *recipe) {
    json_decref(recipe->json);
    json_decref(recipe->origin);
    recipe->json = recipe->origin = NULL;
}

Digest recipe_binary_name(const Recipe *recipe, const Device *device) {
    json_auto_t *parts = json_pack("[ssO]", device->arch, device->compiler,
                                   json_object_get(recipe->json, "defines"));
    return hash_json(parts);
}

json_t *project_check_shapes(const Project *project, const json_t *config, const json_t *shape) {
    const Spec *spec = project->spec;
    json_t *shapes = json_array();
    for (size_t i = 0; i < json_array_size(spec->check_shapes); i++) {
        json_auto_t *whole = json_deep_copy(shape);
        json_object_update(whole, json_array_get(spec->check_shapes, i));
        Space space = space_make(spec, whole, &project->device);
        const Formula *broken;
        Error ignored;
        if (space_test(&space, space_point(spec, config), &broken, &ignored) && !broken)
            json_array_append(shapes, whole);
    }
    return shapes;
}
