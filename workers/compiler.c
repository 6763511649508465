#include "workers/compiler.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/files.h"
#include "workers/backend.h"
#include "workers/confinement.h"

// A compiler driver's own children would not hear that the supervisor died.
static void kill_own_group(int signal_number) {
    (void)signal_number;
    kill(0, SIGKILL);
}

// Slurm sends SIGTERM to every process of a job. A compiler that died of it would fail a sound
// configuration, so it is ignored, here and in the children, and orphans get another signal.
static void end_only_with_supervisor(void) {
    signal(SIGUSR1, kill_own_group);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    signal(SIGTERM, SIG_IGN);
}

// The pool is not confined, so it must not open a name that submitted code could have replaced.
static bool compile_confined(const Backend *backend, const json_t *recipe, const char *binary,
                             Error *error) {
    AUTO_CLOSE int output = open(binary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (output < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", binary);
    AUTO_FREE char *job_folder = path_folder(binary);
    AUTO_FREE char *scratch = path_folder(job_folder);
    AUTO_FREE char *own = path_join(job_folder, "own");
    AUTO_FREE char *made = path_join(own, "binary");
    AUTO_TEXT Text content = {0};
    if (!confinement_enter((ConfinedFolders){scratch, own, .runs_kernels = false}, error) ||
        !backend->compile(recipe, made, error) ||
        !file_read(made, "the compiler's output", &content, error))
        return false;
    return write_all(output, text_string(&content), content.length) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", binary);
}

bool compiler_main(const char *job_folder, Error *error) {
    if (string_equal(job_folder, CONFINEMENT_PROOF))
        return confinement_prove(error);
    end_only_with_supervisor();
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10); // the runner comes first
    setenv("TMPDIR", job_folder, 1); // so that a compiler that is killed leaves nothing behind
    AUTO_FREE char *recipe_path = path_join(job_folder, "recipe.json");
    AUTO_FREE char *binary = path_join(job_folder, "binary");
    json_auto_t *recipe = json_load_file(recipe_path, 0, NULL);
    int language = names_find(language_names, json_text_at(recipe, "language"));
    if (language < 0)
        return fail(error, ERROR_ENVIRONMENT, "could not read \"%s\"", recipe_path);
    const Backend *backend = backend_for((Language)language);
    return confinement_is_named() ? compile_confined(backend, recipe, binary, error)
                                  : backend->compile(recipe, binary, error);
}
