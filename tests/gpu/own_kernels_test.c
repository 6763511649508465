// Users' kinds of kernel on a GPU: C++ with structs and constants, host code, and Triton.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"
#include "tests/support/own_kernels.h"

static double fp16_limit(const json_t *row) {
    (void)row;
    return 1e-3;
}

static json_t *tuned_whole(const char *kernel, const char *name, const char *timing, size_t rows) {
    succeed("tune", kernel, "--name", name, "--strategy=exhaustive", "--timing", timing,
            "--compile-timeout=10m");
    return results_within(name, rows, fp16_limit);
}

TEST(templates_structs_and_constants_reach_the_gpu) {
    tuned_whole("tests/fixtures/cpp", "cpp", "cold", 2);
}

TEST(the_sanitizer_sees_into_a_template) {
    need_program("compute-sanitizer");
    const char *kernel = variant_of(
        "tests/fixtures/cpp",
        "{`tensors`: {`y`: {`constant`: true}},"
        " `reference`: `default`, `launches`: [{`function`: `ops::mark`, `template`: [`DOUBLED`],"
        " `grid`: [`n`], `block`: [1], `arguments`: [`y`]}]}");
    write_file(format("%s/smooth.cu", kernel),
               "namespace ops {\ntemplate <bool OVERRUNS> __global__ void mark(float *y) {\n"
               "    y[blockIdx.x] = 1;\n    if (OVERRUNS) y[blockIdx.x + 1] = 1;\n}\n}\n");
    succeed("tune", kernel, "--name", "marks", "--strategy=exhaustive");
    Run run =
        tiletune("rerun", "marks", "--config", "TILE=64,DOUBLED=true", "--sanitizer", "memcheck");
    expect_text(expect_status(run, 1).out, "Invalid __global__ write of size 4");
}

TEST(paged_attention_agrees_with_its_reference_directly_and_as_a_graph) {
    need_nvcc();
    const char *kernel = variant_of(
        "examples/paged_attention",
        "{`shapes`: [{`batch`: 5, `heads`: 8, `kv_heads`: 2, `longest`: 700, `page`: 16}],"
        " `parameters`: {`WARPS`: [2, 4], `TOKENS_IN_FLIGHT`: [2, 8], `PARTS`: [1, 32]}}");
    json_t *split = row_with(tuned_whole(kernel, "paged", "cold", 8),
                             "{`WARPS`: 2, `TOKENS_IN_FLIGHT`: 8, `PARTS`: 32}");
    assert_int_equal(json_integer_value(detail(split, "workspace_bytes")),
                     sizeof(float) * 130 * 5 * 8 * 32);
    tuned_whole(kernel, "paged-graph", "cold-graph", 8);
    tuned_whole(kernel, "paged-rotating", "rotating", 8);
    need_program("compute-sanitizer");
    expect_sanitized("paged", split, "memcheck");
}

TEST(each_of_cutlasss_schedules_agrees_with_cublas) {
    need_hopper();
    const char *kernel = cutlass_example(
        "{`shapes`: [{`m`: 300, `n`: 520, `k`: 4096}], `parameters`: {`BLOCK_ROWS`: [64, 128],"
        " `BLOCK_COLUMNS`: [128], `CLUSTER_ROWS`: [1, 2], `CLUSTER_COLUMNS`: [1], "
        "`RASTER_SWIZZLE`: [1]}}");
    tuned_whole(kernel, "cutlass", "cold", 6);
}

TEST(triton_agrees_with_pytorch_directly_and_as_a_graph) {
    need_python("torch, triton");
    const char *kernel =
        variant_of("examples/triton_matmul",
                   "{`shapes`: [{`m`: 512, `n`: 384, `k`: 1024}], `parameters`: {`BLOCK_M`: [64, "
                   "128], `BLOCK_N`: [128],"
                   " `BLOCK_K`: [32], `GROUP`: [4], `num_warps`: [4, 8], `num_stages`: [3]}}");
    json_t *rows = tuned_whole(kernel, "triton", "cold", 4);
    expect_no_text(keep(json_to_line(rows)), "Not compiled ahead");
    tuned_whole(kernel, "triton-graph", "cold-graph", 4);
    tuned_whole(kernel, "triton-rotating", "rotating", 4);
}

TEST(a_triton_kernel_that_faults_costs_one_trial) {
    need_python("torch, triton");
    const char *kernel = variant_of(
        "tests/fixtures/python", "{`device`: `cuda`, `arrays`: `torch`,"
                                 " `parameters`: {`WAY`: [`plain`, `wild`, `overruns`, `waits`]}}");
    write_file(
        format("%s/scaled.py", kernel),
        "import triton, triton.language as tl\n"
        "@triton.jit\n"
        "def poke(y, where): tl.store(y + where, 0.0)\n"
        "def scaled(y, x, a, n, WAY, X):\n"
        "    y.add_(x, alpha=a)\n"
        "    if WAY in ('wild', 'overruns'): poke[(1,)](y, 1 << 40 if WAY == 'wild' else 2 * n)\n"
        "    if WAY == 'waits': y.sum().item()\n"
        "def exact(y, x): y += x / 2\n");
    succeed("tune", kernel, "--name", "faults", "--strategy=exhaustive");
    json_t *rows = results_of("faults");
    expect_way(rows, "plain", "ok", "");
    expect_way(rows, "wild", "crash", "");
    expect_way(rows, "overruns", "wrong", "past the end of \"y\"");
    expect_way(rows, "waits", "ok", "");
}

RUN_TESTS(T(templates_structs_and_constants_reach_the_gpu), T(the_sanitizer_sees_into_a_template),
          T(paged_attention_agrees_with_its_reference_directly_and_as_a_graph),
          T(each_of_cutlasss_schedules_agrees_with_cublas),
          T(triton_agrees_with_pytorch_directly_and_as_a_graph),
          T(a_triton_kernel_that_faults_costs_one_trial))
