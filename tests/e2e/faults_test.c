// The fault suite on the CPU back end, and the faults that only a CPU kernel can have.
#include <sched.h>
#include <signal.h>

#include "core/clock.h"
#include "tests/support/fault_suite.h"

static size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void expect_no_children_soon(void) {
    for (double until = clock_now() + 20; *processes_with("internal") && clock_now() < until;)
        clock_sleep(0.05);
    assert_int_equal(*processes_with("internal"), 0);
}

TEST(a_kernel_that_eats_memory_is_stopped) {
    succeed("tune", faults_kernel(NAMES("memory_hog")), "--name", "hog", "--max-memory", "500");
    expect_outcome(results_of("hog"), "memory_hog", "crash",
                   "ran out of memory: it used over 500 MiB");
}

TEST(a_kernel_that_kills_its_worker_is_set_aside) {
    succeed("tune", faults_kernel(NAMES("kills_worker", "imprecise")), "--name", "killer");
    json_t *rows = results_of("killer");
    expect_outcome(rows, "kills_worker", "crash", "its worker died 3 times");
    expect_outcome(rows, "none", "ok", "");
    expect_outcome(rows, "imprecise", "inaccurate", "");
}

TEST(a_daemon_that_a_kernel_starts_is_killed) {
    succeed("tune", faults_kernel(NAMES("leaves_daemon")), "--name", "daemon");
    expect_outcome(results_of("daemon"), "leaves_daemon", "ok", "");
    assert_int_equal(*processes_with("internal"), 0);
}

