#include "runtime/api.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "export/c/setup_outputs.h"
#include "export/table/manifest.h"
#include "runtime/inference.h"
#include "workers/toolchains/host/library.h"
#include "workers/toolchains/python/interpreter.h"

static _Thread_local Error last_error;

// A kernel is registered with PyTorch for good, so none is ever closed.
static Kernel **kernels;
static json_t *descriptions;
static size_t kernel_count;

static json_t *open_kernel(Selection *selection, Error *error) {
    json_auto_t *manifest = manifest_for_release(selection);
    Digest digest = hash_json(manifest);
    if (!descriptions)
        descriptions = json_object();
    if (json_object_get(descriptions, digest.hex))
        return json_incref(json_object_get(descriptions, digest.hex));
    Kernel *kernel = kernel_open(selection, error);
    if (!kernel)
        return NULL;
    *APPEND(kernels, kernel_count) = kernel;
    json_t *description = kernel_describe(kernel, error);
    if (!description)
        return NULL;
    json_object_update_new(description, json_pack("{sI ss}", "kernel", (json_int_t)kernel_count - 1,
                                                  "digest", digest.hex));
    json_object_set(descriptions, digest.hex, description);
    return description;
}

static json_t *open_file(const char *path, Error *error) {
    ExportedFile file;
    json_auto_t *opened = json_array();
    bool done = exported_file_load(path, &file, error);
    for (size_t i = 0; done && i < file.count; i++)
        done =
            file.tables[i].selection.package
                ? json_array_append_new(opened, open_kernel(&file.tables[i].selection, error)) == 0
                : fail(error, ERROR_INPUT,
                       "\"%s\" holds a table without its kernel; write one with `tiletune "
                       "export --format operators`",
                       path);
    exported_file_free(&file);
    return done ? json_incref(opened) : NULL;
}

static json_t *describe_device(Kernel *kernel, const json_t *request, Error *error) {
    Device device = {0};
    int ordinal = (int)json_integer_at(request, "ordinal");
    return kernel_launcher(kernel)->describe(ordinal, &device, error)
               ? device_model_to_json(&device)
               : NULL;
}

static json_t *infer(Kernel *kernel, const json_t *request, Error *error) {
    return infer_shape(kernel, request, error);
}

static CallTarget read_target(const json_t *request) {
    const char *skipped = json_text_at(request, "skip");
    return (CallTarget){(ptrdiff_t)json_integer_at(request, "row"),
                        json_object_get(request, "shape"),
                        (int)json_integer_at(request, "ordinal"),
                        device_from_json(json_object_get(request, "device")),
                        json_object_get(request, "tensors"),
                        {string_equal(skipped, phase_keys[PHASE_SETUP]),
                         string_equal(skipped, phase_keys[PHASE_RUN])}};
}

// Why the row cannot serve the shape, which may be "", or null if it can.
static json_t *find_objection(Kernel *kernel, const json_t *request, Error *error) {
    CallTarget target = read_target(request);
    return call_find_line(kernel, &target, error) ? json_null() : json_printable(error->message);
}

static json_t *describe_placements(const Call *call) {
    json_t *placements = json_array();
    for (const Placement *one = call->placements; one < call->placements + call->passed_count;
         one++)
        json_array_append_new(placements,
                              json_pack("[IIII]", (json_int_t)one->buffer, (json_int_t)one->offset,
                                        (json_int_t)one->span, (json_int_t)one->alignment));
    return placements;
}

static json_t *find_types(Kernel *kernel, const json_t *request, Error *error) {
    CallTarget target = read_target(request);
    const Line *line = call_find_line(kernel, &target, error);
    return line ? call_tuned_types(kernel, line, &target, error) : NULL;
}

// The caller's tensors that set-up prepares from.
static json_t *list_prepared_inputs(const Plan *plan) {
    json_t *names = json_array();
    for (size_t i = 0; plan->prepares && i < plan->spec->tensor_count; i++)
        if (plan->spec->tensors[i].role == ROLE_INPUT && plan->tensors[i].taken_by_setup)
            json_array_append_new(names, json_string(plan->spec->tensor_names[i]));
    return names;
}

// What the package needs to make a Python kernel's calls by itself.
static json_t *describe_python_call(const Call *call, const Line *line) {
    const Spec *spec = call->plan.spec;
    json_t *offsets = json_object(), *tables = json_object(), *prepared = json_array();
    for (size_t i = 0; i < call->scratch_count; i++)
        json_object_set_new(offsets, spec->tensor_names[call->scratch[i]],
                            json_integer((json_int_t)call->scratch_offsets[i]));
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (!tensor_is_from_setup(tensor) || !plan_export_takes(&call->plan, i))
            continue;
        const json_t *stored = row_setup_output(line->row, tensor);
        if (call->plan.prepares && call->plan.tensors[i].taken_by_setup)
            json_array_append_new(prepared, json_string(tensor->name));
        else if (!call->plan.prepares)
            json_object_set_new(tables, tensor->name,
                                json_pack("O?", json_object_get(stored, "values")));
    }
    return json_pack("{so so so so}", "plan", plan_to_json(&call->plan), "offsets", offsets,
                     "tables", tables, "prepared", prepared);
}

