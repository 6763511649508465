// The fault suite on the CPU back end, and the faults that only a CPU kernel can have.
#include <sched.h>

#include "tests/support/fault_suite.h"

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

TEST(a_child_that_the_shell_left_is_not_taken_for_a_stray) {
    const char *script = "exec \"$0\" tune examples/saxpy --trials 1 > >(cat > /dev/null)";
    expect_status(run_program("bash", "-c", script, tiletune_program()), 0);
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

TEST(two_campaigns_never_time_at_once) {
    set_variable("FAULT_LOG", sandbox("solitude"));
    const char *kernel =
        fixture("faults", "{`parameters`: {`FAULT`: [`needs_solitude`], `DELAY_US`: `range(12)`},"
                          " `default`: {`FAULT`: `needs_solitude`}}");
    Run first = start_tiletune("tune", kernel, "--name", "one", "--no-transfer"),
        second = start_tiletune("tune", kernel, "--name", "two", "--no-transfer");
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
    Run run = tiletune("tune", fixture("faults", "{}"), "--name", "crowded", "--no-transfer");
    sched_setaffinity(0, sizeof all, &all);
    expect_status(run, 0);
    json_t *row = json_array_get(results_of("crowded"), 0);
    assert_int_equal(json_integer_value(detail(row, "retimed")), 2);
    expect_text(succeed("results", "crowded").out, "other processes took the core");
}

TEST(a_time_of_zero_never_wins) {
    sabotage("clock");
    Run run = expect_status(
        tiletune("tune", fixture("faults", "{}"), "--name", "no time", "--no-transfer", "--json"),
        1);
    assert_int_equal(json_array_size(json_object_get(output_json(run), "best")), 0);
    expect_outcome(results_of("no time"), "none", "launch_error", "the timer gave 0 ms");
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

// A device is probed again after each crash, and the second one fails its second probe.
TEST(a_campaign_outlives_one_of_two_like_devices) {
    const char *kernel = fixture(
        "faults", "{`parameters`: {`FAULT`: [`none`, `illegal_address`], `UNUSED`: `range(40)`},"
                  " `constraints`: [`FAULT != 'none' or not UNUSED`], `default`: {`UNUSED`: 0}}");
    sabotage("twins");
    Run run = succeed("tune", kernel, "--name=twins", "--jobs=1", "--json");
    assert_int_equal(
        occurrences(run.err, "Warning: device 1 (twin) failed its probe and is retired"), 1);
    assert_string_equal(json_text_at(json_object_get(first_winner(run), "config"), "FAULT"),
                        "none");
    assert_int_equal(json_array_size(results_of("twins")), 41);
}

RUN_TESTS(FAULT_SUITE T(a_campaign_outlives_one_of_two_like_devices),
          T(a_kernel_that_eats_memory_is_stopped), T(a_kernel_that_kills_its_worker_is_set_aside),
          T(a_daemon_that_a_kernel_starts_is_killed),
          T(a_child_that_the_shell_left_is_not_taken_for_a_stray),
          T(the_reference_runs_once_despite_crashes), T(two_campaigns_never_time_at_once),
          T(a_disturbed_timing_is_taken_again_and_marked), T(a_time_of_zero_never_wins),
          T(a_bad_start_does_not_stop_a_campaign))
