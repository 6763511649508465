// The gemm kernel against its reference. Off Hopper, only the portable and thin paths run.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

#define PORTABLE_PATH                                                                              \
    "`PATH`: `portable`, `TILE_N`: 128, `STAGES`: 3, `WARPGROUPS`: 1, `CLUSTER_M`: 1,"             \
    "`OVERLAP`: 0, `STORE_BUFFERS`: 0"
#define PLAIN_SCHEDULE                                                                             \
    "TILE_M == 128; TILE_N == (192 if hopper else 128); TILE_K_BYTES == 128; BAND == 8;"           \
    "STAGES == (5 if hopper else 3); WARPGROUPS == CLUSTER_M == 1 + hopper; CLUSTER_N == 1;"       \
    "OVERLAP == (hopper and not by_blocks); STORE_BUFFERS == (hopper and not split);"              \
    "STREAM_A == STREAM_B == STREAM_C == 0"
#define NO_CHECK_SHAPES "{`check_shapes`: null}"

// Rounding the output alone gives 1.7e-3 in BF16 and 2.1e-4 in FP16.
static double error_limit(const json_t *row) {
    const json_t *shape = json_object_get(row, "shape"), *config = json_object_get(row, "config");
    if (string_equal(json_text_at(config, "LOW"), "fp8"))
        return string_equal(json_text_at(shape, "activation"), "none") ? 4e-2 : 7e-2;
    if (json_integer_at(config, "FAST_SUMS"))
        return 5e-3;
    if (json_integer_at(shape, "m") * json_integer_at(shape, "n") == 1)
        return 0x1p-8; // one rounding at its worst
    return string_equal(json_text_at(shape, "dtype"), "f16") ? 2.6e-4 : 2e-3;
}

static json_t *tune_at_random(const char *name, const char *kernel, size_t trials,
                              size_t fewest_a_shape, const char *const *shapes) {
    const char *command[64] = {tiletune_program(),
                               "tune",
                               kernel,
                               format("--name=%s", name),
                               format("--trials=%zu", trials),
                               "--strategy=random",
                               "--max-error=1",
                               "--timeout=2"};
    size_t count = 0;
    for (; shapes[count]; count++)
        command[8 + count] = format("--shape=%s", shapes[count]);
    expect_status(finish(start_command(command, NULL)), 0);
    return results_within(name, count * fewest_a_shape, error_limit);
}

// With all but the largest tiles there are more than SMs, so blocks take several.
#define MANY_TILES "m=2101,n=2312,k=840"
#define FEW_ROWS "m=13,n=1000,k=2312"
#define EXPERTS "groups=7,activation=swiglu,bias=1"

TEST(hopper_schedules_are_right_on_ragged_shapes) {
    need_hopper();
    tune_at_random("exact", built_in_where("gemm", "hopper; not routed", "", "{}"), 24, 24,
                   NAMES(MANY_TILES, FEW_ROWS, MANY_TILES "," EXPERTS));
}

TEST(routed_schedules_are_right_on_ragged_shapes) {
    need_hopper();
    tune_at_random("routed", built_in_where("gemm", "routed", "`LOW`: `fp8`, `OVERLAP`: 0", "{}"),
                   12, 12, NAMES(MANY_TILES, FEW_ROWS ",fp8_copy=1," EXPERTS));
}

TEST(fp8_schedules_are_right_on_ragged_shapes) {
    need_hopper();
    tune_at_random("fp8", "gemm", 12, 12,
                   NAMES("dtype=f8e4m3,m=2101,n=2312,k=848",
                         "dtype=f8e4m3,m=130,n=1000,k=2320,block_scales=1,activation=swiglu"));
}

TEST(portable_schedules_are_right_on_ragged_shapes) {
    tune_at_random("portable", built_in_where("gemm", "PATH == 'portable'", PORTABLE_PATH, "{}"),
                   12, 12, NAMES(FEW_ROWS, "m=701,n=520,k=840," EXPERTS));
}

// Between them these have every feature, odd sizes, and empty groups.
#define MIXTURES                                                                                   \
    "m=301,n=333,k=1027,dtype=f16,bias=1,activation=gelu,residual=1",                              \
        "m=301,n=200,k=520,groups=19,activation=swiglu,bias=1,residual=1"
