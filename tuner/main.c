#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/stop_guard.h"
#include "core/base/version.h"
#include "search/strategies.h"
#include "tuner/capture/triton_table.h"
#include "tuner/help/help.h"
#include "tuner/service/library_child.h"
#include "web/routes/openapi.h"
#include "workers/agent/worker.h"
#include "workers/compile/compiler.h"
#include "workers/runner/runner_main.h"
#include "workers/supervisor/probe.h"
#include "workers/toolchains/python/preloaded.h"

static void write_api_description(Text *text) {
    json_auto_t *document = openapi_document(strategy_names);
    text_add_json(text, document, 4);
    text_add(text, "\n");
}

static bool print_home(Error *error) {
    AUTO_FREE char *home = home_path("");
    AUTO_TEXT Text text = {0};
    text_printf(&text, "%s\n", home);
    return home_make(error) && print_text(&text, error);
}

static bool print_triton_settings(const char *table, const char *misses, Error *error) {
    json_auto_t *settings = triton_table_settings(table, misses, error);
    AUTO_TEXT Text text = {0};
    if (settings)
        text_add_json(&text, settings, 0);
    return settings && print_text(&text, error);
}

// What tiletune, its build, its completion scripts and its Python package start. These are not an
// interface.
static bool run_internal(int count, char *const *words, Error *error) {
    if (count == 1 && string_equal(words[0], "runner"))
        return runner_main(error);
    if (count == 2 && string_equal(words[0], "compile"))
        return compiler_main(words[1], error);
    if (count == 2 && string_equal(words[0], "python-compiler"))
        return python_compiler_main(words[1], error);
    if (count == 3 && string_equal(words[0], "python-preloaded"))
        return preloaded_main(words[1], words[2], run_internal, error);
    if (count == 2 && string_equal(words[0], "worker"))
        return worker_main(words[1], error);
    if (count == 2 && string_equal(words[0], "binaries"))
        return library_child_main(words[1], error);
    if (count == 2 && string_equal(words[0], "confined-binaries"))
        return confined_library_child_main(words[1], error);
    if (count == 3 && string_equal(words[0], "probe"))
        return probe_main(words[1], words[2], error);
    if (count == 1 && string_equal(words[0], "home"))
        return print_home(error);
    if ((count == 2 || count == 3) && string_equal(words[0], "triton-table"))
        return print_triton_settings(words[1], words[2], error);
    if (count == 2 && string_equal(words[0], "triton-misses"))
        return triton_misses_write(words[1], error);
    AUTO_TEXT Text text = {0};
    if (count == 1 && string_equal(words[0], "manual"))
        write_manual_page(&text);
    else if (count == 1 && string_equal(words[0], "openapi"))
        write_api_description(&text);
    else if (count > 0 && string_equal(words[0], "complete"))
        write_completions(words + 1, &text);
    else
        return fail(error, ERROR_INPUT, "\"internal\" is for tiletune's own use");
    return print_text(&text, error);
}

static bool run_command(const char *name, char *const *words, Error *error) {
    const Subcommand *command = command_find(name, error);
    if (!command)
        return false;
    Arguments arguments;
    bool done = arguments_parse(command, words, &arguments, error);
    if (done && arguments.wants_help) {
        AUTO_TEXT Text help = {0};
        write_command_help(command, &help);
        done = print_text(&help, error);
    } else if (done) {
        if (!command->takes_command) // the user's program may need long to stop
            stop_guard_start();
        done = command->run(&arguments, error);
    }
    arguments_free(&arguments);
    return done;
}

static bool run(int count, char *const *words, Error *error) {
    AUTO_TEXT Text text = {0};
    if (count == 0) {
        write_overview(&text);
        return fail(error, ERROR_INPUT, "a command is missing\n\n%s", text_string(&text));
    }
    if (string_equal(words[0], "internal"))
        return run_internal(count - 1, words + 1, error);
    if (string_equal(words[0], "--version"))
        text_add(&text, "tiletune " TILETUNE_VERSION "\n");
    else if (names_find(NAMES("--help", "-h", "help"), words[0]) < 0)
        return run_command(words[0], words + 1, error);
    else if (count > 1)
        return run_command(words[1], (char *[]){"--help", NULL}, error);
    else
        write_overview(&text);
    return print_text(&text, error);
}

static void anchor_folders(const char *variable, const char *current) {
    AUTO_FREE char *folders = getenv(variable) ? string_copy(getenv(variable)) : NULL;
    AUTO_TEXT Text anchored = {0};
    for (char *rest = folders; rest;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *whole = *folder ? path_join(current, folder) : string_copy("");
        text_printf(&anchored, "%s%s", whole, rest ? ":" : "");
    }
    if (folders)
        setenv(variable, text_string(&anchored), 1);
}

// Children run in other folders, so paths in the environment must not depend on this one.
static void anchor_paths(void) {
    AUTO_FREE char *home = home_path("");
    AUTO_FREE char *current = getcwd(NULL, 0);
    setenv("TILETUNE_HOME", home, 1);
    for (const char *const *name = NAMES("CC", "TILETUNE_NVRTC", "TILETUNE_NVCC", "TILETUNE_PYTHON",
                                         "CUDA_HOME", "CUDA_PATH");
         current && *name; name++) {
        const char *value = getenv(*name);
        if (value && value[strcspn(value, " /")] == '/') { // a bare name is looked up instead
            AUTO_FREE char *anchored = path_join(current, value);
            setenv(*name, anchored, 1);
        }
    }
    for (const char *const *name =
             NAMES("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "PYTHONPATH");
         current && *name; name++)
        anchor_folders(*name, current);
}

// Undoes what a careless parent can pass on.
static void settle_process(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0) // or a file that is opened later would take its place
            open("/dev/null", O_RDWR);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, "tiletune"); // a child that was run as /proc/self/exe would be "exe"
}

int main(int argc, char **argv) {
    settle_process();
    anchor_paths();
    Error error = {.kind = ERROR_ENVIRONMENT, .message = "could not start libsodium"};
    if (sodium_init() >= 0 && run(argc - 1, argv + 1, &error))
        return 0;
    if (*error.message)
        fprintf(stderr, "tiletune: %s\n", error.message);
    return (int)error.kind;
}
