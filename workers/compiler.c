#include "workers/compiler.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "core/files.h"
#include "workers/backend.h"

// A compiler driver's own children would not hear that the supervisor died.
static void kill_own_group(int signal_number) {
    (void)signal_number;
    kill(0, SIGKILL);
}

bool compiler_main(const char *job_folder, Error *error) {
    signal(SIGTERM, kill_own_group);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10); // the runner comes first
    setenv("TMPDIR", job_folder, 1); // so that a compiler that is killed leaves nothing behind
    AUTO_FREE char *recipe_path = path_join(job_folder, "recipe.json");
    AUTO_FREE char *binary = path_join(job_folder, "binary");
    json_auto_t *recipe = json_load_file(recipe_path, 0, NULL);
    int language = names_find(language_names, json_text_at(recipe, "language"));
    if (language < 0)
        return fail(error, ERROR_ENVIRONMENT, "could not read \"%s\"", recipe_path);
    return backend_for((Language)language)->compile(recipe, binary, error);
}
