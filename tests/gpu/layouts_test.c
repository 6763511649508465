// The layout suite on the CUDA back end, and the built-ins on views.
#include "tests/support/gpu_kernels.h"
#include "tests/support/layout_suite.h"
#include "tests/support/needs.h"

__attribute__((constructor)) static void choose_the_gpu(void) {
    suite_on_gpu = true;
}

static void expect_agreement(const char *const *command) {
    need_modules("torch, triton");
    set_variable("PYTHONPATH", "python");
    expect_text(expect_status(finish(start_command(command, NULL)), 0).out, "The views agree");
}

#define SCRIPT(...)                                                                                \
    NAMES("python3", "-B", "tests/fixtures/operators/strided_on_gpu.py", __VA_ARGS__)

// Its one configuration is a finalist, and so is also checked on other strides.
static void tune_attention(const char *name, const char *settings, const char *budget) {
    const char *small = "{`check_shapes`: [{`length`: 77, `kv_length`: 101}]}";
    succeed("tune", built_in_where("attention", "True", settings, small), "--name", name, budget,
            "--trials=1", "--shape=batch=2,heads=8,kv_heads=2,length=333");
}

TEST(attention_takes_the_slices_of_a_fused_tensor) {
    const char *include = cuda_include();
    need_program("cc");
    tune_attention("plain", is_hopper() ? "`CLUSTER`: 2" : "", "--max-error=1e-3");
    tune_attention(
        "portable",
        "`PATH`: `portable`, `TILE_N`: 64, `WARPGROUPS`: 1, `PING_PONG`: 0, `OVERLAP`: 0",
        "--max-error=1e-3");
    tune_attention("routed", is_hopper() ? "`LOW`: `int8_fp8`" : "`LOW`: `int8`",
                   "--max-error=0.2");
    for (const char *const *name = NAMES("plain", "portable", "routed"); *name; name++) {
        succeed("export", *name, "--format=library", "-o", sandbox("attention_tuned.h"));
        expect_status(run_program("cc", "-I", include, "-I", sandbox(""),
                                  "tests/fixtures/export/fused_qkv.c", sandbox("attention_tuned.c"),
                                  cuda_stubs_option(), "-lcuda", "-lm", "-o", sandbox("fused")),
                      0);
        expect_status(run_program(sandbox("fused")), 0);
    }
    expect_agreement(SCRIPT("attention", "plain", "portable", "routed"));
}

TEST(rope_and_the_row_kernels_take_views) {
    succeed("tune", "rope", "--name=rope", "--trials=1", "--shape=tokens=64,max_positions=100");
    succeed("tune", "rmsnorm", "--name=rmsnorm", "--trials=1", "--shape=rows=64,columns=512");
    succeed("tune", "swiglu", "--name=swiglu", "--trials=1", "--shape=rows=64,columns=1024");
    succeed("tune", "cross_entropy", "--name=cross_entropy", "--trials=1",
            "--shape=rows=64,classes=1024,gradient=1");
    expect_agreement(SCRIPT("row_kernels"));
}

TEST(a_triton_function_is_tuned_on_views) {
    expect_agreement(SCRIPT("triton_function"));
}

RUN_TESTS(LAYOUT_SUITE T(attention_takes_the_slices_of_a_fused_tensor),
          T(rope_and_the_row_kernels_take_views), T(a_triton_function_is_tuned_on_views))
