#include "core/plan/recipe.h"

#include "core/base/json.h"
#include "core/base/version.h"
#include "core/package/overrides.h"
#include "core/space/shortlist.h"
#include "core/spec/toolchain.h"

bool project_open(Project *project, const Package *package, const Device *device, Error *error) {
    const Variant *variant = spec_variant(package->spec, device, error);
    if (!variant)
        return false;
    *project = (Project){package,
                         package->spec,
                         variant,
                         *device,
                         package_identifiers(package),
                         .sources = package_sources_digest(package)};
    return true;
}

bool project_move(Project *project, const Package *package, const Device *device, Error *error) {
    if (!project->package)
        return project_open(project, package, device, error);
    project->device = *device;
    project->variant = spec_variant(project->spec, device, error);
    return project->variant;
}

void project_set_reference(Project *project, const json_t *shape, json_t *config) {
    if (!project->references)
        project->references = json_object();
    json_object_set(project->references, hash_json(shape).hex, config);
}

const json_t *project_reference(const Project *project, const json_t *shape) {
    return project->references ? json_object_get(project->references, hash_json(shape).hex) : NULL;
}

void project_close(Project *project) {
    json_decref(project->references);
    json_decref(project->identifiers);
    *project = (Project){0};
}

static void define(const Project *project, json_t *defines, const char *name, Value value) {
    AUTO_FREE char *macro = macro_for(project->identifiers, name);
    AUTO_TEXT Text text = {0};
    text_add_value(&text, value.kind == VALUE_BOOL ? value_integer(value.integer) : value);
    json_object_set_new(defines, macro, json_string(text_string(&text)));
}

static bool collect_defines(const Project *project, bool with_parameters,
                            const Variables *variables, json_t *defines, Error *error) {
    const Spec *spec = project->spec;
    for (size_t i = 0; with_parameters && i < spec->parameter_count; i++)
        if ((kernel_takes_all_parameters(spec) ||
             json_object_get(project->identifiers, spec->parameters[i].name)) &&
            !(spec->template_parameters >> i & 1))
            define(project, defines, spec->parameters[i].name,
                   variables->slots[SLOT_PARAMETERS + i]);
    for (size_t i = 0; i < spec->define_count; i++) {
        const Formula *formula = &spec->defines[i].value;
        AUTO_ARENA Arena arena = {0};
        Value value;
        if (!with_parameters && formula->tree->parameters)
            continue;
        if (!formula_evaluate(formula, variables, &arena, &value, error))
            return false;
        define(project, defines, spec->defines[i].name, value);
    }
    return true;
}

static void define_if_mentioned(const Project *project, const char *name, int64_t value,
                                json_t *defines) {
    if (json_object_get(project->identifiers, name) && !json_object_get(defines, name))
        define(project, defines, name, value_integer(value));
}

// Kernel Tuner passes the grid and block sizes as macros, and the unroll factors as constants.
static void follow_kernel_tuner(const Project *project, const Plan *plan, json_t *recipe) {
    json_t *defines = json_object_get(recipe, "defines"), *value;
    const LaunchPlans *launches = &plan->launches[PHASE_RUN];
    define_if_mentioned(project, "kernel_tuner", 1, defines);
    for (int axis = 0; launches->count && axis < 3; axis++) {
        AUTO_FREE char *grid = string_printf("grid_size_%c", "xyz"[axis]);
        AUTO_FREE char *block = string_printf("block_size_%c", "xyz"[axis]);
        define_if_mentioned(project, grid, launches->items[0].grid[axis], defines);
        define_if_mentioned(project, block, launches->items[0].block[axis], defines);
    }
    const char *name;
    json_object_foreach (defines, name, value)
        if (strstr(name, "loop_unroll_factor"))
            json_object_set(json_member_made(recipe, "unroll_factors", json_object), name, value);
}

static json_t *describe_operand(const Launch *launch, const Operand *operand) {
    json_auto_t *kinds = json_array();
    for (size_t i = operand->first; i < operand->first + operand->count; i++) {
        const Argument *argument = &launch->arguments[i];
        json_array_append_new(
            kinds,
            json_string(argument->kind == ARGUMENT_SCALAR ? type_names[argument->type] : "tensor"));
    }
    return operand->is_struct ? json_pack("{ss sb sO}", "type", operand->c_type, "by_pointer",
                                          operand->by_pointer, "fields", kinds)
                              : json_incref(json_array_get(kinds, 0));
}

