// T1 files of both dialects, tuned as they are.
#include "tests/support/gpu_kernels.h"

static double rounding_limit(const json_t *row) {
    (void)row;
    return 1e-6;
}

TEST(kernel_tuners_file_is_tuned_whole) {
    succeed("tune", "tests/fixtures/t1/stencil.json", "--name", "stencil");
    results_within("stencil", 6, rounding_limit);
}

TEST(ktts_file_keeps_to_its_budget_and_is_judged_by_its_own_values) {
    succeed("tune", "tests/fixtures/t1/shift.json", "--name", "shift");
    assert_int_equal(json_array_size(results_of("shift")), 3);
    succeed("tune", "tests/fixtures/t1/shift.json", "--name", "shift", "--trials", "6");
    json_t *rows = results_of("shift");
    assert_string_equal(json_text_at(row_with(rows, "{`GROUP`: 64, `STEP`: 2}"), "status"), "ok");
    assert_true(json_number_at(row_with(rows, "{`GROUP`: 64, `STEP`: 3}"), "error") > 0.05);
}

RUN_TESTS(T(kernel_tuners_file_is_tuned_whole),
          T(ktts_file_keeps_to_its_budget_and_is_judged_by_its_own_values))