TEST(no_child_outlives_a_killed_tuner) {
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

TEST(the_reference_runs_once_despite_crashes) {
    set_variable("FAULT_LOG", sandbox("reference.log"));
    succeed(
        "tune",
        fixture("faults",
                "{`reference`: {`flags`: [`-DLOG_RUNS`]},"
                " `parameters`: {`FAULT`: [`none`, `illegal_address`, `overrun`, `imprecise`]}}"));
    // The campaign's inputs, two fresh ones for the finalists, and the check shape.
    assert_int_equal(occurrences(read_file(sandbox("reference.log")), "reference 1024"), 3);
    assert_int_equal(occurrences(read_file(sandbox("reference.log")), "reference 1021"), 1);
}

TEST(a_clear_loser_gets_two_runs) {
    set_variable("FAULT_LOG", sandbox("runs.log"));
    // The six fastest are finalists, so the seventh is left with what the search gave it.
    succeed(
        "tune",
        fixture("faults",
                "{`parameters`: {`FAULT`: [`counts_runs`], `DELAY_US`: [0, 1, 2, 3, 4, 5, 50000]},"
                " `default`: {`FAULT`: `counts_runs`}}"),
        "--name", "loser");
    assert_int_equal(occurrences(read_file(sandbox("runs.log")), "run 50000\n"), 2);
    assert_true(occurrences(read_file(sandbox("runs.log")), "run 0\n") > 10);
    assert_true(json_number_at(row_with(results_of("loser"), "{`DELAY_US`: 50000}"), "ms") >= 50);
}

TEST(two_campaigns_never_time_at_once) {
    set_variable("FAULT_LOG", sandbox("solitude"));
    const char *kernel =
        fixture("faults", "{`parameters`: {`FAULT`: [`needs_solitude`], `DELAY_US`: `range(12)`},"
                          " `default`: {`FAULT`: `needs_solitude`}}");
    Run first = start_tiletune("tune", kernel, "--name", "one"),
        second = start_tiletune("tune", kernel, "--name", "two");
    expect_status(finish(first), 0);
    expect_status(finish(second), 0);
    expect_no_text(succeed("results", "one").out, "crash");
    expect_no_text(succeed("results", "two").out, "crash");
}

TEST(a_disturbed_timing_is_taken_again_and_marked) {
    if (!*read_file("/proc/thread-self/schedstat"))
        skip_test("this kernel keeps no scheduler statistics");
    cpu_set_t all, one;
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    start_command(NAMES("sh", "-c", "while :; do :; done"), NULL);
    Run run = tiletune("tune", fixture("faults", "{}"), "--name", "crowded");
    sched_setaffinity(0, sizeof all, &all);
    expect_status(run, 0);
    json_t *row = json_array_get(results_of("crowded"), 0);
    assert_int_equal(json_integer_value(detail(row, "retimed")), 2);
    expect_text(succeed("results", "crowded").out, "other processes took the core");
}

TEST(a_time_of_zero_never_wins) {
    sabotage("clock");
    Run run =
        expect_status(tiletune("tune", fixture("faults", "{}"), "--name", "no time", "--json"), 1);
    assert_int_equal(json_array_size(json_object_get(output_json(run), "best")), 0);
    expect_outcome(results_of("no time"), "none", "launch_error", "the timer gave 0 ms");
}

static const char *many_failures(const char *fault, int count) {
    return fixture("faults",
                   format("{`shapes`: [{`rows`: 8}], `default`: {`FAULT`: `%s`, `UNUSED`: 0},"
                          " `parameters`: {`FAULT`: [`%s`], `UNUSED`: `range(%d)`}}",
                          fault, fault, count));
}

TEST(a_campaign_in_which_everything_fails_stops_early) {
    Run run =
        expect_status(tiletune("tune", many_failures("unwritten", 5000), "--name", "hopeless"), 1);
    expect_text(run.err, "Stopped early");
    expect_text(run.err, "is wrong: y[7, 63] was never written");
    assert_in_range(json_array_size(results_of("hopeless")), 50, 1000);
}

TEST(a_bad_start_does_not_stop_a_campaign) {
    // In the exhaustive order, three hundred failures come before anything that works.
    succeed("tune",
            fixture("faults",
                    "{`shapes`: [{`rows`: 8}], `default`: {`FAULT`: `unwritten`, `UNUSED`: 0},"
                    " `parameters`: {`FAULT`: [`unwritten`, `none`], `UNUSED`: `range(300)`}}"),
            "--strategy", "exhaustive", "--name", "late");
    assert_int_equal(json_array_size(results_of("late")), 600);
}

TEST(memory_stays_flat_over_a_thousand_failures) {
#ifdef __SANITIZE_ADDRESS__
    skip_test("AddressSanitizer holds on to freed memory; LeakSanitizer does this job here");
#endif
    const char *kernel = fixture(
        "faults",
        "{`shapes`: [{`rows`: 8}], `default`: {`FAULT`: `unwritten`, `UNUSED`: 0}, `parameters`:"
        " {`UNUSED`: `range(100000)`, `FAULT`: [`unwritten`, `illegal_address`, "
        "`does_not_compile`, `huge_scratch`]}}");
    Run run = start_tiletune("tune", kernel, "--name", "flat", "--give-up-after", "0");
    size_t rows = 200, bytes[2][2];
    for (int look = 0; look < 2; look++) {
        rows = json_array_size(wait_for_rows("flat", rows)) + 1000;
        const pid_t watched[] = {run.process, *processes_with("worker")};
        for (int i = 0; i < 2; i++)
            bytes[look][i] =
                4096 *
                strtoull(strchr(read_file(format("/proc/%d/statm", watched[i])), ' '), NULL, 10);
    }
    kill(run.process, SIGINT);
    expect_status(finish(run), 130);
    for (int i = 0; i < 2; i++)
        expect(bytes[1][i] < bytes[0][i] + (512 << 10), "grew from %zu to %zu bytes", bytes[0][i],
               bytes[1][i]);
}

RUN_TESTS(FAULT_SUITE T(a_kernel_that_eats_memory_is_stopped),
          T(a_kernel_that_kills_its_worker_is_set_aside),
          T(a_daemon_that_a_kernel_starts_is_killed), T(no_child_outlives_a_killed_tuner),
          T(the_reference_runs_once_despite_crashes), T(a_clear_loser_gets_two_runs),
          T(two_campaigns_never_time_at_once), T(a_disturbed_timing_is_taken_again_and_marked),
          T(a_time_of_zero_never_wins), T(a_campaign_in_which_everything_fails_stops_early),
          T(a_bad_start_does_not_stop_a_campaign), T(memory_stays_flat_over_a_thousand_failures))
