// A small model's campaign on the built-ins.
#include "tests/support/harness.h"
#include "tests/support/needs.h"

TEST(a_mixture_of_experts_is_tuned_exported_and_gated) {
    const char *header = sandbox("model.h");
    const char *config = write_file(
        "config.json", keep(json_to_line(parse(
                           "{`model_type`: `qwen3_moe`, `hidden_size`: 512, `num_attention_heads`: "
                           "4, `num_key_value_heads`: 4,"
                           " `num_experts`: 8, `num_experts_per_tok`: 2, `vocab_size`: 5003}"))));
    json_t *report = output_json(succeed("tune", "--model", config, "--tokens=77", "--trials=1",
                                         "--set=fuse_swiglu=0", "--json", "-o", header));
    assert_int_equal(json_array_size(json_object_get(report, "best")), 13);
    expect_text(succeed("check", header).out,
                "is true of attention, cross_entropy, gemm, rmsnorm, rope, swiglu.");
}

TEST(a_decoding_step_is_tuned_with_its_paged_cache) {
    const char *header = sandbox("model.h");
    const char *config = write_file(
        "config.json", keep(json_to_line(parse("{`model_type`: `gemma2`, `hidden_size`: 512, "
                                               "`sliding_window`: 128, `vocab_size`: 5003}"))));
    succeed("tune", "--model", config, "--tokens=3", "--trials=1", "-o", header,
            "--set=decode=4,context=300,cache=int8,loss=0", "--no-whole-pass");
    expect_text(succeed("check", header).out,
                "is true of cache_append, decode_attention, geglu, gemm, rmsnorm.");
}

static void expect_patched_model_agrees(const char *name) {
    need_modules("torch, transformers");
    set_variable("PYTHONPATH", "python");
    Run run = run_program("python3", "-B", "tests/fixtures/patch/on_gpu.py", name, sandbox(name));
    expect_text(expect_status(run, 0).out, "transformers agrees");
}

TEST(a_patched_llama_decodes_in_a_graph_and_its_pass_is_timed) {
    expect_patched_model_agrees("llama");
}

TEST(a_patched_gemma_has_its_norms_windows_and_scale) {
    expect_patched_model_agrees("gemma");
}

TEST(a_patched_model_takes_narrow_weights_and_a_narrow_cache_under_a_budget) {
    expect_patched_model_agrees("narrow");
}

RUN_TESTS(T(a_patched_llama_decodes_in_a_graph_and_its_pass_is_timed),
          T(a_patched_gemma_has_its_norms_windows_and_scale),
          T(a_patched_model_takes_narrow_weights_and_a_narrow_cache_under_a_budget),
          T(a_mixture_of_experts_is_tuned_exported_and_gated),
          T(a_decoding_step_is_tuned_with_its_paged_cache))
