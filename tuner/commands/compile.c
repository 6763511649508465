#include "core/base/files.h"
#include "core/campaign/job.h"
#include "core/plan/launch_limits.h"
#include "core/space/space.h"
#include "tuner/cli/print.h"
#include "tuner/cli/shape_options.h"
#include "tuner/commands/commands.h"
#include "tuner/common/kernel_lookup.h"
#include "tuner/common/settings_text.h"
#include "tuner/local/direct_builds.h"
#include "workers/supervisor/probe.h"

static bool choose_device(const Spec *spec, const char *arch, Device *device, Error *error) {
    *device = (Device){0};
    if (!spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "%s is a recording, which has no source to compile",
                    spec->path);
    if (spec->traits->on_host) {
        if (!probe_toolchain_for(spec, device, error))
            return false;
        return !arch || string_equal(arch, device->arch) ||
               fail(error, ERROR_INPUT,
                    "--arch %s: \"%s\" runs on a CPU, and compiles for this machine (%s)", arch,
                    spec->name, device->arch);
    }
    if (!arch) {
        json_auto_t *devices = probe_devices_for(spec, error);
        *device = device_from_json(json_array_get(devices, 0));
        return devices || fail(error, ERROR_INPUT, "give --arch, as in --arch sm_90a, since %s",
                               error->message);
    }
    const Variant *variant =
        device_for_arch(arch, device, error) ? spec_variant(spec, device, error) : NULL;
    if (!variant)
        return fail(error, ERROR_INPUT, "--arch: %s", error->message);
    // The code for sm_90a runs on every sm_90, and may need the instructions that the "a" unlocks.
    if (variant->lowest == variant->highest && string_starts_with(variant->name, arch))
        string_copy_into(device->arch, sizeof device->arch, variant->name);
    return probe_toolchain_for(spec, device, error);
}

// Defaults that no longer have an effect are set as in a campaign; a value that was asked for is
// not.
static bool settle(const Project *project, json_t *config, const json_t *shape, Error *error) {
    const Spec *spec = project->spec;
    Space space = space_make(spec, shape, &project->device);
    json_auto_t *settled = space_config(spec, space_settle(&space, space_point(spec, config)));
    const char *name;
    json_t *standard;
    json_object_foreach (project->variant->default_config, name, standard)
        if (json_equal(standard, json_object_get(config, name)))
            json_object_set(config, name, json_object_get(settled, name));
    const Formula *broken;
    if (!space_test(&space, space_point(spec, config), &broken, error))
        return false;
    if (!broken)
        return true;
    error_set(error, ERROR_INPUT, "%s: the configuration breaks \"%s\"", broken->place,
              broken->text);
    return fail_with_why(error, broken);
}

static bool print_summary(const json_t *report, Error *error) {
    AUTO_FREE char *config = settings_to_text(json_object_get(report, "config"));
    AUTO_TEXT Text text = {0};
    if (json_is_false(json_object_get(report, "compiled"))) {
        text_printf(&text,
                    "Imported %s with %s, and checked its calls: %s\nIt has nothing to compile.\n",
                    json_text_at(report, "kernel"), json_text_at(report, "compiler"), config);
        return print_text(&text, error);
    }
    text_printf(&text, "Compiled %s for %s with %s: %s\n%lld bytes", json_text_at(report, "kernel"),
                json_text_at(report, "arch"), json_text_at(report, "compiler"), config,
                json_integer_at(report, "bytes"));
    if (json_object_get(report, "registers"))
        text_printf(&text, ", %lld registers, %lld bytes spilled",
                    json_integer_at(report, "registers"), json_integer_at(report, "spill_bytes"));
    text_add(&text, "\n");
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(report, "warnings"), index, warning)
        text_printf(&text, "%s\n", json_string_value(warning));
    return print_text(&text, error);
}

// A campaign leaves such a function to its runner, but here there is none.
static bool has_machine_code(const Project *project, const Recipe *recipe, const Built *built,
                             Error *error) {
    if (!project->spec->arrays)
        return true;
    json_auto_t *made = json_loads(text_string(&built->binary), 0, NULL);
    const char *trouble = json_text_at(made, "trouble");
    if (*trouble)
        return fail(error, ERROR_FAILED, "it could not be compiled:\n%s", trouble);
    return project->spec->traits->on_host || !json_object_get(recipe->json, "plan") ||
           json_array_size(json_object_get(made, "kernels")) ||
           fail(error, ERROR_FAILED, "nothing was compiled: the functions launch no Triton kernel");
}

static bool can_launch(const Project *project, const Recipe *recipe, const Built *built,
                       Error *error) {
    return !project->spec->traits->has_grid || gives_host_code(recipe->compilation.toolchain) ||
           plan_fits_cubin(&recipe->plan, &built->binary, &project->device,
                           json_member_made(built->details, "warnings", json_array), error) ||
           fail(error, ERROR_FAILED, "it compiles, but cannot be launched on %s: %s",
                project->device.arch, error->message);
}

