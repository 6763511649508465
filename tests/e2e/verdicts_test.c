// The verdict suite on the CPU back end, and what one kernel can do to another within a process.
#include <sched.h>
#include <unistd.h>

#include "tests/support/verdict_suite.h"

TEST(what_a_kernel_leaves_in_the_process_changes_no_other_verdict) {
    json_t *rows = tune_faults("left", NAMES("leaves_variable", "needs_variable", "other_tie"),
                               "{`tensors`: {`at`: {`compare`: `none`}}}");
    expect_outcome(rows, "other_tie", "ok", "");
    expect_outcome(rows, "needs_variable", "wrong", "y");
}

TEST(a_rounding_mode_stays_with_the_kernel_that_set_it) {
    json_t *rows = tune_faults("rounding", NAMES("changes_rounding", "other_tie"),
                               "{`tensors`: {`at`: {`compare`: `none`}}}");
    assert_true(json_number_at(row_with(rows, "{`FAULT`: `changes_rounding`}"), "error") > 0);
    assert_true(json_number_at(row_with(rows, "{`FAULT`: `other_tie`}"), "error") == 0);
    assert_true(json_number_at(row_with(rows, "{`FAULT`: `none`}"), "error") == 0);
}

// It is the first trial of its runner, so only the signal tells it from a crash.
TEST(a_runner_that_is_killed_from_outside_is_not_blamed_on_its_kernel) {
    set_variable("KILL_MARK", sandbox("killed"));
    succeed("tune",
            fixture("verdicts", "{`parameters`: {`FAULT`: [`is_killed_once`]}, `default`: "
                                "{`FAULT`: `is_killed_once`}}"),
            "--name", "killed");
    assert_int_equal(access(sandbox("killed"), F_OK), 0);
    expect_outcome(results_of("killed"), "is_killed_once", "ok", "");
}

TEST(no_verdict_depends_on_the_budget) {
    for (const char *const *budget = NAMES("1e-5", "0.1"); *budget; budget++) {
        succeed("tune",
                fixture("faults", format("{`max_error`: %s, `parameters`: {`FAULT`: [`none`, "
                                         "`bad_row`, `broken_when_ragged`]}}",
                                         *budget)),
                "--name", *budget);
        expect_outcome(results_of(*budget), "bad_row", "wrong", "the row at y[17, 0]");
        expect_outcome(results_of(*budget), "broken_when_ragged", "wrong", "on the check shape");
    }
}

// On one core, as on a busy machine, each short thread would otherwise run to its end unbroken.
TEST(a_race_is_found_where_threads_share_a_core) {
    expect_status(run_program("taskset", "-c", format("%d", sched_getcpu()), tiletune_program(),
                              "tune", "tests/fixtures/threads", "--name=one core"),
                  0);
    json_t *rows = results_of("one core");
    assert_string_equal(json_text_at(row_with(rows, "{`SHARES_ROW`: 0}"), "status"), "ok");
    assert_string_equal(json_text_at(row_with(rows, "{`SHARES_ROW`: 1}"), "status"), "wrong");
}

TEST(a_fault_that_needs_one_length_in_one_row_is_found) {
    json_t *winner = first_winner(succeed("tune", "tests/fixtures/lengths", "--name=l", "--json"));
    assert_int_equal(json_integer_at(json_object_get(winner, "config"), "FAILS_AT"), 5);
    expect_text(succeed("results", "l", "--json").out, "on other values of its integer inputs");
}

RUN_TESTS(VERDICT_SUITE T(a_fault_that_needs_one_length_in_one_row_is_found),
          T(a_race_is_found_where_threads_share_a_core),
          T(what_a_kernel_leaves_in_the_process_changes_no_other_verdict),
          T(a_rounding_mode_stays_with_the_kernel_that_set_it),
          T(a_runner_that_is_killed_from_outside_is_not_blamed_on_its_kernel),
          T(no_verdict_depends_on_the_budget))
