// Running programs from tests, and reading what tiletune prints.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/clock.h"
#include "tests/support/harness.h"
#include "tests/support/held_cluster.h"
#include "tests/support/needs.h"

static const double PATIENCE_SECONDS = 600;

const char *tiletune_program(void) {
    return getenv("TILETUNE_PROGRAM") ? getenv("TILETUNE_PROGRAM")
                                      : keep(realpath("build/tiletune", NULL));
}

Run start_command(const char *const *arguments, const Account *account) {
    static int runs;
    runs++;
    hold_cluster();
    Run run = {.out_path = write_file(format("runs/%d.out", runs), ""),
               .err_path = write_file(format("runs/%d.err", runs), "")};
    AUTO_CLOSE int out = open(run.out_path, O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int err = open(run.err_path, O_WRONLY | O_CLOEXEC);
    // The shell only parts the two streams, and then becomes the program.
    json_t *words = keep_json(json_pack("[ssss]", "/bin/sh", "-c", "exec \"$@\" 2>&3 3>&-", "sh"));
    while (*arguments)
        json_array_append_new(words, json_string_nocheck(*arguments++));
    AUTO_FREE const char **all = json_names(words);
    Error error;
    run.process =
        process_start(&(Command){all, .output = out, .passed = {err}, .account = account}, &error);
    expect(run.process > 0, "%s", error.message);
    return run;
}

Run finish(Run run) {
    int status;
    bool ended = process_wait(run.process, PATIENCE_SECONDS, &status);
    run.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    run.out = read_file(run.out_path);
    run.err = read_file(run.err_path);
    expect(ended, "it never ended:\n%s", run.err);
    return run;
}

Run check_status(Run run, int status, const char *file, int line) {
    if (run.status != status)
        stop_test(file, line, "status %d, not %d:\n%s%s", run.status, status, run.out, run.err);
    return run;
}

void check_refusal(Run run, int status, const char *cause, const char *file, int line) {
    check_status(run, status, file, line);
    if (*run.out || !strstr(run.err, cause))
        stop_test(file, line, "expected only \"%s\", and got:\n%s%s", cause, run.out, run.err);
}

json_t *output_json(Run run) {
    json_t *json = json_loads(run.out, 0, NULL);
    expect(json, "this is not JSON:\n%s%s", run.out, run.err);
    return keep_json(json);
}

json_t *results_of(const char *campaign) {
    return output_json(succeed("results", "--format", "json", "--", campaign));
}

json_t *row_with(const json_t *rows, const char *settings) {
    json_t *wanted = parse(settings), *found = NULL, *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        json_auto_t *config = json_copy(json_object_get(row, "config"));
        json_object_update(config, wanted);
        if (json_equal(config, json_object_get(row, "config"))) {
            expect(!found, "two rows have %s", settings);
            found = row;
        }
    }
    expect(found, "no row has %s", settings);
    return found;
}

json_t *detail(const json_t *row, const char *key) {
    return json_object_get(json_object_get(row, "details"), key);
}

json_t *first_winner(Run run) {
    json_t *winner = json_array_get(json_object_get(output_json(run), "best"), 0);
    expect(winner, "there is no winner:\n%s%s", run.out, run.err);
    return winner;
}

json_t *wait_for_rows(const char *campaign, size_t count) {
    for (double until = clock_now() + PATIENCE_SECONDS / 2; clock_now() < until;) {
        Run run = tiletune("results", campaign, "--json");
        json_auto_t *rows = json_loads(run.out, 0, NULL);
        if (json_array_size(rows) >= count)
            return keep_json(json_incref(rows));
        // Each look reads every row, so it looks less often while many are missing.
        clock_sleep(0.1 + 0.002 * (double)(count - json_array_size(rows)));
    }
    stop_test(__FILE__, __LINE__, "campaign %s never had %zu rows", campaign, count);
}

void wait_for_text(const char *path, const char *text) {
    for (double until = clock_now() + PATIENCE_SECONDS / 3; !strstr(read_file(path), text);
         clock_sleep(0.05))
        expect(clock_now() < until, "\"%s\" never came in:\n%s", text, read_file(path));
}

static bool lists(const char *process, const char *file, const char *word) {
    AUTO_FREE char *path = string_printf("/proc/%s/%s", process, file);
    AUTO_TEXT Text words = {0};
    Error ignored;
    file_read(path, "", &words, &ignored);
    for (size_t at = 0; at < words.length; at += strlen(words.bytes + at) + 1)
        if (string_equal(words.bytes + at, word))
            return true;
    return false;
}

const pid_t *processes_with(const char *word) {
    json_auto_t *names = folder_list("/proc");
    pid_t *found = allocate(json_array_size(names) + 1, sizeof *found), *next = found;
    const char *home = format("TILETUNE_HOME=%s", getenv("TILETUNE_HOME"));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        pid_t process = (pid_t)strtol(name, NULL, 10);
        if (process > 0 && lists(name, "environ", home) && lists(name, "cmdline", word))
            *next++ = process;
    }
    keep((char *)found);
    return found;
}

void sabotage(const char *how) {
    set_variable("LD_PRELOAD", keep(path_beside_program("saboteur.so")));
    set_variable("SABOTAGE", how);
    set_variable("SABOTAGE_MARK", sandbox(format("mark-%s", how)));
}

void expect_clean_program(const char *source) {
    // Some warnings come only from the optimiser.
    static const char *const compilers[][4] = {{"cc", "-xc", "-std=c99", "-O2"},
                                               {"c++", "-xc++", "-std=c++11", "-O0"},
                                               {"c++", "-xc++", "-std=c++17", "-O3"},
                                               {"c++", "-xc++", "-std=c++20", "-O0"}};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        expect_status(run_program(compilers[i][0], compilers[i][1], compilers[i][2],
                                  compilers[i][3], "-Wall", "-Wextra", "-Wconversion", "-Wshadow",
                                  "-pedantic", "-Werror", source, "-o", sandbox("use")),
                      0);
        expect_status(run_program(sandbox("use")), 0);
    }
}

const char *preview_cells(const json_t *preview) {
    AUTO_TEXT Text cells = base64_decode(json_object_get(preview, "cells"));
    size_t columns = (size_t)json_integer_at(preview, "columns");
    assert_non_null(preview);
    assert_int_equal(cells.length, columns * (size_t)json_integer_at(preview, "rows"));
    Text lines = {0};
    for (size_t i = 0; i < cells.length; i++)
        text_printf(&lines, "%d%s", cells.bytes[i], (i + 1) % columns ? "" : "\n");
    return keep(text_take(&lines));
}