#define FP8_MIXTURE "m=301,n=333,k=1027,dtype=f8e4m3,groups=3,block_scales=1,residual=1"

static const char *plain_kernel(const char *constraints) {
    return built_in_where("gemm", format(PLAIN_SCHEDULE "; %s", constraints), "", NO_CHECK_SHAPES);
}

TEST(the_smallest_shapes_and_every_epilogue_are_right) {
    const char *kernel = plain_kernel("SPLIT_K in [1, 3]; KEPT == 2; m * n > 1 or not routed");
    tune_at_random("edges", kernel, 9, 1,
                   NAMES("m=1,n=1,k=1", "m=1,n=4099,k=9", "m=300,n=1,k=4099", MIXTURES,
                         "m=77,n=328,k=1104,activation=swiglu,dtype=f16"));
}

TEST(exact_gelu_is_right) {
    tune_at_random("erf", plain_kernel("SPLIT_K in [1, 3]; not routed"), 9, 1,
                   NAMES("m=301,n=333,k=1027,dtype=f16,bias=1,activation=gelu_erf",
                         "m=77,n=328,k=1104,activation=gelu_erf,residual=1"));
}

TEST(fp8_inputs_are_right_with_every_epilogue) {
    need_hopper();
    tune_at_random("scaled", plain_kernel("SPLIT_K in [1, 3]"), 9, 1,
                   NAMES(FP8_MIXTURE, "m=70,n=200,k=1040,dtype=f8e4m3,activation=gelu,bias=1",
                         "m=70,n=200,k=1040,dtype=f8e4m3,activation=swiglu,groups=4"));
}

static const char *thin_kernel(const char *constraints) {
    return built_in_where("gemm", constraints, "`PATH`: `thin`, `FUSED_NORM`: 1", NO_CHECK_SHAPES);
}

TEST(thin_schedules_are_right_on_ragged_shapes) {
    tune_at_random("thin", thin_kernel("thin"), 8, 8,
                   NAMES("m=1,n=1000,k=2312", "m=2,n=333,k=1027,dtype=f16,bias=1,activation=gelu",
                         "m=3,n=328,k=4104,activation=swiglu,bias=1,residual=1",
                         "m=7,n=1001,k=9,residual=1", FEW_ROWS));
}

// An epsilon this large changes the result, so leaving it out would show.
#define NORM "norm=1,epsilon=0.25"

TEST(the_fused_norm_is_right) {
    tune_at_random("fused", thin_kernel("thin; FUSED_NORM"), 6, 6,
                   NAMES("m=1,n=1000,k=2312,activation=swiglu," NORM,
                         "m=3,n=1001,k=72,dtype=f16,add_one=1," NORM,
                         "m=13,n=328,k=1104,bias=1,residual=1," NORM));
}

TEST(the_separate_norm_is_right_before_every_path) {
    tune_at_random("normed", plain_kernel("SPLIT_K == 1"), 2, 1,
                   NAMES("m=77,n=328,k=1104,activation=swiglu," NORM,
                         "m=130,n=200,k=1027,dtype=f16,groups=3,add_one=1," NORM));
    tune_at_random(
        "apart", built_in_where("gemm", "thin; not FUSED_NORM", "`PATH`: `thin`", NO_CHECK_SHAPES),
        3, 3, NAMES("m=1,n=1000,k=1027," NORM, "m=16,n=328,k=1104," NORM));
}

// The shortlist has no entry that suits experts, and they are tuned all the same.
TEST(the_shortlist_brings_the_thin_path_where_it_suits) {
    json_t *rows = tune_at_random("listed", "gemm", 1, 1,
                                  NAMES("m=1,n=264,k=520,norm=1,epsilon=1e-5", "m=16,n=264,k=520",
                                        "m=4,n=264,k=520,groups=2"));
    row_with(rows, "{`THIN_M`: 1, `FUSED_NORM`: 1, `DEPENDENT`: 1}");
    row_with(rows, "{`THIN_M`: 4}");
    row_with(rows, "{`PATH`: `thin`, `THIN_M`: 16}");
}

