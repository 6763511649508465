// What tests share: a sandbox with its own home, and running the real program in it. Tests run from
// the root of the tree. Whatever these helpers return lasts until the test program ends.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on
#undef fail // core/base/error.h has its own

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/base/process.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define T(name) cmocka_unit_test_teardown(name, harness_after_test)
#define RUN_TESTS(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        if (argc > 1)                                                                              \
            cmocka_set_test_filter(argv[1]);                                                       \
        return cmocka_run_group_tests(tests, harness_open, harness_close);                         \
    }

int harness_open(void **state);
int harness_close(void **state);
int harness_after_test(void **state); // ends stray runs, and undoes set_variable

_Noreturn void stop_test(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);
#define expect(condition, ...) ((condition) ? (void)0 : stop_test(__FILE__, __LINE__, __VA_ARGS__))
#define expect_text(text, part)                                                                    \
    expect(strstr((text), (part)), "\"%s\" is not in:\n%s", (part), (text))
#define expect_no_text(text, part)                                                                 \
    expect(!strstr((text), (part)), "\"%s\" is in:\n%s", (part), (text))
// For a call that fills the `error` in scope when it fails.
#define expect_done(call) expect((call), "%s", error.message)
#define skip_test(why) (print_message("Skipped: %s\n", (why)), skip())

const char *keep(char *string);
json_t *keep_json(json_t *json);
const char *format(const char *pattern, ...) PRINTF_LIKE(1);
// In both, ` stands for ", to keep tests legible.
const char *with_quotes(const char *text);
json_t *parse(const char *text);
size_t occurrences(const char *text, const char *part);

const char *sandbox(const char *name); // a path in it
const char *write_file(const char *name, const char *content);
const char *read_file(const char *path); // "" if it is absent
void set_variable(const char *name, const char *value);
// Gives the test a home, and so a database, of its own. Stop its last server gently, or the
// database stays up.
void use_new_home(const char *name);

// Copies a folder that holds kernel.json into the sandbox, with `changes` merged into its spec as
// in RFC 7386, and returns the copy.
const char *variant_of(const char *folder, const char *changes);
void merge_patch(json_t *target, json_t *patch);

typedef struct {
    pid_t process;
    const char *out_path, *err_path;
    int status; // the exit status, or minus the signal
    const char *out, *err;
} Run;

const char *tiletune_program(void);
Run start_command(const char *const *arguments, const Account *account);
Run finish(Run run);
#define start_tiletune(...) start_command(NAMES(tiletune_program(), __VA_ARGS__), NULL)
#define tiletune(...) finish(start_tiletune(__VA_ARGS__))
#define run_program(...) finish(start_command(NAMES(__VA_ARGS__), NULL))

Run check_status(Run run, int status, const char *file, int line);
#define expect_status(run, status) check_status((run), (status), __FILE__, __LINE__)
#define succeed(...) expect_status(tiletune(__VA_ARGS__), 0)
// The command must fail with this status, print nothing on stdout, and say this.
void check_refusal(Run run, int status, const char *cause, const char *file, int line);
#define expect_refusal(run, status, cause)                                                         \
    check_refusal((run), (status), (cause), __FILE__, __LINE__)
// The source must compile without a warning as C99 and as C++, and then exit 0.
void expect_clean_program(const char *source);

json_t *output_json(Run run);
json_t *results_of(const char *campaign);
// The one row whose configuration has these settings, given as for `parse`.
json_t *row_with(const json_t *rows, const char *settings);
json_t *detail(const json_t *row, const char *key);
// A preview that has a legend, as a line of digits for each row.
const char *preview_cells(const json_t *preview);
json_t *first_winner(Run run); // of `tune --json`
// Waits until the campaign has that many rows, and returns them.
json_t *wait_for_rows(const char *campaign, size_t count);
// Waits until the file holds this text.
void wait_for_text(const char *path, const char *text);

// The living processes that have this home, and `word` among their arguments. Ends with 0.
const pid_t *processes_with(const char *word);
// Has tests/fixtures/saboteur.c plant a fault in the children of later runs.
void sabotage(const char *how);
