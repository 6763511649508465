#include "core/spec/toolchain.h"

#include <string.h>

#include "core/base/error.h"

// TOOL_COUNT for none.
static Tool tool_of(const Spec *spec, ProgramKind kind) {
    Toolchain toolchain = spec->programs[kind].toolchain;
    if (toolchain == TOOLCHAIN_PYTHON)
        return TOOL_PYTHON;
    return toolchain != TOOLCHAIN_NATIVE && spec->traits->host_code_needs_nvcc ? TOOL_NVCC
                                                                               : TOOL_COUNT;
}

unsigned spec_tools(const Spec *spec) {
    unsigned tools = 0;
    for (int kind = 0; kind < PROGRAM_COUNT; kind++)
        tools |= 1U << tool_of(spec, (ProgramKind)kind);
    return tools & ~(1U << TOOL_COUNT);
}

const char *program_compiler(const Spec *spec, ProgramKind kind, const Device *device) {
    Tool tool = tool_of(spec, kind);
    return tool != TOOL_COUNT && *device->tools[tool] ? device->tools[tool] : device->compiler;
}

Device device_fitted(const Device *device, const Spec *spec) {
    Device fitted = *device;
    string_copy_into(fitted.compiler, sizeof fitted.compiler,
                     program_compiler(spec, PROGRAM_KERNEL, device));
    return fitted;
}

bool device_has_tools(const Device *device, const Spec *spec, Error *error) {
    const char *python = device->tools[TOOL_PYTHON];
    if (spec->arrays && !strstr(python, spec->arrays))
        return fail(error, ERROR_ENVIRONMENT,
                    "kernel \"%s\" needs Python with %s, and this machine has %s; install it, or "
                    "set TILETUNE_PYTHON to an interpreter that has it",
                    spec->name, spec->arrays, *python ? python : "none");
    for (int kind = 0; kind < PROGRAM_COUNT; kind++)
        if (tool_of(spec, (ProgramKind)kind) == TOOL_NVCC &&
            spec->programs[kind].toolchain != TOOLCHAIN_COMMAND && !*device->tools[TOOL_NVCC])
            return fail(error, ERROR_ENVIRONMENT, "kernel \"%s\" needs nvcc", spec->name);
    return true;
}

bool kernel_takes_all_parameters(const Spec *spec) {
    Toolchain toolchain = spec->programs[PROGRAM_KERNEL].toolchain;
    return toolchain == TOOLCHAIN_COMMAND || toolchain == TOOLCHAIN_PYTHON;
}
