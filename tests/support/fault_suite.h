// Tests that plant faults, and hold for every back end. A test program sets `suite_on_gpu` to
// choose one, and lists FAULT_SUITE among its tests.
#pragma once

#include "tests/support/harness.h"

extern bool suite_on_gpu;

// A copy of a fixture for the chosen back end, with `changes` merged into its spec.
const char *fixture(const char *name, const char *changes);
// The fixture "faults", with these values for FAULT after "none".
const char *faults_kernel(const char *const *faults);
json_t *row_with_fault(const json_t *rows, const char *fault);
void expect_outcome(const json_t *rows, const char *fault, const char *status, const char *cause);

#define FAULT_SUITE_TESTS(X)                                                                       \
    X(wrong_results_are_caught)                                                                    \
    X(runs_that_end_badly_cost_one_trial_each)                                                     \
    X(compiles_that_end_badly_cost_one_trial_each)                                                 \
    X(finalists_face_what_one_comparison_misses)                                                   \
    X(unordered_sums_may_hold_for_only_some_configurations)                                        \
    X(unordered_sums_may_differ_between_runs)                                                      \
    X(a_spec_can_allow_some_rows_more_error)                                                       \
    X(a_device_that_fails_its_probe_is_retired)                                                    \
    X(a_broken_reference_ends_the_campaign)                                                        \
    X(a_sampled_reference_covers_its_rows)                                                         \
    X(every_type_is_checked_with_its_padding)                                                      \
    X(identical_programs_are_timed_once_and_tie)                                                   \
    X(a_stored_trial_can_be_run_again)                                                             \
    X(no_child_outlives_a_killed_tuner)                                                            \
    X(a_campaign_in_which_everything_fails_stops_early)                                            \
    X(memory_stays_flat_over_a_thousand_failures)                                                  \
    X(a_clear_loser_gets_two_runs)                                                                 \
    X(a_tensor_file_reaches_the_kernel)                                                            \
    X(each_finalist_keeps_the_tables_of_its_own_setup)                                             \
    X(only_tables_carry_work_out_of_setup)                                                         \
    X(previews_picture_tables_and_outputs)

#define SUITE_TEST(name) void name(__attribute__((unused)) void **state)
#define DECLARE_SUITE_TEST(name) SUITE_TEST(name);
FAULT_SUITE_TESTS(DECLARE_SUITE_TEST)
#define LIST_SUITE_TEST(name) T(name),
#define FAULT_SUITE FAULT_SUITE_TESTS(LIST_SUITE_TEST)
