// Dependent launches, chains of runs, and energy, on a real GPU.
#include "tests/support/gpu_kernels.h"

static const char *status_of(const json_t *rows, const char *settings) {
    return json_text_at(row_with(rows, settings), "status");
}

// The race shows that the second kernel really starts early.
TEST(a_dependent_launch_is_right_only_if_it_waits) {
    need_hopper();
    for (const char *const *mode = NAMES("cold", "rotating"); *mode; mode++) {
        succeed("tune", "tests/fixtures/dependent", "--name", *mode, "--timing", *mode,
                "--strategy=exhaustive");
        json_t *rows = results_of(*mode);
        assert_string_equal(status_of(rows, "{`DEPENDENT`: 0}"), "ok");
        assert_string_equal(status_of(rows, "{`DEPENDENT`: 1, `WAITS`: 1}"), "ok");
        assert_string_not_equal(status_of(rows, "{`WAITS`: 0}"), "ok");
    }
}

TEST(tensor_maps_follow_the_copies_and_inout_tensors_are_restored) {
    const char *const cases[][2] = {{"gemm", "m=16,n=1024,k=1024"},
                                    {"rmsnorm", "rows=64,columns=4096,residual=1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        succeed("tune", cases[i][0], "--name", cases[i][0], "--shape", cases[i][1], "--trials=1",
                "--timing=rotating");
        json_t *row = json_array_get(results_of(cases[i][0]), 0);
        assert_true(json_is_true(json_object_get(row, "finalist")));
        assert_true(json_integer_value(detail(row, "input_copies")) > 1);
    }
}

TEST(a_product_draws_more_than_an_idle_board_and_less_than_any_cap) {
    succeed("tune", "gemm", "--name=energy", "--shape=m=4096,n=4096,k=4096", "--trials=1",
            "--objective=energy");
    json_t *row = json_array_get(results_of("energy"), 0);
    double joules = json_number_at(row, "joules"), watts = 1e3 * joules / json_number_at(row, "ms");
    expect(watts > 50 && watts < 1500, "%g W", watts);
    assert_true(json_number_at(row, "joules_low") < joules &&
                joules < json_number_at(row, "joules_high"));
}

RUN_TESTS(T(a_dependent_launch_is_right_only_if_it_waits),
          T(tensor_maps_follow_the_copies_and_inout_tensors_are_restored),
          T(a_product_draws_more_than_an_idle_board_and_less_than_any_cap))
