// With no GPU: attention's CUDA source runs on the CPU, and agrees with PyTorch. The GPU tests run
// all of these scripts' cases; here a few keep the compile time down.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"

static void expect_agreement(const char *script, const char *path, const char *cases) {
    need_nvrtc();
    need_program("g++");
    need_modules("torch, safetensors");
    use_lasting_compile_cache();
    set_variable("PYTHONPATH", "bench");
    Run run =
        run_program("python3", "-B", "tests/fixtures/emulated_gpu/emulate.py", sandbox("binaries"),
                    format("tests/fixtures/attention/%s", script), path, cases);
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(a_block_mask_of_flex_attention_is_followed) {
    expect_agreement("features.py", "hopper", "blocks_of_flex");
}

TEST(the_soft_cap_is_right_at_head_dim_256) {
    expect_agreement("features.py", "hopper", "wide_cap");
}

TEST(stripes_over_the_budget_are_redone) {
    expect_agreement("guarded.py", "hopper", "redo");
}

TEST(linear_weights_add_little_error) {
    expect_agreement("fp8_tiles.py", "hopper", "linear_speculating");
}

TEST(the_operator_takes_block_masks_and_the_mods_tensors) {
    need_nvrtc();
    need_modules("torch");
    use_lasting_compile_cache();
    made_start("kernels/attention", "masks");
    for (const char *const *shape =
             NAMES("causal=1", "mask_block=128", "mask_block=128,mask_by_head=1", "score_mod=bias");
         *shape; shape++)
        made_row(made_target("H100", 90, 132, format("head_dim=64,%s", *shape)), "", 1, 0);
    made_store();
    set_variable("PYTHONPATH", "python");
    Run run =
        run_program("python3", "-B", "tests/fixtures/attention/operator_masks.py", "masks", "meta");
    expect_text(expect_status(run, 0).out, "The shapes are found");
}

RUN_TESTS(T(a_block_mask_of_flex_attention_is_followed), T(the_soft_cap_is_right_at_head_dim_256),
          T(stripes_over_the_budget_are_redone), T(linear_weights_add_little_error),
          T(the_operator_takes_block_masks_and_the_mods_tensors))
