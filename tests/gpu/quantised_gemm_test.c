// quantised_gemm and pack_weights against their references, and together against PyTorch.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

enum { TRIALS = 5 };
#define THIN "m=13,n=200,k=1104,"
#define TALL "m=300,n=600,k=392,"
#define AS_IT_IS "{`check_shapes`: null}"

// Rounding the output alone gives 1.7e-3 in BF16 and 2.1e-4 in FP16.
static double rounding_limit(const json_t *row) {
    const char *dtype = json_text_at(json_object_get(row, "shape"), "dtype");
    return string_equal(dtype, "f16") ? 2.6e-4 : 2e-3;
}

// No trial may fail. Finalists meet the check shapes too.
static void expect_samples_right(const char *const *shapes) {
    const char *kernel = built_in_where("quantised_gemm", "True", "", "{}");
    for (; *shapes; shapes++) {
        static int seed;
        const char *name = format("product-%d", ++seed);
        succeed("tune", kernel, "--name", name, "--strategy=random", "--shape", *shapes,
                format("--trials=%d", TRIALS), format("--seed=%d", seed));
        results_within(name, TRIALS, rounding_limit);
    }
}

TEST(four_bits_are_right) {
    expect_samples_right(NAMES(THIN "zero_points=1", TALL "dtype=f16,group_size=32",
                               THIN "weights=table,group_size=16"));
}

TEST(eight_bits_are_right) {
    expect_samples_right(NAMES(TALL "weights=int8,zero_points=1,group_size=64",
                               THIN "weights=int8,zero_points=1,group_size=0,dtype=f16",
                               THIN "weights=fp8,group_size=0",
                               THIN "weights=fp8,group_size=256,dtype=f16"));
}

TEST(unrounded_and_constant_weights_are_right) {
    expect_samples_right(NAMES(THIN "round_weights=0,constant_b=1,zero_points=1,activation=swiglu",
                               TALL "round_weights=0,constant_b=1,dtype=f16,zero_points=1",
                               THIN "round_weights=0,weights=int8,group_size=256,groups=3"));
}

TEST(epilogues_experts_and_adapters_are_right) {
    expect_samples_right(
        NAMES("m=90,n=72,k=264,groups=35,activation=swiglu,bias=1,act_order=1,rank=16",
              "m=70,n=131,k=333,activation=gelu,bias=1,residual=1,rank=6,weights=int8,group_size=0",
              TALL "activation=gelu_erf,residual=1,rank=40"));
}

TEST(the_shortlist_is_right) {
    need_hopper();
    succeed("tune", "quantised_gemm", "--name=shortlist", "--trials=1", "--timing=rotating",
            "--shape=m=1,n=328,k=2048,constant_b=1,round_weights=0", "--shape=m=64,n=328,k=2048",
            "--shape=m=600,n=520,k=384,constant_b=1");
    results_within("shortlist", 12, rounding_limit);
}

// With no channel kept, four bits cost about a tenth.
static double routing_limit(const json_t *row) {
    const json_t *config = json_object_get(row, "config");
    bool is_exact =
        json_integer_at(config, "KEPT") == 16 && json_integer_at(config, "KEPT_BITS") == 16;
    return is_exact ? rounding_limit(row) : 0.15;
}

static double error_with(const json_t *rows, const char *config) {
    return json_number_at(row_with(rows, config), "error");
}

TEST(routing_lowers_the_error_and_wins_only_within_the_budget) {
    const char *kernel = built_in_where(
        "quantised_gemm",
        "PATH == ('wgmma' if arch == 90 else 'portable');TILE_M == 32;WARPGROUPS == 1;SLICES == 2;"
        "STAGES == 3;SM_BLOCKS == (2 if arch == 90 else 1);SPLIT_K == 1;"
        "PERSISTENT == DEPENDENT == PREFETCH == STREAM_B == 0;"
        "KEPT == 0 or (FORMAT == 'int4' and KEPT == 2) or (KEPT == 16 and KEPT_BITS == 16)",
        "", AS_IT_IS);
    json_t *winner =
        first_winner(succeed("tune", kernel, "--name=routed", "--json", "--strategy=exhaustive",
                             "--shape=m=16,n=136,k=2048,weights=tuned,zero_points=1"));
    assert_int_equal(json_integer_at(json_object_get(winner, "config"), "KEPT"), 16);
    json_t *rows = results_within("routed", 8, routing_limit);
    double narrow = error_with(rows, "{`KEPT`: 0, `FORMAT`: `int4`}");
    assert_true(error_with(rows, "{`KEPT`: 0, `FORMAT`: `int8`}") < narrow / 10);
    assert_true(error_with(rows, "{`KEPT`: 0, `FORMAT`: `fp8`}") < narrow / 3);
    // The two outlier channels have four fifths of the energy.
    for (const char *const *run = NAMES("block", "channel"); *run; run++)
        for (int bits = 8; bits <= 16; bits += 8)
            assert_true(error_with(rows, format("{`KEPT`: 2, `KEPT_BITS`: %d, `ROUTE_BY`: `%s`}",
                                                bits, *run)) < 0.6 * narrow);
}

static double no_error(const json_t *row) {
    (void)row;
    return 1e-9;
}

#define PACKING(shape) "--shape=n=72,k=200," shape

