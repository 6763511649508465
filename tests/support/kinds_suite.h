// Tests of bool and complex types, empty tensors, tuned types and prepared tensors, for every back
// end. They run as the fault suite does.
#pragma once

#include "tests/support/fault_suite.h"

// The path of one of the specs of the fixture "kinds", for the chosen back end, with `changes`.
const char *kinds_spec(const char *name, const char *changes);

#define KINDS_SUITE_TESTS(X)                                                                       \
    X(complex_bool_and_empty_tensors_are_checked)                                                  \
    X(storage_types_compete_against_one_wide_reference)                                            \
    X(prepared_tensors_follow_the_inputs)

KINDS_SUITE_TESTS(DECLARE_SUITE_TEST)
#define KINDS_SUITE KINDS_SUITE_TESTS(LIST_SUITE_TEST)
