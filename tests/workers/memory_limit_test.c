// --max-memory counts every process that a kernel or its build starts, however it was started.
#include "tests/support/fleet_campaigns.h"

// The process that eats never ends by itself, and whoever started it waits for it.
#define EAT                                                                                        \
    "#include <sys/syscall.h>\n"                                                                   \
    "#include <pthread.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"        \
    "static void eat(void) { static char *volatile block; block = malloc(60 << 20);"               \
    "    memset(block, 1, 60 << 20); }\n"                                                          \
    "static void *feast(void *unused) { for (int i = 0; i < 7; i++) eat();"                        \
    "    for (;;) pause(); return unused; }\n"                                                     \
    "static void *fork_in_thread(void *unused) { if (!fork()) feast(0);"                           \
    "    for (;;) pause(); return unused; }\n"

TEST(a_kernels_descendants_count_however_they_hide) {
    const char *kernel = made_kernel(
        4, false,
        "pthread_t thread;"
        "if (X == 1 && !fork()) { setsid(); if (!fork()) feast(0); _exit(0); }"
        "if (X == 2) pthread_create(&thread, 0, fork_in_thread, 0);"
        "if (X == 3 && !fork()) { pthread_create(&thread, 0, feast, 0); syscall(SYS_exit, 0); }"
        "while (X) pause()");
    const char *source = format("%s/made.c", kernel);
    write_file(format("%s/made.c", strrchr(kernel, '/') + 1), format(EAT "%s", read_file(source)));
    succeed("tune", kernel, "--name", "hidden", "--max-memory", "350", "--jobs", "1", "--timeout",
            "120");
    json_t *rows = results_of("hidden");
    assert_string_equal(json_text_at(row_with(rows, "{`X`: 0}"), "status"), "ok");
    for (int x = 1; x < 4; x++)
        expect_text(json_text_at(row_with(rows, format("{`X`: %d}", x)), "message"),
                    "ran out of memory: it used over 350 MiB");
    assert_int_equal(*processes_with("internal"), 0);
}

TEST(so_do_a_compilers) {
    const char *source = write_file("eat.c", EAT "int main(void) { feast(0); }\n");
    expect_status(run_program("cc", "-pthread", source, "-o", sandbox("eat")), 0);
    const char *compiler = write_file(
        "cc.sh", format("#!/bin/sh\ncase \"$*\" in *-DX=1*) (setsid '%s' &); sleep 600;; esac\n"
                        "exec cc \"$@\"\n",
                        sandbox("eat")));
    expect_status(run_program("chmod", "+x", compiler), 0);
    set_variable("CC", compiler);
    succeed("tune", made_kernel(2, false, "(void)X"), "--name", "built", "--max-memory", "350");
    json_t *rows = results_of("built");
    assert_string_equal(json_text_at(row_with(rows, "{`X`: 0}"), "status"), "ok");
    expect_text(json_text_at(row_with(rows, "{`X`: 1}"), "message"),
                "the compiler ran out of memory");
}

RUN_TESTS(T(a_kernels_descendants_count_however_they_hide), T(so_do_a_compilers))
