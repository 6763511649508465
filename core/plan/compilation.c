#include "core/plan/compilation.h"

#include "core/base/json.h"

bool compilation_decode(json_t *json, Compilation *compilation, Error *error) {
    Compilation read = {json, .has_plan = json_object_get(json, "plan") != NULL};
    const char *backend, *toolchain = toolchain_names[TOOLCHAIN_NATIVE];
    json_t *calls = NULL;
    json_error_t fault;
    if (json_unpack_ex(json, &fault, 0, "{ss s?s ss ss so so so s?o s?o s?o s?o s?o}", "language",
                       &backend, "toolchain", &toolchain, "arch", &read.arch, "source",
                       &read.source, "include_dirs", &read.include_dirs, "flags", &read.flags,
                       "defines", &read.defines, "calls", &calls, "names", &read.cpp_names,
                       "unroll_factors", &read.unroll_factors, "command", &read.command, "withheld",
                       &read.withheld) != 0)
        return fail(error, ERROR_ENVIRONMENT, "the recipe is malformed: %s", fault.text);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        read.calls[phase] = json_object_get(calls, phase_keys[phase]);
    read.traits = backend_traits_find(backend, error);
    if (!read.traits || !read.traits->runs_kernels)
        return fail(error, ERROR_ENVIRONMENT, "no back end compiles \"%s\"", backend);
    int position = names_find(toolchain_names, toolchain);
    if (position < 0)
        return fail(error, ERROR_ENVIRONMENT, "there is no toolchain \"%s\"", toolchain);
    read.toolchain = (Toolchain)position;
    *compilation = read;
    return true;
}