// Both of these tiles end in 16 columns.
TEST(the_shortlists_dependent_tiles_are_right_on_ragged_shapes) {
    need_hopper();
    json_t *rows = tune_at_random("dependent", "gemm", 1, 2,
                                  NAMES("m=29,n=6151,k=520,bias=1,residual=1",
                                        "m=19,n=14328,k=264,activation=swiglu,dtype=f16"));
    row_with(rows, "{`TILE_N`: 48, `PREFETCH`: 1}");
    row_with(rows, "{`TILE_N`: 224, `PREFETCH`: 1}");
}

// With 132 SMs, these sizes bring every width of tile.
TEST(the_shortlists_tiles_for_few_rows_are_right_on_ragged_shapes) {
    need_hopper();
    tune_at_random("wave", "gemm", 1, 2,
                   NAMES("m=1,n=4100,k=520", "m=2,n=6151,k=520,bias=1",
                         "m=16,n=12001,k=520,residual=1", "m=5,n=8001,k=264,activation=swiglu",
                         "m=16,n=20001,k=264", "m=9,n=24001,k=264",
                         "m=16,n=14328,k=264,activation=swiglu", "m=13,n=33001,k=264,dtype=f16"));
}

TEST(the_thin_path_passes_the_sanitizer) {
    need_program("compute-sanitizer");
    json_t *rows = tune_at_random("checked", thin_kernel("thin"), 2, 2,
                                  NAMES("m=3,n=333,k=1104,activation=swiglu,residual=1," NORM,
                                        "m=13,n=333,k=1027,bias=1," NORM)),
           *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        expect_sanitized("checked", row, "memcheck");
        expect_sanitized("checked", row, "racecheck");
    }
}

TEST(mixed_features_pass_the_sanitizer) {
    need_program("compute-sanitizer");
    const char *kernel = plain_kernel("KEPT == 2; SPLIT_K == 1 or SPLIT_K == 3 and hopper");
    json_t *rows = tune_at_random("mixed", kernel, 9, 1,
                                  is_hopper() ? NAMES(MIXTURES, FP8_MIXTURE) : NAMES(MIXTURES)),
           *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        expect_sanitized("mixed", row, "memcheck");
        if (json_integer_at(json_object_get(row, "shape"), "groups") > 1)
            expect_sanitized("mixed", row, "synccheck");
        if (string_equal(json_text_at(json_object_get(row, "config"), "PATH"), "portable"))
            expect_sanitized("mixed", row, "racecheck");
    }
}

// Four of the 32 blocks have an outlier channel, and with it 82% of the energy.
TEST(routing_keeps_the_blocks_with_outliers) {
    need_hopper();
    json_t *rows = tune_at_random("outliers", plain_kernel("hopper; not split"), 9, 6,
                                  NAMES("m=512,n=512,k=4096"));
    double uniform = json_number_at(row_with(rows, "{`LOW`: `fp8`, `KEPT`: 0}"), "error");
    json_t *kept = row_with(rows, "{`LOW`: `fp8`, `KEPT`: 2}");
    double routed = json_number_at(kept, "error");
    expect(uniform > 2e-2 && routed < 1.7e-2, "uniform FP8 gave %g, and routed %g", uniform,
           routed);
    const char *cells = preview_cells(json_array_get(detail(kept, "previews"), 0));
    for (size_t first = 0; first < 32; first += 8)
        expect(occurrences(format("%.8s", cells + first), "1") == 1, "it kept %s", cells);
}

RUN_TESTS(T(hopper_schedules_are_right_on_ragged_shapes),
          T(routed_schedules_are_right_on_ragged_shapes),
          T(fp8_schedules_are_right_on_ragged_shapes),
          T(portable_schedules_are_right_on_ragged_shapes),
          T(the_smallest_shapes_and_every_epilogue_are_right), T(exact_gelu_is_right),
          T(fp8_inputs_are_right_with_every_epilogue), T(thin_schedules_are_right_on_ragged_shapes),
          T(the_fused_norm_is_right), T(the_separate_norm_is_right_before_every_path),
          T(the_shortlist_brings_the_thin_path_where_it_suits),
          T(the_shortlists_dependent_tiles_are_right_on_ragged_shapes),
          T(the_shortlists_tiles_for_few_rows_are_right_on_ragged_shapes),
          T(the_thin_path_passes_the_sanitizer), T(mixed_features_pass_the_sanitizer),
          T(routing_keeps_the_blocks_with_outliers))
