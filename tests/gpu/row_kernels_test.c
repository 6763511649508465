// The row kernels against their references, and against PyTorch.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

enum { TRIALS = 10 };

// Rounding to BF16 costs 1.7e-3, and some references round too.
static double error_limit(const json_t *row) {
    return string_equal(json_text_at(json_object_get(row, "shape"), "dtype"), "f16") ? 4e-4
                                                                                     : 2.5e-3;
}

// Every configuration suits every shape, so no trial may fail. Finalists meet the check shapes too.
static void expect_samples_right(const char *kernel, const char *const *shapes) {
    for (int seed = 0; shapes[seed]; seed++) {
        const char *name = format("%s-%d", kernel, seed);
        succeed("tune", kernel, "--name", name, "--strategy=random", "--shape", shapes[seed],
                format("--trials=%d", TRIALS), format("--seed=%d", seed));
        results_within(name, TRIALS, error_limit);
    }
}

TEST(rmsnorm_is_right_on_ragged_shapes) {
    expect_samples_right("rmsnorm", NAMES("rows=1,columns=4096,epsilon=0.5",
                                          "rows=131,columns=5,residual=1,dtype=f16",
                                          "rows=21,columns=50257,fp8_output=1",
                                          "rows=301,columns=1000,residual=1,fp8_output=1"));
}

TEST(swiglu_is_right_on_ragged_shapes) {
    expect_samples_right("swiglu",
                         NAMES("rows=3,columns=50257,dtype=f16", "rows=131,columns=12,packed=1"));
}

TEST(layernorm_and_geglu_are_right_on_ragged_shapes) {
    expect_samples_right("layernorm", NAMES("rows=131,columns=1000,dtype=f16,epsilon=0.5"));
    expect_samples_right("geglu",
                         NAMES("rows=131,columns=1002,packed=1,activation=gelu_erf,dtype=f16"));
}

TEST(rope_is_right_on_ragged_shapes) {
    expect_samples_right("rope",
                         NAMES("tokens=1,heads=5,kv_heads=1,head_dim=33,rotary_dim=18,dtype=f16",
                               "tokens=301,head_dim=96,rotary_dim=24,interleaved=1"));
}

TEST(cross_entropy_is_right_on_ragged_shapes) {
    expect_samples_right("cross_entropy", NAMES("rows=1,classes=50257,dtype=f16",
                                                "rows=301,classes=5,gradient=1,dtype=f16",
                                                "rows=21,classes=128256,gradient=1"));
}

TEST(rounding_to_fp8_by_arithmetic_gives_the_instructions_codes) {
    if (strstr(tiletune("compile", "tests/fixtures/e4m3").err, "needs sm_89+"))
        skip_test("the GPU has no FP8 instruction");
    json_t *winner = first_winner(succeed("tune", "tests/fixtures/e4m3", "--name=e4m3", "--json"));
    assert_true(json_number_at(winner, "element_error") == 0);
}

// With no check shapes, since the sanitizer would repeat each many times.
static void expect_sanitizer_clean(const char *kernel, const char *shape, const char *config) {
    need_program("compute-sanitizer");
    succeed("tune", built_in_where(kernel, "True", config, "{`check_shapes`: null}"), "--name",
            kernel, "--trials=1", "--shape", shape);
    for (const char *const *tool = NAMES("memcheck", "racecheck"); *tool; tool++)
        expect_sanitized(kernel, json_array_get(results_within(kernel, 1, error_limit), 0), *tool);
}

TEST(the_sanitizer_passes_rmsnorm) {
    expect_sanitizer_clean("rmsnorm", "rows=7,columns=2531,residual=1,fp8_output=1",
                           "`THREADS`: 64, `BLOCK_ROWS`: 2");
}

TEST(the_sanitizer_passes_layernorm) {
    expect_sanitizer_clean("layernorm", "rows=7,columns=2536", "`THREADS`: 64, `BLOCK_ROWS`: 2");
}

TEST(the_sanitizer_passes_swiglu_and_rope) {
    expect_sanitizer_clean("swiglu", "rows=7,columns=2531", "`UNROLL`: 2");
    expect_sanitizer_clean("rope", "tokens=7,heads=7,kv_heads=3", "`UNROLL`: 3");
}

TEST(the_sanitizer_passes_cross_entropy) {
    expect_sanitizer_clean(
        "cross_entropy", "rows=7,classes=50257,gradient=1",
        format("`THREADS`: 128, `KEPT_KIB`: 32, `CLUSTER`: %d", 1 + is_hopper()));
}

static void expect_pytorch_agrees_on(const char *sizes) {
    need_modules("torch");
    set_variable("PYTHONPATH", "bench");
    Run run = run_program("python3", "-B", "tests/fixtures/row_kernels/against_pytorch.py", sizes);
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(pytorch_agrees_on_ragged_shapes_and_extreme_values) {
    expect_pytorch_agrees_on("ragged");
}

TEST(pytorch_agrees_past_32_bit_indices) {
    expect_pytorch_agrees_on("huge");
}

RUN_TESTS(T(rmsnorm_is_right_on_ragged_shapes), T(swiglu_is_right_on_ragged_shapes),
          T(layernorm_and_geglu_are_right_on_ragged_shapes), T(the_sanitizer_passes_layernorm),
          T(rope_is_right_on_ragged_shapes), T(cross_entropy_is_right_on_ragged_shapes),
          T(rounding_to_fp8_by_arithmetic_gives_the_instructions_codes),
          T(the_sanitizer_passes_rmsnorm), T(the_sanitizer_passes_swiglu_and_rope),
          T(the_sanitizer_passes_cross_entropy),
          T(pytorch_agrees_on_ragged_shapes_and_extreme_values),
          T(pytorch_agrees_past_32_bit_indices))
