// A small model's campaign on the built-ins.
#include "tests/support/harness.h"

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

RUN_TESTS(T(a_mixture_of_experts_is_tuned_exported_and_gated))
