#include "tuner/init/trial_compile.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/home.h"
#include "core/campaign/job.h"
#include "workers/toolchains/toolchain.h"

static json_t *make_compilation(const SourceOptions *options, TrialCompile trial,
                                const char *name) {
    json_t *flags = json_array(), *defines = json_object();
    for (const char *const *folder = options->include_dirs; *folder; folder++) {
        AUTO_FREE char *real = realpath(*folder, NULL);
        json_array_append_new(flags, json_sprintf("-I%s", real ? real : *folder));
    }
    json_object_update(defines, (json_t *)options->defines);
    json_object_update(defines, (json_t *)trial.defines);
    return json_pack("{ss ss ss ss s[] so so sO*}", "language", options->is_cuda ? "cuda" : "c",
                     "toolchain", toolchain_names[trial.toolchain], "arch", "sm_90a", "source",
                     name, "include_dirs", "flags", flags, "defines", defines, "names",
                     trial.names);
}

static void run_compiler(const char *folder, const char *sources, json_t *compilation,
                         Toolchain toolchain, TrialOutcome *outcome) {
    const CompilerProcesses *processes = toolchain_hooks(toolchain)->processes;
    Error failure;
    void *children = processes->open(folder, sources, &failure);
    pid_t child = processes->start(children, hash_json(compilation), compilation, &failure);
    CompilerOutput output = {0};
    bool has_ended = false;
    for (double deadline = clock_now() + default_job_settings.compile_timeout;
         child > 0 && !(has_ended = processes->collect(children, child, &output)) &&
         clock_now() < deadline;)
        clock_sleep(0.005);
    if (has_ended)
        processes->clean_up(children, child);
    processes->close(children);
    json_decref(output.dependencies);
    json_decref(output.refusal_record);
    *outcome = (TrialOutcome){has_ended && WIFEXITED(output.status) &&
                                  WEXITSTATUS(output.status) != ERROR_ENVIRONMENT,
                              has_ended && output.status == 0, output.log, output.binary};
}

TrialOutcome trial_compile(const SourceOptions *options, TrialCompile trial) {
    TrialOutcome outcome = {0};
    AUTO_FREE char *beside = path_folder(options->path);
    AUTO_FREE char *real = realpath(beside, NULL);
    Scratch scratch = {0};
    Error failure;
    if (real && scratch_open(&scratch, &failure)) {
        const char *name = options->is_cuda ? "tiletune_trial.cu" : "tiletune_trial.c";
        AUTO_FREE char *path = path_join(scratch.path, name);
        AUTO_FREE char *text =
            string_printf("#include \"%s/%s\"\n%s", real, basename(options->path), trial.ending);
        json_auto_t *compilation = make_compilation(options, trial, name);
        setenv("LC_ALL", "C", 1); // the messages are read
        if (file_write(path, text, strlen(text), &failure))
            run_compiler(scratch.path, scratch.path, compilation, trial.toolchain, &outcome);
    }
    scratch_close(&scratch);
    return outcome;
}
