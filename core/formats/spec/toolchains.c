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
    static const char *const libraries[] = {"numpy", "torch", NULL};
    Node arrays = node_member(root, "arrays");
    int on_gpu, library;
    if (!node_choice(node_member(root, "device"), "device", NAMES("cpu", "cuda"), &on_gpu))
        return false;
    library = on_gpu;
    if (arrays.json && !node_choice(arrays, "array library", libraries, &library))
        return false;
    spec->language = on_gpu ? LANGUAGE_CUDA : LANGUAGE_C;
    spec->arrays = libraries[library];
    return library || !on_gpu || node_fail(arrays, "NumPy's arrays cannot be on a GPU");
}

bool read_language(Spec *spec, Node root) {
    int language;
    if (!node_choice(node_member(root, "language"), "language", NAMES("c", "cuda", "python"),
                     &language))
        return false;
    if (language > LANGUAGE_CUDA)
        return read_python_device(spec, root) &&
               refuse_keys(root, NAMES("defines", "tensor_maps"), "is not for Python kernels");
    spec->language = (Language)language;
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
    program->toolchain = TOOLCHAIN_NVCC;
    if (!json_is_string(build.json) || !string_equal(json_string_value(build.json), "nvcc"))
        return node_fail(build, "expected \"nvcc\", or a command as a list of words");
    return spec->language == LANGUAGE_CUDA || node_fail(build, "nvcc builds only CUDA kernels");
}
