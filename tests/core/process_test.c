#include <signal.h>
#include <sys/wait.h>

#include "tests/support/harness.h"

// Or a worker that was starting when its command was killed would live on.
TEST(a_child_heeds_its_orphan_signal_though_the_parent_ignores_it) {
    Error error;
    void (*before)(int) = signal(SIGINT, SIG_IGN);
    pid_t child = process_start(&(Command){NAMES("sleep", "600"), .orphan_signal = SIGINT}, &error);
    signal(SIGINT, before);
    expect_done(child > 0);
    kill(child, SIGINT);
    int status = 0;
    assert_true(process_wait(child, 60, &status));
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
}

RUN_TESTS(T(a_child_heeds_its_orphan_signal_though_the_parent_ignores_it))
