// With no GPU: the libraries of the built-ins compile cleanly, and on shapes that were
// not tuned they launch the binaries and grids that the tuner would.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"

static void expect_launches(const char *kernel, const char *gpu, const json_t *plan) {
    set_variable("GPU", gpu);
    set_variable("SIZES", ""); // so no argument is printed
    set_variable("CUBIN", sandbox("launched.cubin"));
    const char *line = expect_status(run_program(sandbox(kernel)), 0).out;
    size_t index;
    json_t *planned;
    json_array_foreach (json_object_get(plan, "launches"), index, planned) {
        json_object_update(planned, parse("{`arguments`: [], `stream`: 0}"));
        expect(json_equal(planned, keep_json(json_loads(line, JSON_DISABLE_EOF_CHECK, NULL))),
               "expected\n%s\nand got\n%s", keep(json_to_line(planned)), line);
        line = strchr(line, '\n') + 1;
    }
    assert_string_equal(line, "");
    expect_status(run_program("cmp", sandbox("launched.cubin"), sandbox("compiled.cubin")), 0);
}

// An H100 is tuned to `config` and an A100 to its default. `sizes` change the shape for the call.
static void expect_library_serves(const char *kernel, const char *variant, const char *config,
                                  const char *sizes) {
    const char *include = cuda_include(), *header = sandbox("tuned.h");
    made_start(format("kernels/%s", kernel), kernel);
    made_row(made_target("H100", 90, 132, variant), config, 1, 1e-3);
    made_row(made_target("A100", 80, 108, variant), "", 2, 1e-3);
    made_store();
    succeed("export", kernel, "--format=library", "-o", header);
    expect_status(run_program("cc", "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow",
                              "-pedantic", "-Werror", "-c", sandbox("tuned.c"), "-o",
                              sandbox("tuned.o")),
                  0);

    AUTO_TEXT Text changes = {0};
    AUTO_FREE char *list = string_copy(sizes);
    for (char *rest = list; rest;)
        text_printf(&changes, "shape.%s;", strsep(&rest, ","));
    expect_status(run_program("cc", "-D_GNU_SOURCE", "-I", include, "-include", header,
                              format("-DKERNEL=%s", kernel), format("-DCHANGES=%s", changes.bytes),
                              "tests/fixtures/export/launch_built_in.c",
                              "tests/fixtures/export/recording_driver.c", sandbox("tuned.o"), "-o",
                              sandbox(kernel)),
                  0);
    bool replaces_variant = strncmp(variant, sizes, strcspn(variant, "=") + 1) == 0;
    const char *shape = replaces_variant ? format("--shape=%s", sizes)
                                         : format("--shape=%s,%s", variant, sizes),
               *binary = sandbox("compiled.cubin");
    expect_launches(kernel, "90 132 H100",
                    output_json(succeed("compile", kernel, "--json", "--arch=sm_90a", shape, "-o",
                                        binary, "--config", config)));
    expect_launches(
        kernel, "80 108 A100",
        output_json(succeed("compile", kernel, "--json", "--arch=sm_80", shape, "-o", binary)));
}

TEST(gemm_serves_a_ragged_shape) {
    expect_library_serves("gemm", "bias=1,activation=gelu", "BAND=4", "m=333,n=1000,k=776");
}

TEST(gemm_serves_few_rows_with_a_fused_norm) {
    use_new_home("few-rows");
    expect_library_serves(
        "gemm", "m=4,norm=1,epsilon=1e-5,activation=swiglu",
        "PATH=thin,THIN_M=4,FUSED_NORM=1,DEPENDENT=1,PREFETCH=1,TILE_M=64,TILE_N=128,"
        "STAGES=2,WARPGROUPS=1,CLUSTER_M=1,BAND=1,OVERLAP=0,STORE_BUFFERS=0",
        "n=776,k=1000");
}

TEST(rmsnorm_serves_odd_columns_and_another_epsilon) {
    expect_library_serves("rmsnorm", "residual=1,fp8_output=1", "THREADS=64,BLOCK_ROWS=4",
                          "rows=50001,columns=50257,epsilon=1e-6");
}

TEST(swiglu_serves_over_32_bits_of_elements) {
    expect_library_serves("swiglu", "packed=1,dtype=f16", "UNROLL=2", "rows=100001,columns=50257");
}

TEST(layernorm_and_geglu_serve_other_sizes) {
    expect_library_serves("layernorm", "dtype=f16", "THREADS=64,BLOCK_ROWS=4",
                          "rows=7,columns=50257");
    expect_library_serves("geglu", "activation=gelu_erf", "UNROLL=2", "rows=7,columns=50257");
}

TEST(rope_serves_heads_that_need_narrower_vectors) {
    expect_library_serves("rope", "interleaved=1", "UNROLL=3",
                          "tokens=1,heads=5,head_dim=80,rotary_dim=20");
}

TEST(cross_entropy_serves_another_vocabulary) {
    expect_library_serves("cross_entropy", "gradient=1", "CLUSTER=2,KEPT_KIB=192",
                          "rows=7,classes=262147");
}

TEST(decode_attention_serves_another_batch_and_routing) {
    expect_library_serves("decode_attention", "cache=int4,rotation=64,recent_pages=8",
                          "SCHEDULE=even,SPLITS=4,MERGE=cluster",
                          "batch=5,length=100001,sink_pages=1,window=777");
}

TEST(guarded_attention_serves_another_budget_and_length) {
    use_lasting_compile_cache();
    expect_library_serves("attention", "error_budget=0.01", "LOW=int8_fp8,LAYOUT=guarded",
                          "error_budget=0.003,batch=3,length=5001");
}

TEST(cache_append_serves_a_prefill) {
    expect_library_serves("cache_append", "cache=fp8,routed=1", "UNROLL=4",
                          "tokens=100001,heads=7");
}

TEST(the_reducing_products_serve_other_sizes) {
    expect_library_serves("sample", "noise=none", "EVEN_WAVES=0", "batch=301,vocabulary=50257");
    expect_library_serves("maxsim", "layout=packed", "WAVES=2",
                          "queries=9,documents=77,packed_tokens=5003");
    expect_library_serves("linear_cross_entropy", "gradients=both", "BAND=4",
                          "tokens=1500,vocabulary=50257");
}

RUN_TESTS(T(guarded_attention_serves_another_budget_and_length),
          T(the_reducing_products_serve_other_sizes),
          T(decode_attention_serves_another_batch_and_routing), T(cache_append_serves_a_prefill),
          T(gemm_serves_a_ragged_shape), T(gemm_serves_few_rows_with_a_fused_norm),
          T(rmsnorm_serves_odd_columns_and_another_epsilon),
          T(swiglu_serves_over_32_bits_of_elements), T(layernorm_and_geglu_serve_other_sizes),
          T(rope_serves_heads_that_need_narrower_vectors),
          T(cross_entropy_serves_another_vocabulary))