// Completes the report, and writes the binary if that was asked for.
static bool build(const Arguments *arguments, const Project *project, const Recipe *recipe,
                  json_t *report, Error *error) {
    const char *output = option_text(arguments, "--output");
    double timeout = default_job_settings.compile_timeout;
    Built built = {0};
    bool done = option_duration(arguments, "--compile-timeout", &timeout, error) &&
                direct_build(project, recipe, 1, timeout, &built, error) &&
                has_machine_code(project, recipe, &built, error) &&
                can_launch(project, recipe, &built, error) &&
                (!output || file_replace(output, built.binary.bytes, built.binary.length, error));
    json_object_set_new(report, "bytes", json_integer((json_int_t)built.binary.length));
    json_object_set_new(
        report, "compiled",
        json_boolean(!project->spec->arrays ||
                     (!project->spec->traits->on_host && json_object_get(recipe->json, "plan"))));
    json_object_update(report, built.details);
    json_object_update_new(report, plan_to_json(&recipe->plan));
    built_free(&built);
    return done;
}

static bool compile_shape(const Arguments *arguments, const Project *project, json_t *shape,
                          json_t *reports, Error *error) {
    const Spec *spec = project->spec;
    const char *config_text = option_text(arguments, "--config");
    const char *program = option_text(arguments, "--program");
    int kind = program ? names_find(program_names, program) : PROGRAM_KERNEL;
    if (kind < 0)
        return fail_unknown(error, "program", program, program_names);
    if (!spec->programs[kind].source)
        return fail(error, ERROR_INPUT, "kernel \"%s\" has no %s program", spec->name,
                    program_names[kind]);
    json_t *standard = project->variant->default_config;
    json_auto_t *config =
        config_text ? config_from_text(spec, config_text, standard, error) : json_copy(standard);
    Recipe recipe;
    if (!config || !settle(project, config, shape, error) ||
        !recipe_make(&recipe, project, (ProgramKind)kind, config, shape, 0, error))
        return false;
    json_auto_t *report =
        json_pack("{ss ss ss sO sO}", "kernel", spec->name, "arch", project->device.arch,
                  "compiler", project->device.compiler, "config", config, "shape", shape);
    bool built = build(arguments, project, &recipe, report, error);
    recipe_free(&recipe);
    json_array_append(reports, report);
    return built;
}

static bool compile_list(const Arguments *arguments, const Project *project, const json_t *shapes,
                         Error *error) {
    bool json = option_text(arguments, "--json");
    if (option_text(arguments, "--output") && json_array_size(shapes) > 1)
        return fail(error, ERROR_INPUT, "--output takes the binary of one shape, not of %zu",
                    json_array_size(shapes));
    json_auto_t *reports = json_array();
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        AUTO_FREE char *shape = settings_to_text(json_array_get(shapes, i));
        if (!compile_shape(arguments, project, json_array_get(shapes, i), reports, error))
            return fail_within(error, "%s", shape);
        AUTO_TEXT Text heading = {0};
        text_printf(&heading, "%s%s:\n", i ? "\n" : "", shape);
        if (!json &&
            !(print_text(&heading, error) && print_summary(json_array_get(reports, i), error)))
            return false;
    }
    return !json || print_json(reports, 3, error);
}

static bool compile_in(const Arguments *arguments, const Project *project, Error *error) {
    AUTO_SHAPE_LIST ShapeList list = {0};
    if (!read_shape_options(arguments, project->spec, &list, error))
        return false;
    if (option_text(arguments, "--shapes"))
        return compile_list(arguments, project, list.shapes, error);
    json_t *shapes = shapes_are_given(arguments) ? list.shapes : project->spec->shapes;
    json_auto_t *reports = json_array();
    if (!compile_shape(arguments, project, json_array_get(shapes, 0), reports, error))
        return false;
    const json_t *report = json_array_get(reports, 0);
    return option_text(arguments, "--json") ? print_json(report, 2, error)
                                            : print_summary(report, error);
}

static bool compile(const Arguments *arguments, Error *error) {
    Package *package = kernel_load(arguments->operands[0], error);
    Device device;
    Project project = {0};
    bool done =
        package && choose_device(package->spec, option_text(arguments, "--arch"), &device, error) &&
        project_open(&project, package, &device, error) && compile_in(arguments, &project, error);
    project_close(&project);
    package_free(package);
    return done;
}

const Subcommand compile_command = {
    .name = "compile",
    .operands = "KERNEL",
    .summary = "Compile one configuration; needs no GPU",
    .example = "attention --arch sm_90a --config TILE_N=64,STAGES=3",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            {"--arch", "ARCH", .help = "as in sm_90a (default: this machine's)"},
            {"--config", "K=V,...", .help = "what differs from the spec's default"},
            {"--shape", "K=V,...", .help = "what differs from the spec's first shape"},
            {"--shapes", "FILE", .help = "compile for each shape in this CSV or JSON file"},
            {"--program", "NAME", .help = "kernel (default), reference, fill or compare",
             .choices = program_names},
            {"--output", "FILE", "write the cubin or shared library here", .short_name = "-o"},
            {"--compile-timeout", "DURATION", .help = "bounds the compile (default 2m)"},
            {"--json", .help = "print JSON, with the tensors and launches"},
            {0}},
    .run = compile,
};
