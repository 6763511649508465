// What a spec is written in, and what builds each of its programs.
#include "core/formats/spec/reader.h"
#include "core/spec/build_command.h"

static bool refuse_keys(Node object, const char *const *keys, const char *why) {
    for (; *keys; keys++)
        if (json_object_get(object.json, *keys))
            return node_fail(node_member(object, *keys), "%s", why);
    return true;
}

static bool read_python_device(Spec *spec, Node root) {
    enum { NUMPY, TORCH };
    static const char *const libraries[] = {[NUMPY] = "numpy", [TORCH] = "torch", NULL};
    const char *devices[MOST_BACKENDS + 1] = {0};
    const BackendTraits *backends[MOST_BACKENDS] = {0};
    int count = 0, chosen;
    FOR_EACH_BACKEND (traits)
        if (traits->python_device) {
            backends[count] = traits;
            devices[count++] = traits->python_device;
        }
    if (!node_choice(node_member(root, "device"), "device", devices, &chosen))
        return false;
    spec->traits = backends[chosen];
    Node arrays = node_member(root, "arrays");
    int library = spec->traits->on_host ? NUMPY : TORCH;
    if (arrays.json && !node_choice(arrays, "array library", libraries, &library))
        return false;
    spec->arrays = libraries[library];
    return library == TORCH || spec->traits->on_host ||
           node_fail(arrays, "NumPy's arrays cannot be on a %s", spec->traits->device_noun);
}

// A spec's language is Python, or the name of a back end that runs kernels.
bool read_language(Spec *spec, Node root) {
    const char *languages[MOST_BACKENDS + 2] = {0};
    int count = 0, chosen;
    FOR_EACH_BACKEND (traits)
        if (traits->runs_kernels)
            languages[count++] = traits->name;
    languages[count] = "python";
    if (!node_choice(node_member(root, "language"), "language", languages, &chosen))
        return false;
    if (chosen == count)
        return read_python_device(spec, root) &&
               refuse_keys(root, NAMES("defines", "tensor_maps"), "is not for Python kernels");
    spec->traits = backend_traits_named(languages[chosen]);
    return refuse_keys(root, NAMES("device", "arrays"), "is only for Python kernels");
}

static bool read_command(const Spec *spec, Node build, Program *program) {
    if (!node_strings(build, &program->command))
        return false;
    json_auto_t *values = json_object();
    for (const char *const *name = build_command_placeholders; *name; name++)
        json_object_set_new(values, *name, json_string(""));
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (program == &spec->programs[PROGRAM_KERNEL])
            json_object_set_new(values, spec->parameters[i].name, json_string(""));
    bool writes_output = false;
    for (size_t i = 0; program->command[i]; i++) {
        json_auto_t *words = json_array();
        if (!build_command_expand(program->command[i], values, words, build.document->error))
            return node_fail_within(node_item(build, i));
        writes_output |= strstr(program->command[i], "{output}") != NULL;
    }
    return writes_output ||
           node_fail(build, "the command must write the shared library to {output}");
}

bool read_toolchain(Spec *spec, Node node, Program *program) {
    Node build = node_member(node, "build");
    if (spec->arrays) {
        program->toolchain = TOOLCHAIN_PYTHON;
        return refuse_keys(node, NAMES("build", "flags"), "is not for Python kernels");
    }
    if (!build.json)
        return true;
    if (json_is_array(build.json)) {
        program->toolchain = TOOLCHAIN_COMMAND;
        return read_command(spec, build, program);
    }
    int named = json_is_string(build.json)
                    ? names_find(toolchain_names, json_string_value(build.json))
                    : -1;
    if (named != TOOLCHAIN_NVCC && named != TOOLCHAIN_CUBIN)
        return node_fail(build,
                         "expected \"nvcc\", \"nvcc-cubin\", or a command as a list of words");
    program->toolchain = (Toolchain)named;
    return spec->traits->host_code_needs_nvcc || node_fail(build, "nvcc builds only CUDA kernels");
}