static json_t *describe_host_call(const Call *call) {
    json_t *phases = json_array();
    bool has_state = false;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        if (!call->bound[phase])
            continue;
        json_array_append_new(phases, json_integer(phase));
        has_state |= host_library_has_state(call->bound[phase]);
    }
    return json_pack("{so sb}", "phases", phases, "has_state", has_state);
}

static json_t *prepare(Kernel *kernel, const json_t *request, Error *error) {
    CallTarget target = read_target(request);
    const Line *line = call_find_line(kernel, &target, error);
    Call *call =
        line ? call_prepare(kernel, line, &target, json_object_get(request, "names"), error) : NULL;
    if (!call)
        return NULL;
    const Spec *spec = kernel->spec;
    json_t *prepared =
        json_pack("{sI sI so sO so sb}", "call", (json_int_t)(uintptr_t)call, "workspace",
                  (json_int_t)call_workspace_bytes(call), "placements", describe_placements(call),
                  "config", line->config, "prepared_from", list_prepared_inputs(&call->plan),
                  "needs_zeros", call->plan.prepares && spec_has_role(spec, ROLE_SETUP_OUTPUT));
    if (spec->arrays)
        json_object_set_new(prepared, "python", describe_python_call(call, line));
    else if (!spec_is_native(spec))
        json_object_set_new(prepared, "host", describe_host_call(call));
    return prepared;
}

// Writes a Python kernel's sources, and the modules through which the tuner calls them.
static json_t *unpack(Kernel *kernel, const json_t *request, Error *error) {
    const Package *package = kernel->selection.package;
    const char *folder = json_text_at(request, "folder");
    AUTO_FREE char *root = path_join(folder, "sources");
    AUTO_FREE char *sources = package_unpacked_folder(package, root);
    Device device = device_from_json(json_object_get(request, "device"));
    const Variant *variant = spec_variant(kernel->spec, &device, error);
    if (!variant || !package_unpack(package, sources, error) ||
        !python_write_support(folder, error))
        return NULL;
    json_t *include_dirs = json_array();
    for (const char **next = kernel->spec->include_dirs; next && *next; next++) {
        AUTO_FREE char *path = package_path(package, *next);
        json_array_append_new(include_dirs, json_string(path));
    }
    AUTO_FREE char *source = package_path(package, variant->source);
    return json_pack("{ss ss so}", "sources", sources, "source", source, "include_dirs",
                     include_dirs);
}

static json_t *answer(const char *question, const json_t *request, Error *error) {
    static const struct {
        const char *name;
        json_t *(*answer)(Kernel *, const json_t *, Error *);
    } questions[] = {{"device", describe_device},   {"infer", infer},
                     {"objection", find_objection}, {"types", find_types},
                     {"prepare", prepare},          {"unpack", unpack}};
    if (string_equal(question, "open"))
        return open_file(json_text_at(request, "path"), error);
    size_t kernel = (size_t)json_integer_at(request, "kernel");
    for (size_t i = 0; kernel < kernel_count && i < COUNT_OF(questions); i++)
        if (string_equal(question, questions[i].name))
            return questions[i].answer(kernels[kernel], request, error);
    error_set(error, ERROR_ENVIRONMENT, "the package and its library are of different versions");
    return NULL;
}

const char *tiletune_ask(const char *question, const char *request) {
    static char *text;
    json_error_t fault;
    json_auto_t *parsed = json_loads(request, 0, &fault);
    if (!parsed)
        error_set(&last_error, ERROR_INPUT, "a value is out of range: %s", fault.text);
    json_auto_t *answered = parsed ? answer(question, parsed, &last_error) : NULL;
    free(text);
    text = answered ? json_to_line(answered) : NULL;
    return text;
}

LaunchOutcome tiletune_launch(const Call *call, void *const *words) {
    return call_launch(call, words[0], words[1], words + 2, &last_error);
}

size_t tiletune_host_workspace(const Call *call, Phase phase) {
    return host_library_loader.workspace_bytes(call->bound[phase]);
}

bool tiletune_host_run(const Call *call, Phase phase, void *workspace, void *stream) {
    return host_library_loader.prepare(call->bound[phase], workspace, stream, &last_error) &&
           host_library_loader.enqueue(call->bound[phase], &last_error);
}

void tiletune_host_release(const Call *call, Phase phase) {
    host_library_loader.release(call->bound[phase]);
}

void tiletune_release(Call *call) {
    call_free(call);
}

const Error *tiletune_error(void) {
    return &last_error;
}
