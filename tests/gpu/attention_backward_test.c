// attention_backward against its reference and PyTorch. Off Hopper, only the portable path runs.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

#define PORTABLE_PATH                                                                              \
    "`PATH`: `portable`, `TILE_M`: 32, `WARPGROUPS`: 1, `PING_PONG`: 0, `BULK_SUMS`: 0"
#define RAGGED "batch=2,heads=6,kv_heads=2,length=701,"

static const char *backward_where(const char *constraints, const char *settings) {
    return built_in_where("attention_backward", constraints, settings, "{`check_shapes`: null}");
}

static double error_limit(const json_t *row) {
    return string_equal(json_text_at(json_object_get(row, "shape"), "dtype"), "f16") ? 4e-4
                                                                                     : 3.2e-3;
}

// There are more blocks than SMs, so those that add in order wait for blocks of an earlier wave.
// The tuner also holds each of those to the same bits in every run.
static void expect_samples_right(const char *name, const char *constraints, const char *settings) {
    succeed(
        "tune", backward_where(constraints, settings), "--name", name, "--timeout", "5",
        "--strategy", "random", "--trials", "16", "--shape",
        "batch=5,heads=16,kv_heads=4,length=1101,causal=1", "--shape",
        "batch=3,heads=15,kv_heads=15,length=633,kv_length=1234,causal=0,head_dim=64,dtype=bf16");
    results_within(name, 32, error_limit);
}

TEST(hopper_schedules_are_right_on_ragged_shapes) {
    need_hopper();
    expect_samples_right("hopper", "hopper", "");
}

TEST(portable_schedules_are_right_on_ragged_shapes) {
    expect_samples_right("portable", "not hopper", PORTABLE_PATH);
}

TEST(the_default_is_right_with_every_mask_and_on_the_check_shapes) {
    succeed("tune", "attention_backward", "--name=masks", "--trials=1",
            "--shape=heads=32,kv_heads=1,length=3", "--shape=" RAGGED "window=200,causal=0",
            "--shape=" RAGGED "sequences=40,deterministic=1",
            "--shape=" RAGGED "mask_mod=prefix,causal=0,score_mod=soft_cap,scale=0.2");
    results_within("masks", 4, error_limit);
}

static void expect_sanitizer_clean(const char *name, const char *settings) {
    need_program("compute-sanitizer");
    succeed("tune", backward_where("True", settings), "--name", name, "--trials=1",
            "--shape=batch=2,heads=4,kv_heads=2,length=301,kv_length=450,sequences=3,window=150");
    json_t *row = json_array_get(results_within(name, 1, error_limit), 0);
    expect_sanitized(name, row, "memcheck");
    expect_sanitized(name, row, "synccheck");
}

TEST(the_sanitizer_passes_the_hopper_path) {
    need_hopper();
    expect_sanitizer_clean("ordered", "`TILE_M`: 80, `ROUND_FIRST`: 1, `ORDERED`: 1, `SPLITS`: 2");
    expect_sanitizer_clean("direct", "`BULK_SUMS`: 0, `STAGES`: 3");
}

TEST(the_sanitizer_passes_the_portable_path) {
    expect_sanitizer_clean("warps", PORTABLE_PATH ", `ORDERED`: 1");
    expect_sanitized("warps", json_array_get(results_of("warps"), 0), "racecheck");
}

static void expect_agreement(const char *script, const char *argument) {
    need_modules("torch");
    set_variable("PYTHONPATH", "python:bench");
    Run run = run_program("python3", "-B", format("tests/fixtures/attention/%s", script), argument);
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(pytorch_agrees_with_both_passes_on_hopper) {
    need_hopper();
    expect_agreement("gradients.py", "hopper");
}

TEST(pytorch_agrees_with_both_portable_passes) {
    expect_agreement("gradients.py", "portable");
}

TEST(the_operator_trains) {
    succeed("tune", "attention", "--name=forward", "--trials=1", "--shape=" RAGGED "with_lse=0",
            "--shape=" RAGGED "with_lse=1");
    succeed("tune", "attention_backward", "--name=backward", "--trials=1",
            "--shape=" RAGGED "deterministic=0", "--shape=" RAGGED "deterministic=1");
    expect_agreement("training.py", "");
}

RUN_TESTS(T(hopper_schedules_are_right_on_ragged_shapes),
          T(portable_schedules_are_right_on_ragged_shapes),
          T(the_default_is_right_with_every_mask_and_on_the_check_shapes),
          T(the_sanitizer_passes_the_hopper_path), T(the_sanitizer_passes_the_portable_path),
          T(pytorch_agrees_with_both_passes_on_hopper), T(pytorch_agrees_with_both_portable_passes),
          T(the_operator_trains))
