// Tests of strides, views and alignment, which hold for every back end. See fault_suite.h.
#pragma once

#include "tests/support/fault_suite.h"

#define LAYOUT_SUITE_TESTS(X)                                                                      \
    X(a_kernel_gets_its_strides_and_the_gaps_are_guarded)                                          \
    X(views_of_one_buffer_may_alias_and_overlap)                                                   \
    X(finalists_face_every_layout_that_the_spec_allows)

LAYOUT_SUITE_TESTS(DECLARE_SUITE_TEST)
#define LAYOUT_SUITE LAYOUT_SUITE_TESTS(LIST_SUITE_TEST)
