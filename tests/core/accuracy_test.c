#include "core/plan/accuracy.h"
#include "tests/support/harness.h"

TEST(rounding_noise_is_no_smaller_error) {
    static const double pairs[][2] = {{0, 0},         {0, 6e-8},        {4e-8, 9e-7},
                                      {1e-16, 9e-16}, {2.7e-4, 2.9e-4}, {1.65e-3, 1.66e-3}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_false(error_is_clearly_less(pairs[i][0], pairs[i][1]));
        assert_false(error_is_clearly_less(pairs[i][1], pairs[i][0]));
    }
}

TEST(more_precision_is_a_smaller_error) {
    static const double pairs[][2] = {{0, 1e-5}, {1e-7, 3e-4}, {1e-16, 5e-8}, {6e-3, 9e-3}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_true(error_is_clearly_less(pairs[i][0], pairs[i][1]));
        assert_false(error_is_clearly_less(pairs[i][1], pairs[i][0]));
    }
}

RUN_TESTS(T(rounding_noise_is_no_smaller_error), T(more_precision_is_a_smaller_error))
