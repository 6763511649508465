#include "workers/toolchains/python/preloaded.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "workers/toolchains/python/interpreter.h"
#include "workers/toolchains/python/template.h"

static const double IMPORTING_SECONDS = 120;

static struct {
    Template template;
    const char *libraries;
    bool is_wanted; // by the current project
    double deadline;
} preloaded;

// Under Triton's interpreter a kernel's module must be the one to import Triton, so on the host
// that is left to it. NumPy alone is quick.
static const char *libraries_for(const Spec *spec) {
    if (!spec->arrays || !string_equal(spec->arrays, "torch"))
        return NULL;
    return spec->traits->on_host ? "torch" : "torch,triton";
}

static void preloaded_close(void) {
    template_close(&preloaded.template);
    process_spare(0);
}

static bool is_running(const char *libraries) {
    const Template *template = &preloaded.template;
    return template->process > 0 && !process_has_exited(template->process) &&
           string_equal(preloaded.libraries, libraries);
}

void preloaded_request(const Project *project, const char *pool_folder) {
    const char *libraries = libraries_for(project->spec);
    preloaded.is_wanted = libraries;
    if (!libraries || is_running(libraries))
        return;
    preloaded_close();
    if (!preloaded.libraries)
        atexit(preloaded_close);
    preloaded.template = (Template){0};
    preloaded.libraries = libraries;
    preloaded.deadline = clock_now() + IMPORTING_SECONDS;
    AUTO_CLOSE int control = template_invite(&preloaded.template);
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    Error ignored; // a child that starts anew meets the same fault, and reports it
    // It gets the socket twice, which keeps both numbers free for what its copies are passed.
    Command command = {NAMES(THIS_PROGRAM, "internal", "python-preloaded", pool_folder, libraries),
                       .folder = "/", .output = nowhere, .passed = {control, control}};
    pid_t process = control < 0 || nowhere < 0 ? -1 : process_start(&command, &ignored);
    if (process < 0) {
        preloaded_close();
        return;
    }
    preloaded.template.process = process;
    process_spare(process);
}

bool preloaded_is_awaited(void) {
    if (!preloaded.is_wanted)
        return false;
    bool is_awaited = template_is_awaited(&preloaded.template);
    if (is_awaited ? clock_now() < preloaded.deadline : preloaded.template.state == TEMPLATE_READY)
        return is_awaited;
    preloaded_close();
    return false;
}

pid_t preloaded_start(const Command *command, Error *error) {
    AUTO_TEXT Text request = {0};
    text_append(&request, command->folder, strlen(command->folder) + 1);
    for (const char *const *word = command->arguments + 2; *word; word++)
        text_append(&request, *word, strlen(*word) + 1);
    int descriptors[] = {command->output, command->passed[0], command->passed[1]};
    pid_t copy = preloaded.is_wanted ? template_copy(&preloaded.template, &request, descriptors,
                                                     command->passed[1] ? 3 : 2)
                                     : -1;
    process_spare(preloaded.template.process);
    return copy > 0 ? copy : process_start(command, error);
}

static InternalCommand *run_internal;

// Python calls this in each copy, and exits with the answer.
static int become(int count, char *const *words, ScriptRunner *run_script) {
    python_use_running(run_script);
    Error error = {0};
    if (run_internal(count, words, &error))
        return 0;
    fprintf(stderr, "tiletune: %s\n", error.message);
    return (int)error.kind;
}

bool preloaded_main(const char *pool_folder, const char *libraries, InternalCommand *run,
                    Error *error) {
    run_internal = run;
    json_auto_t *settings =
        json_pack("{sI ss}", "become", (json_int_t)(intptr_t)become, "libraries", libraries);
    AUTO_FREE char *argument = json_to_line(settings);
    return python_run_within(pool_folder, "tiletune_preloaded.py", argument, error);
}
