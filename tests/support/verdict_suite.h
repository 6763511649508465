// Tests of what counts as a right answer, which hold for every back end. See fault_suite.h.
#pragma once

#include "tests/support/fault_suite.h"

// Tunes the fixture "verdicts" with these values for FAULT after "none", and returns its rows.
json_t *tune_faults(const char *name, const char *const *faults, const char *changes);

#define VERDICT_SUITE_TESTS(X)                                                                     \
    X(integers_are_compared_exactly)                                                               \
    X(the_spec_chooses_how_an_output_is_compared)                                                  \
    X(an_output_can_have_its_own_budget)                                                           \
    X(neither_sentinels_nor_tiny_values_hide_an_error)                                             \
    X(a_few_gross_elements_fail_though_the_norm_passes)                                            \
    X(infinities_and_nans_must_match)                                                              \
    X(a_spec_that_proves_nothing_is_refused)                                                       \
    X(state_kept_between_runs_is_caught)                                                           \
    X(tables_must_serve_other_inputs)                                                              \
    X(a_row_that_fails_a_ragged_shape_keeps_its_own)                                               \
    X(an_approximate_error_is_the_worst_over_kinds_of_input)

VERDICT_SUITE_TESTS(DECLARE_SUITE_TEST)
#define VERDICT_SUITE VERDICT_SUITE_TESTS(LIST_SUITE_TEST)
