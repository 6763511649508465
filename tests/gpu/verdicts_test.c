// The verdict suite on the CUDA back end.
#include "tests/support/verdict_suite.h"

__attribute__((constructor)) static void choose_the_gpu(void) {
    suite_on_gpu = true;
}

// The runs see the constant's copy of each set of inputs, and not only the first.
TEST(constants_follow_the_inputs) {
    write_file(
        "constant.cu",
        "__constant__ float taps[8];\n"
        "extern \"C\" __global__ void copy(float *y) { y[threadIdx.x] = taps[threadIdx.x]; }\n"
        "extern \"C\" __global__ void right(float *y, float *x) { y[threadIdx.x] = x[threadIdx.x]; "
        "}\n");
    const char *spec =
        write_file("constant.json",
                   with_quotes("{`format`: 1, `name`: `constant`, `language`: `cuda`, `source`: "
                               "`constant.cu`, `shapes`: [{`n`: 1}],"
                               " `parameters`: {}, `default`: {}, `max_error`: 0, `tensors`: {`x`: "
                               "{`type`: `f32`, `shape`: 8, `role`: `input`},"
                               " `y`: {`type`: `f32`, `shape`: 8, `role`: `output`}},"
                               " `launches`: [{`function`: `copy`, `grid`: 1, `block`: 8, "
                               "`arguments`: [`y`], `constants`: {`taps`: `x`}}],"
                               " `reference`: {`source`: `constant.cu`, `launches`: [{`function`: "
                               "`right`, `grid`: 1, `block`: 8, `arguments`: [`y`, `x`]}]}}"));
    assert_true(json_number_at(first_winner(succeed("tune", spec, "--json")), "error") == 0);
}

RUN_TESTS(VERDICT_SUITE T(constants_follow_the_inputs))
