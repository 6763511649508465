#include "workers/compile/compiler.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "workers/common/build_record.h"
#include "workers/sandbox/confinement.h"
#include "workers/toolchains/python/interpreter.h"
#include "workers/toolchains/toolchain.h"

// A compiler driver's own children would not hear that the supervisor died.
static void kill_own_group(int signal_number) {
    (void)signal_number;
    kill(0, SIGKILL);
}

// Slurm sends SIGTERM to every process of a job. A compiler that died of it would fail a valid
// configuration, so it is ignored, here and in the children, and orphans get another signal.
static void serve_supervisor(void) {
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10); // the runner comes first
    signal(SIGUSR1, kill_own_group);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    signal(SIGTERM, SIG_IGN);
    process_adopt_orphans(); // so that their memory counts as this compiler's
}

static bool compile_and_record(const Compilation *compilation, const char *binary, Error *error) {
    AUTO_FREE char *folder = path_folder(binary);
    build_record_begin(folder);
    return toolchain_hooks(compilation->toolchain)->compile(compilation, binary, error);
}

// The pool is not confined, so it must not open a name that submitted code could have replaced.
static bool compile_confined(const Compilation *compilation, const char *binary, Error *error) {
    AUTO_CLOSE int output = open(binary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (output < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", binary);
    AUTO_FREE char *job_folder = path_folder(binary);
    AUTO_FREE char *scratch = path_folder(job_folder);
    AUTO_FREE char *own = path_join(job_folder, "own");
    AUTO_FREE char *made = path_join(own, "binary");
    AUTO_TEXT Text content = {0};
    if (!confinement_enter((ConfinedFolders){scratch, own, .runs_kernels = false}, error) ||
        !compile_and_record(compilation, made, error) ||
        !file_read(made, "the compiler's output", &content, error))
        return false;
    return write_all(output, text_string(&content), content.length) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", binary);
}

bool compiler_main(const char *job_folder, Error *error) {
    if (string_equal(job_folder, CONFINEMENT_PROOF))
        return confinement_prove(error);
    serve_supervisor();
    setenv("TMPDIR", job_folder, 1); // so that a compiler that is killed leaves nothing behind
    AUTO_FREE char *recipe_path = path_join(job_folder, "recipe.json");
    AUTO_FREE char *binary = path_join(job_folder, "binary");
    json_auto_t *recipe = json_load_file(recipe_path, 0, NULL);
    Compilation compilation;
    if (!compilation_decode(recipe, &compilation, error))
        return fail_within(error, "could not read \"%s\"", recipe_path);
    AUTO_FREE char *record_path = path_join(job_folder, "dependencies");
    AUTO_CLOSE int output = open(record_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool compiled = (confinement_is_named() ? compile_confined : compile_and_record)(&compilation,
                                                                                     binary, error);
    AUTO_FREE char *pool_folder = path_join(job_folder, "..");
    json_auto_t *record = build_record_end(&compilation, pool_folder);
    AUTO_FREE char *line = json_to_dense_line(record);
    return write_all(output, line, strlen(line))
               ? compiled
               : fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", record_path);
}

// They share one folder, so that what one has compiled serves the others.
bool python_compiler_main(const char *pool_folder, Error *error) {
    serve_supervisor();
    AUTO_FREE char *own = path_join(pool_folder, "compilers");
    return (confinement_is_named()
                ? confinement_enter((ConfinedFolders){pool_folder, own, .runs_kernels = false},
                                    error)
                : folder_make(own, error)) &&
           python_become_compiler(pool_folder, own, error);
}
