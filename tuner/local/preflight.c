#include "tuner/local/preflight.h"

#include "core/base/files.h"
#include "core/formats/tensor_file.h"
#include "core/plan/check_shapes.h"
#include "core/plan/footprint.h"
#include "core/plan/recipe.h"
#include "core/space/space.h"

// Later shapes get only the checks that are about the shape itself, so that a long list starts
// soon. A fault that those miss ends the campaign when a worker meets it.
enum { MOST_THOROUGH_SHAPES = 200 };

static char *describe_extent(const Extent *extent) {
    Text text = {0};
    for (size_t i = 0; i < extent->rank; i++)
        text_printf(&text, "%s%lld", i ? " x " : "", (long long)extent->sizes[i]);
    return text.length ? text_take(&text) : string_copy("a scalar");
}

static bool check_tensor_file(const Package *package, const Tensor *tensor, const Extent *shape,
                              Error *error) {
    AUTO_FREE char *path = path_join(package->folder, tensor->fill.file);
    TensorFile file;
    if (!tensor_file_open_fill(&file, path, &tensor->fill, error))
        return false;
    AUTO_FREE char *held = describe_extent(&file.shape);
    AUTO_FREE char *needed = describe_extent(shape);
    tensor_file_close(&file);
    return string_equal(held, needed) ||
           fail(
               error, ERROR_INPUT,
               "%s: the tensor is %s, but \"%s\" holds %s; \"repeat\": true would cycle through it",
               tensor->place, needed, tensor->fill.file, held);
}

// `config` is NULL if the default does not apply to the shape.
static bool check_plans(const Project *project, const json_t *shape, const json_t *config,
                        bool is_tuned, Error *error) {
    const Spec *spec = project->spec;
    for (int kind = config ? PROGRAM_KERNEL : PROGRAM_REFERENCE; kind < PROGRAM_COUNT; kind++) {
        Recipe recipe;
        if (!spec->programs[kind].source)
            continue;
        if (!recipe_make(&recipe, project, (ProgramKind)kind, config, shape, 0, error))
            return false;
        recipe_free(&recipe);
        for (size_t i = 0; is_tuned && kind == PROGRAM_REFERENCE && i < spec->tensor_count; i++)
            if (spec->tensors[i].fill.file && !spec->tensors[i].fill.repeat &&
                !check_tensor_file(project->package, &spec->tensors[i],
                                   &recipe.plan.tensors[i].shape, error))
                return false;
    }
    return true;
}

static bool check_tensors(const Project *project, const Space *space, Error *error) {
    const Spec *spec = project->spec;
    Plan plan;
    bool valid = plan_make(spec, PROGRAM_REFERENCE, &space->variables, &plan, error);
    for (size_t i = 0; valid && i < spec->tensor_count; i++)
        valid =
            !spec->tensors[i].fill.file || spec->tensors[i].fill.repeat ||
            check_tensor_file(project->package, &spec->tensors[i], &plan.tensors[i].shape, error);
    return valid;
}

static bool check_shape(const Project *project, const json_t *shape, bool is_thorough,
                        Error *error) {
    const Spec *spec = project->spec;
    Space space = space_make(spec, shape, &project->device);
    json_auto_t *standard = space_default(&space, project->variant);
    const Formula *broken;
    bool empty = false;
    double count;
    if (!space_test(&space, space_point(spec, standard), &broken, error) ||
        (broken && !space_is_empty(&space, NULL, &empty, error)) ||
        !(is_thorough ? check_plans(project, shape, broken ? NULL : standard, true, error)
                      : check_tensors(project, &space, error)) ||
        (spec->traits->runs_kernels && !plan_check_fills(spec, &space.variables, error)) ||
        (spec->flops.tree && !formula_number(&spec->flops, &space.variables, &count, error)) ||
        (spec->bytes.tree && !formula_number(&spec->bytes, &space.variables, &count, error)))
        return false;
    Variables usual = variables_make(spec, standard, shape, &project->device);
    int64_t footprint;
    if (!broken && !footprint_evaluate(spec, &usual, &footprint, error))
        return false;
    if (empty) {
        space_explain_empty(&space, error);
        return false;
    }
    json_auto_t *checks = !is_thorough || check_shapes_are_made_up(spec)
                              ? NULL
                              : project_check_shapes(project, standard, shape);
    for (size_t i = 0; i < json_array_size(checks); i++) {
        AUTO_FREE char *text = settings_to_text(json_array_get(checks, i));
        if (!check_plans(project, json_array_get(checks, i), standard, false, error))
            return fail(error, error->kind, "%s, on the check shape %s", error->message, text);
    }
    return true;
}