static json_t *list_calls(const LaunchPlans *launches) {
    json_t *calls = json_array();
    for (size_t i = 0; i < launches->count; i++) {
        const Launch *launch = launches->items[i].launch;
        json_t *operands = json_array();
        for (size_t j = 0; j < launch->operand_count; j++)
            json_array_append_new(operands, describe_operand(launch, &launch->operands[j]));
        json_array_append_new(
            calls, json_pack("{ss so}", "function", launch->function, "arguments", operands));
    }
    return calls;
}

// nvcc assembles only the kernels that are named, so it needs the plain names too.
static void add_cpp_name(json_t *recipe, Toolchain toolchain, const char *name) {
    if (name && (toolchain == TOOLCHAIN_CUBIN || !string_is_identifier(name)))
        json_array_intern(json_member_made(recipe, "names", json_array), json_printable(name));
}

// What the compiler must know of the launches.
static void add_launches(const Plan *plan, Toolchain toolchain, json_t *recipe) {
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        const LaunchPlans *launches = &plan->launches[phase];
        if (!plan->spec->traits->has_grid)
            json_object_set_new(json_member_made(recipe, "calls", json_object), phase_keys[phase],
                                list_calls(launches));
        for (size_t i = 0; i < launches->count; i++) {
            const Launch *launch = launches->items[i].launch;
            add_cpp_name(recipe, toolchain, launches->items[i].function);
            for (size_t j = 0; j < launch->argument_count; j++)
                add_cpp_name(recipe, toolchain, launch->arguments[j].symbol);
        }
    }
}

static json_t *describe_sources(const Project *project, ProgramKind kind, const char *own_source) {
    const Spec *spec = project->spec;
    json_t *flags = json_array(), *include_dirs = json_array();
    for (const char **flag = spec->programs[kind].flags; *flag; flag++)
        json_array_append_new(flags, json_string(*flag));
    // Folders after the first `listed` come from relative -I flags. Every program gets them, but
    // after its own flags.
    size_t listed = json_array_size(json_object_get(spec->document, "include_dirs"));
    for (size_t i = 0; spec->include_dirs[i]; i++) {
        AUTO_FREE char *path = package_path(project->package, spec->include_dirs[i]);
        if (i < listed)
            json_array_append_new(include_dirs, json_string(path));
        else
            json_array_append_new(flags, json_sprintf("-I./%s", path));
    }
    AUTO_FREE char *source = package_path(project->package, own_source);
    return json_pack("{ss ss ss so so}", "language", spec->traits->name, "arch",
                     project->device.arch, "source", source, "include_dirs", include_dirs, "flags",
                     flags);
}

static json_t *list_functions(const Plan *plan) {
    json_t *functions = json_array();
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (size_t i = 0; i < plan->launches[phase].count; i++)
            json_array_intern(functions, json_string(plan->launches[phase].items[i].function));
    return functions;
}

// A Python kernel is compiled by calling it, so its recipe holds the whole call. The other programs
// are only imported.
static void describe_python(const Project *project, ProgramKind kind, const json_t *config,
                            Recipe *recipe) {
    const Device *device = &project->device;
    json_object_update_new(
        recipe->json, json_pack("{ss so ss si sI}", "arrays", project->spec->arrays, "functions",
                                list_functions(&recipe->plan), "device", device->name, "sm_count",
                                device->sm_count, "max_shared", (json_int_t)device->max_shared));
    if (kind == PROGRAM_KERNEL)
        json_object_update_new(recipe->json, json_pack("{sO so}", "config", config, "plan",
                                                       plan_to_json(&recipe->plan)));
}

static void describe_host_code(const Project *project, ProgramKind kind, const json_t *config,
                               Recipe *recipe) {
    const Program *program = &project->spec->programs[kind];
    for (const char **word = program->command; word && *word; word++)
        json_array_append_new(json_member_made(recipe->json, "command", json_array),
                              json_string(*word));
    if (program->toolchain == TOOLCHAIN_PYTHON)
        describe_python(project, kind, config, recipe);
}

