// The hooks of every toolchain, and how to find the tools that they need.
#include <stdio.h>
#include <stdlib.h>

#include "workers/toolchains/cubin/build.h"
#include "workers/toolchains/host/build.h"
#include "workers/toolchains/host/library.h"
#include "workers/toolchains/process_per_build.h"
#include "workers/toolchains/python/compiler_processes.h"
#include "workers/toolchains/python/functions.h"
#include "workers/toolchains/python/interpreter.h"
#include "workers/toolchains/python/preloaded.h"
#include "workers/toolchains/toolchain.h"

static bool native_has_driver(const BackendTraits *traits) {
    return !traits->compiler_is_library;
}

static bool native_compile(const Compilation *compilation, const char *binary, Error *error) {
    return backend_for(compilation->traits)->compile(compilation, binary, error);
}

static const Loader *native_loader(const Backend *backend) {
    return &backend->native;
}

static bool host_has_driver(const BackendTraits *traits) {
    (void)traits;
    return true;
}

static const Loader *host_loader(const Backend *backend) {
    (void)backend;
    return &host_library_loader;
}

static const Loader *interpreter_loader(const Backend *backend) {
    (void)backend;
    return &python_loader;
}

static const ToolchainHooks native = {.processes = &process_per_build,
                                      .has_driver = native_has_driver,
                                      .compile = native_compile,
                                      .loader = native_loader};
static const ToolchainHooks cubin = {.processes = &process_per_build,
                                     .has_driver = host_has_driver,
                                     .compile = nvcc_cubin_build,
                                     .loader = native_loader};
static const ToolchainHooks host_code = {.processes = &process_per_build,
                                         .has_driver = host_has_driver,
                                         .compile = host_library_build,
                                         .loader = host_loader};
static const Preloading python_preloading = {preloaded_request, preloaded_is_awaited,
                                             preloaded_start};
static const ToolchainHooks python = {.processes = &python_compiler_processes,
                                      .preloading = &python_preloading,
                                      .complete_runner_record = python_add_variables,
                                      .loader = interpreter_loader,
                                      .serve = python_serve};

static const ToolchainHooks *const toolchains[] = {[TOOLCHAIN_NATIVE] = &native,
                                                   [TOOLCHAIN_CUBIN] = &cubin,
                                                   [TOOLCHAIN_NVCC] = &host_code,
                                                   [TOOLCHAIN_COMMAND] = &host_code,
                                                   [TOOLCHAIN_PYTHON] = &python};

static char *(*const tools[])(Error *) = {
    [TOOL_NVCC] = nvcc_describe, [TOOL_PYTHON] = python_describe};
_Static_assert(COUNT_OF(tools) == TOOL_COUNT, "each tool needs a row");

const ToolchainHooks *toolchain_hooks(Toolchain toolchain) {
    if ((size_t)toolchain < COUNT_OF(toolchains) && toolchains[toolchain])
        return toolchains[toolchain];
    fprintf(stderr, "tiletune: bug: toolchain %d has no hooks\n", (int)toolchain);
    abort();
}

char *tool_describe(Tool tool, Error *error) {
    return tools[tool](error);
}
