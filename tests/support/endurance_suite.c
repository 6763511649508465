// The part of the fault suite about many trials, and about processes.
#include <signal.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/fault_suite.h"
#include "tests/support/needs.h"

static void expect_no_children_soon(void) {
    for (double until = clock_now() + 20; *processes_with("internal") && clock_now() < until;)
        clock_sleep(0.05);
    assert_int_equal(*processes_with("internal"), 0);
}

SUITE_TEST(no_child_outlives_a_killed_tuner) {
    sabotage("compiler");
    const char *const *const cases[] = {NAMES("endless_loop", "runner"),
                                        NAMES("compiler_hang", "compile")};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Run run = start_tiletune("tune", faults_kernel(NAMES(cases[i][0])), "--name", cases[i][0],
                                 "--timeout", "500", "--jobs", "1");
        for (double until = clock_now() + 60; !*processes_with(cases[i][1]) && clock_now() < until;)
            clock_sleep(0.05);
        clock_sleep(3);
        assert_int_not_equal(*processes_with(cases[i][1]), 0);
        kill(run.process, SIGKILL);
        finish(run);
        expect_no_children_soon();
    }
}

static const char *many_failures(const char *fault, int count) {
    return fixture("faults",
                   format("{`shapes`: [{`rows`: 8}], `default`: {`FAULT`: `%s`, `UNUSED`: 0},"
                          " `parameters`: {`FAULT`: [`%s`], `UNUSED`: `range(%d)`}}",
                          fault, fault, count));
}

SUITE_TEST(a_campaign_in_which_everything_fails_stops_early) {
    Run run =
        expect_status(tiletune("tune", many_failures("unwritten", 5000), "--name", "hopeless"), 1);
    expect_text(run.err, "Stopped early");
    expect_text(run.err, "is wrong: y[7, 63] was never written");
    assert_in_range(json_array_size(results_of("hopeless")), 50, 1000);
}

static size_t resident_bytes(pid_t process) {
    const char *pages = strchr(read_file(format("/proc/%d/statm", process)), ' ');
    expect(pages, "process %d is gone", process);
    return (size_t)getpagesize() * strtoull(pages, NULL, 10);
}

SUITE_TEST(memory_stays_flat_over_a_thousand_failures) {
#ifdef __SANITIZE_ADDRESS__
    skip_test("AddressSanitizer holds on to freed memory; LeakSanitizer does this job here");
#endif
    // A crash replaces the runner, which takes a GPU long; there, the one runner is watched
    // instead.
    const char *kernel =
        fixture("faults", format("{`shapes`: [{`rows`: 8}], `default`: {`FAULT`: `unwritten`, "
                                 "`UNUSED`: 0}, `parameters`:"
                                 " {`UNUSED`: `range(100000)`, `FAULT`: [`unwritten`, `%s`, "
                                 "`does_not_compile`, `huge_scratch`]}}",
                                 suite_on_gpu ? "too_much_shared" : "illegal_address"));
    Run run = start_tiletune("tune", kernel, "--name", "flat", "--give-up-after", "0");
    size_t rows = 600, bytes[2][3] = {{0}};
    for (int look = 0; look < 2; look++) {
        rows = json_array_size(wait_for_rows("flat", rows)) + 1000;
        bytes[look][0] = resident_bytes(run.process);
        bytes[look][1] = resident_bytes(*processes_with("worker"));
        bytes[look][2] = suite_on_gpu ? resident_bytes(*processes_with("runner")) : 0;
    }
    kill(run.process, SIGINT);
    expect_status(finish(run), 130);
    for (int i = 0; i < 3; i++)
        expect(bytes[1][i] < bytes[0][i] + (512 << 10), "process %d grew from %zu to %zu bytes", i,
               bytes[0][i], bytes[1][i]);
}

SUITE_TEST(a_clear_loser_gets_two_runs) {
    need_quiet_machine();
    // The six fastest are finalists, so the seventh is left with what the search gave it.
    succeed("tune", fixture("faults", "{`parameters`: {`DELAY_US`: [0, 1, 2, 3, 4, 5, 300000]}}"),
            "--name", "loser");
    json_t *rows = results_of("loser"), *loser = row_with(rows, "{`DELAY_US`: 300000}");
    assert_true(json_number_at(loser, "ms") >= 300);
    assert_in_range(json_number_value(detail(loser, "busy_ms")), 600, 899);
    assert_true(json_array_size(detail(row_with(rows, "{`DELAY_US`: 0}"), "samples")) > 2);
}