// The default configuration for the shape. NULL, with an error, if it is not valid there.
static json_t *valid_default(const Project *project, const json_t *shape, Error *error) {
    Space space = space_make(project->spec, shape, &project->device);
    json_auto_t *standard = space_default(&space, project->variant);
    const Formula *broken;
    if (!space_test(&space, space_point(project->spec, standard), &broken, error))
        return NULL;
    if (!broken)
        return json_incref(standard);
    error_set(error, ERROR_INPUT,
              "%s: the default configuration is the reference, but it breaks \"%s\"", broken->place,
              broken->text);
    fail_with_why(error, broken);
    return NULL;
}

// Until the shortlist has voted, its first configuration stands in.
static json_t *voted_reference(const Project *project, const json_t *shape, Error *error) {
    if (project_reference(project, shape))
        return json_incref((json_t *)project_reference(project, shape));
    json_auto_t *shortlist = shortlist_for(project->spec, shape, &project->device);
    if (!json_array_size(shortlist))
        error_set(error, ERROR_INPUT, "the shortlist is the reference, but none of it is valid");
    return json_incref(json_array_get(shortlist, 0));
}

bool recipe_make(Recipe *recipe, const Project *project, ProgramKind kind, const json_t *config,
                 const json_t *shape, int64_t seed, Error *error) {
    const Spec *spec = project->spec;
    const Device *device = &project->device;
    recipe->json = recipe->config = recipe->shape = NULL;
    if (kind == PROGRAM_REFERENCE && spec->checks_against_default) {
        json_auto_t *standard =
            (spec->shortlist_votes ? voted_reference : valid_default)(project, shape, error);
        return standard &&
               recipe_make(recipe, project, PROGRAM_KERNEL, standard, shape, seed, error);
    }
    const char *kernel_source = project->variant->source;
    const char *own_source = kind == PROGRAM_KERNEL ? kernel_source : spec->programs[kind].source;
    // A reference that shares the kernel's file compiles only with some value for each parameter.
    bool with_parameters = string_equal(own_source, kernel_source);
    Variables variables = variables_make(
        spec, kind == PROGRAM_KERNEL ? config : project->variant->default_config, shape, device);
    variables.slots[SLOT_SEED] = value_integer(seed);
    json_auto_t *defines = json_object();
    if (!plan_make(spec, kind, &variables, &recipe->plan, error) ||
        !collect_defines(project, with_parameters, &variables, defines, error))
        return false;

    recipe->json = describe_sources(project, kind, own_source);
    json_object_set(recipe->json, "defines", defines);
    Toolchain toolchain = spec->programs[kind].toolchain;
    if (toolchain != TOOLCHAIN_NATIVE)
        json_object_set_new(recipe->json, "toolchain", json_string(toolchain_names[toolchain]));
    if (!gives_host_code(toolchain))
        add_launches(&recipe->plan, toolchain, recipe->json);
    else
        describe_host_code(project, kind, config, recipe);
    if (spec->kernel_tuner_macros && with_parameters)
        follow_kernel_tuner(project, &recipe->plan, recipe->json);
    if (!compilation_decode(recipe->json, &recipe->compilation, error)) {
        recipe_free(recipe);
        return false;
    }
    recipe->program = kind;
    bool native = spec->traits->on_host; // its code depends on the processor's exact type
    json_auto_t *keyed = json_pack("[Osssss]", recipe->json, project->sources.hex, TILETUNE_VERSION,
                                   program_compiler(spec, kind, device), native ? device->name : "",
                                   native ? device->driver : "");
    recipe->key = hash_json(keyed);
    recipe->config = json_incref((json_t *)config);
    recipe->shape = json_incref((json_t *)shape);
    return true;
}

void recipe_free(Recipe *recipe) {
    json_decref(recipe->json);
    json_decref(recipe->config);
    json_decref(recipe->shape);
    recipe->json = recipe->config = recipe->shape = NULL;
}

Digest recipe_binary_name(const Recipe *recipe, const Device *device) {
    json_auto_t *parts = json_pack("[ssOO*]", device->arch, device->compiler,
                                   recipe->compilation.defines, recipe->compilation.cpp_names);
    return hash_json(parts);
}