bool preflight(const Package *package, const json_t *shapes, const Device *device, Error *error) {
    Project project = {0};
    bool valid = project_open(&project, package, device, error);
    for (size_t i = 0; valid && i < json_array_size(shapes); i++) {
        AUTO_FREE char *text = settings_to_text(json_array_get(shapes, i));
        valid = check_shape(&project, json_array_get(shapes, i), i < MOST_THOROUGH_SHAPES, error) ||
                fail(error, error->kind, "%s (for %s)", error->message, text);
    }
    project_close(&project);
    return valid;
}

static bool check_input(const Tensor *tensor, const Extent *shape, Error *error) {
    TensorFile file;
    if (!tensor_file_open(&file, tensor->fill.file, tensor->fill.key, error))
        return false;
    bool fits = file.shape.rank == shape->rank;
    for (size_t i = 1; fits && i < shape->rank; i++)
        fits = file.shape.sizes[i] == shape->sizes[i];
    AUTO_FREE char *held = describe_extent(&file.shape);
    AUTO_FREE char *needed = describe_extent(shape);
    tensor_file_close(&file);
    return fits || fail(error, ERROR_INPUT,
                        "tensor \"%s\" is %s, but \"%s\" holds %s; only the first size may differ",
                        tensor->name, needed, tensor->fill.file, held);
}

bool preflight_inputs(const Package *package, const json_t *shapes, const Device *device,
                      Error *error) {
    const Spec *spec = package->spec;
    for (size_t i = 0; package->inputs && i < json_array_size(shapes); i++) {
        Variables variables = variables_make(spec, NULL, json_array_get(shapes, i), device);
        Plan plan;
        bool fits = plan_make(spec, PROGRAM_REFERENCE, &variables, &plan, error);
        for (size_t j = 0; fits && j < spec->tensor_count; j++)
            fits = !spec->tensors[j].fill.from_inputs ||
                   check_input(&spec->tensors[j], &plan.tensors[j].shape, error);
        AUTO_FREE char *text = settings_to_text(json_array_get(shapes, i));
        if (!fits)
            return fail(error, error->kind, "--inputs: %s (for %s)", error->message, text);
    }
    return true;
}

// Oldest first. Which architecture a GPU's name means is not known here.
static json_t *typical_devices(const Spec *spec, const json_t *texts) {
    enum { TYPICAL_CORES = 16 };
    Device device = {.name = "a CPU", .sm_count = TYPICAL_CORES};
    if (!spec->traits->has_architectures)
        return json_pack("[o]", device_to_json(&device));
    json_t *devices = json_array();
    Error none;
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (device_for_arch(json_string_value(json_array_get(texts, i)), &device, &none))
            json_array_append_new(devices, device_to_json(&device));
    if (json_array_size(texts) && json_array_size(devices) == json_array_size(texts))
        return devices;
    json_array_clear(devices);
    for (const char *const *arch = known_architectures; *arch; arch++)
        if (device_for_arch(*arch, &device, &none) && spec_variant(spec, &device, &none))
            json_array_append_new(devices, device_to_json(&device));
    return devices;
}

bool preflight_for_fleet(const Package *package, const json_t *shapes, const json_t *devices,
                         Error *error) {
    json_auto_t *typical =
        package->spec->traits->runs_kernels ? typical_devices(package->spec, devices) : NULL;
    Error last = {0};
    for (size_t i = 0; i < json_array_size(typical); i++) {
        Device device = device_from_json(json_array_get(typical, i));
        if (!spec_variant(package->spec, &device, &last))
            error_set(&last, ERROR_INPUT, "--device: %s", last.message);
        else if (preflight(package, shapes, &device, &last) &&
                 preflight_inputs(package, shapes, &device, &last))
            return true;
    }
    return !last.kind || fail(error, last.kind, "%s", last.message);
}