TEST(packing_is_exact_from_every_source) {
    succeed("tune", "pack_weights", "--name=packing",
            PACKING("source=awq,zero_points=1,group_size=32"),
            PACKING("source=gptq,zero_points=1,act_order=1,weights=int8,group_size=64,dtype=f16"),
            PACKING("source=gptq_v2,zero_points=1"),
            PACKING("source=compressed_tensors,zero_points=1,group_size=0,scale_type=bf16"),
            PACKING("source=plain,weights=fp8,scale_type=f32,group_size=256"),
            PACKING("source=bitsandbytes,weights=table,group_size=64"),
            PACKING("source=dense,zero_points=1"), PACKING("source=dense,weights=fp8,group_size=0"),
            PACKING("source=dense,weights=table,group_size=16"));
    results_within("packing", 9, no_error);
}

static void expect_sanitizer_clean(const char *name, const char *kernel, const char *shape,
                                   const char *config) {
    need_program("compute-sanitizer");
    succeed("tune", built_in_where(kernel, "True", config, AS_IT_IS), "--name", name, "--trials=1",
            "--max-error=0.5", "--shape", shape);
    const json_t *row = json_array_get(results_within(name, 1, routing_limit), 0);
    expect_sanitized(name, row, "memcheck");
    expect_sanitized(name, row, "synccheck");
    // As for gemm, racecheck runs on the portable path.
    if (!string_equal(json_text_at(json_object_get(row, "config"), "PATH"), "wgmma"))
        expect_sanitized(name, row, "racecheck");
}

TEST(the_sanitizer_passes_a_cluster_of_experts) {
    need_hopper();
    expect_sanitizer_clean("cluster", "quantised_gemm",
                           "m=21,n=72,k=1104,groups=3,activation=swiglu,bias=1,act_order=1,rank=6",
                           "`TILE_M`: 8, `STAGES`: 2, `SPLIT_K`: 3");
}

TEST(the_sanitizer_passes_weights_that_load_early) {
    need_hopper();
    expect_sanitizer_clean("early", "quantised_gemm",
                           "m=3,n=72,k=1104,round_weights=0,constant_b=1",
                           "`TILE_M`: 8, `STAGES`: 2, `SPLIT_K`: 3, `DEPENDENT`: 1, `PREFETCH`: 2");
}

TEST(the_sanitizer_passes_routing_on_the_portable_path_and_packing) {
    expect_sanitizer_clean("portable", "quantised_gemm", "m=5,n=71,k=1096,weights=tuned,residual=1",
                           "`PATH`: `portable`, `SM_BLOCKS`: 1, `SPLIT_K`: 2, `MERGE`: `launch`,"
                           "`KEPT`: 2, `KEPT_BITS`: 8");
    expect_sanitizer_clean("packed", "pack_weights", "n=77,k=333,zero_points=1,act_order=1", "");
}

TEST(the_operators_agree_with_pytorch) {
    need_modules("torch");
    const char *gptq = "dtype=f16,group_size=64,zero_points=1,act_order=1",
               *fp8 = "dtype=f16,weights=fp8,group_size=0", *sizes = "--shape=m=5,n=200,k=384";
    succeed("tune", "pack_weights", "--name=layers/pack_weights", format(PACKING("%s"), gptq),
            format(PACKING("%s,source=dense"), fp8));
    // Only the routed shape has a choice of what to keep, and it is given none.
    const char *kernel = built_in_where("quantised_gemm", "not routed or ROUTE_BY == 'channel'",
                                        "`KEPT`: 1, `ROUTE_BY`: `channel`", AS_IT_IS);
    succeed("tune", kernel, "--name=layers/quantised_gemm", "--trials=1", "--max-error=0.5",
            format("%s,%s,rank=16", sizes, gptq),
            format("%s,%s,groups=2,activation=swiglu", sizes, fp8),
            format("%s,dtype=f16,weights=tuned", sizes));
    set_variable("PYTHONPATH", "python");
    Run run =
        run_program("python3", "-B", "tests/fixtures/quantised_gemm/as_operators.py", "layers");
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(the_libraries_serve_shapes_that_were_not_tuned) {
    need_modules("torch");
    set_variable("PYTHONPATH", "bench");
    const struct {
        const char *kernel, *tuned, *other, *unread;
    } cases[] = {
        {"quantised_gemm", THIN "bias=1,rank=8", "m=3,n=1000,k=520",
         "residuals,group_starts,table,order,w,channel_energy"},
        {"pack_weights", "n=72,k=200,source=dense", "n=130,k=999",
         "codes,scales,zeros,g_idx,table,order"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *kernel = cases[i].kernel, *header = sandbox(format("%s_tuned.h", kernel));
        succeed("tune", built_in_where(kernel, "True", "", AS_IT_IS), "--name", kernel,
                "--trials=1", "--shape", cases[i].tuned);
        succeed("export", kernel, "--format=library", "-o", header);
        Run run = run_program("python3", "-B", "tests/fixtures/export/torch_built_in.py", kernel,
                              header, cases[i].other, cases[i].unread);
        expect_text(expect_status(run, 0).out, "The library agrees");
    }
}

RUN_TESTS(T(the_shortlist_is_right), T(four_bits_are_right), T(eight_bits_are_right),
          T(unrounded_and_constant_weights_are_right), T(epilogues_experts_and_adapters_are_right),
          T(routing_lowers_the_error_and_wins_only_within_the_budget),
          T(packing_is_exact_from_every_source), T(the_sanitizer_passes_a_cluster_of_experts),
          T(the_sanitizer_passes_weights_that_load_early),
          T(the_sanitizer_passes_routing_on_the_portable_path_and_packing),
          T(the_operators_agree_with_pytorch), T(the_libraries_serve_shapes_that_were_not_tuned))
