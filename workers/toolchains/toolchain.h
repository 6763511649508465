// The hooks of a toolchain, which is what turns a program into something to run: the back end's own
// compiler, nvcc, a spec's build command, or Python. registry.c has a row for each.
#pragma once

#include <sys/types.h>

#include "core/base/process.h"
#include "core/plan/recipe.h"
#include "workers/backends/backend.h"

// What a compiler left when it was done. The pool frees it.
typedef struct {
    int status; // as from waitpid
    Text log, binary;
    json_t *dependencies;
    // Only if the compiler found fault with the source itself: a record that holds for as long as
    // it would do so again.
    json_t *refusal_record;
    char *not_compiled_ahead; // why the runner will have to compile it, or NULL
} CompilerOutput;

// How a pool runs its compilers. No hook blocks, and `children` is what `open` returned.
typedef struct {
    // Borrows the two folders: the pool's, and that of the sources.
    void *(*open)(const char *folder, const char *sources, Error *error);
    void (*close)(void *children);
    // Optional. False while it is better to start no more builds.
    bool (*has_room)(void *children);
    // Hands an encoded Compilation to a child. Returns the child's id, or -1.
    pid_t (*start)(void *children, Digest key, json_t *compilation, Error *error);
    // Whether that child has finished its build. If so, it fills the zeroed `output`.
    bool (*collect)(void *children, pid_t child, CompilerOutput *output);
    // Optional. Removes the files of a build that has been collected and judged.
    void (*clean_up)(void *children, pid_t child);
    void (*kill)(void *children, pid_t child);
    // Appends the id of each child, busy or idle.
    void (*list)(const void *children, pid_t **ids, size_t *count);
} CompilerProcesses;

// For a toolchain whose children are slow to start: a process of the worker's that does the slow
// part once for all of them.
typedef struct {
    void (*request)(const Project *project, const char *pool_folder);
    bool (*is_awaited)(void);
    pid_t (*start)(const Command *command, Error *error); // in place of process_start
} Preloading;

typedef bool RunnerBody(void *context, Error *error);

typedef struct {
    // In the supervisor.

    // A pool uses those of its kernel's toolchain for all of the spec's programs.
    const CompilerProcesses *processes;
    const Preloading *preloading; // optional
    // Optional. Whether the compiler is a driver like gcc, which hides that its child was killed.
    bool (*has_driver)(const BackendTraits *traits);
    // Only for a toolchain whose kernels load more code as they run, so that the runner reports
    // their dependencies and the compiler cannot. Completes such a report.
    void (*complete_runner_record)(json_t *record);

    // In a compiler, if `processes` starts one for each build. As Backend's `compile`.
    bool (*compile)(const Compilation *compilation, const char *binary, Error *error);

    // In a runner.

    const Loader *(*loader)(const Backend *backend);
    // Optional. Starts what the loader needs, such as an interpreter, and calls `body` within it.
    bool (*serve)(const Project *project, const char *pool_folder, RunnerBody *body, void *context,
                  Error *error);
} ToolchainHooks;

// A toolchain that has no row is a bug, and aborts.
const ToolchainHooks *toolchain_hooks(Toolchain toolchain);
// The name and version of a tool on this machine. The caller frees it.
char *tool_describe(Tool tool, Error *error);

static inline const ToolchainHooks *kernel_toolchain(const Spec *spec) {
    return toolchain_hooks(spec->programs[PROGRAM_KERNEL].toolchain);
}
