// From a Hugging Face config to the built-ins' shapes. Nothing here runs a kernel.
#include "tests/support/harness.h"
#include "tests/support/needs.h"

#define LLAMA                                                                                      \
    "{`architectures`: [`LlamaForCausalLM`], `model_type`: `llama`, `hidden_size`: 4096,"          \
    " `intermediate_size`: 14336, `num_hidden_layers`: 32, `num_attention_heads`: 32,"             \
    " `num_key_value_heads`: 8, `vocab_size`: 128256, `torch_dtype`: `bfloat16`}"

static const char *config_of(const char *base, const char *changes) {
    json_t *config = parse(base);
    merge_patch(config, parse(changes));
    return write_file("model/config.json", keep(json_dumps(config, JSON_INDENT(2))));
}

#define dry_run(...) tiletune("tune", "--dry-run", "--model", __VA_ARGS__)
#define shapes_of(...) output_json(expect_status(dry_run(__VA_ARGS__, "--json"), 0))

// Of all the kernel's shapes that have these values.
static json_int_t calls_to(const json_t *report, const char *kernel, const char *values) {
    json_int_t calls = 0;
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(report, "shapes"), index, item) {
        json_auto_t *shape = json_copy(json_object_get(item, "shape"));
        json_object_update(shape, parse(values));
        if (string_equal(json_text_at(item, "kernel"), kernel) &&
            json_equal(shape, json_object_get(item, "shape")))
            calls += json_integer_at(item, "calls");
    }
    return calls;
}

TEST(a_llama_calls_each_built_in_as_its_layers_do) {
    config_of(LLAMA, "{}");
    json_t *report = shapes_of(sandbox("model"));
    static const struct {
        const char *kernel, *values;
        int calls;
    } cases[] = {{"gemm", "{`m`: 16, `n`: 6144, `k`: 4096, `dtype`: `bf16`, `bias`: 0}", 32},
                 {"gemm", "{`m`: 1, `n`: 4096, `k`: 4096, `residual`: 1}", 32},
                 {"gemm", "{`m`: 512, `n`: 14336, `k`: 4096, `activation`: `swiglu`}", 32},
                 {"gemm", "{`m`: 4096, `n`: 4096, `k`: 14336, `residual`: 1}", 32},
                 {"gemm", "{`n`: 128256, `k`: 4096}", 4},
                 {"attention", "{`length`: 512, `heads`: 32, `kv_heads`: 8, `causal`: 1}", 32},
                 {"rmsnorm", "{`rows`: 16, `columns`: 4096, `residual`: 0}", 65},
                 {"rope", "{`tokens`: 1, `head_dim`: 128, `rotary_dim`: 128}", 32},
                 {"cross_entropy", "{`rows`: 4096, `classes`: 128256}", 1},
                 {"swiglu", "{}", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(calls_to(report, cases[i].kernel, cases[i].values) == cases[i].calls, "%s",
               cases[i].values);
    assert_int_equal(json_array_size(json_object_get(report, "shapes")), 4 * (5 + 4));
    assert_true(json_equal(
        json_object_get(report, "uncovered"),
        parse("[{`operation`: `embedding`, `calls_a_pass`: 1, `reason`: `no kernel does it`}]")));
    expect_text(expect_status(dry_run(sandbox("model"), "--arch=sm_80"), 0).out, "gate_up");
    assert_false(is_folder(format("%s/cluster", getenv("TILETUNE_HOME"))));
}

TEST(equal_shapes_merge_and_settings_change_the_pass) {
    const char *config = config_of(LLAMA, "{`intermediate_size`: 4096, `torch_dtype`: `float16`}");
    json_t *report = shapes_of(config, "--tokens=512, 16:10",
                               "--set=decode=16,context=2000,loss=0,fuse_swiglu=0");
    assert_int_equal(calls_to(report, "gemm", "{`m`: 16, `n`: 4096, `k`: 4096, `dtype`: `f16`}"),
                     640);
    expect_text(keep(json_to_line(report)), "[\"output\", \"down\"]");
    assert_int_equal(calls_to(report, "attention", "{`batch`: 16, `length`: 1, `kv_length`: 2001}"),
                     320);
    assert_int_equal(
        calls_to(report, "attention", "{`batch`: 1, `length`: 512, `kv_length`: 2512}"), 32);
    assert_int_equal(calls_to(report, "gemm", "{`m`: 1, `n`: 128256}"), 1);
    assert_int_equal(calls_to(report, "cross_entropy", "{}"), 0);
    assert_int_equal(calls_to(report, "gemm", "{`m`: 512, `n`: 8192, `activation`: `none`}"), 32);
    assert_int_equal(calls_to(report, "swiglu", "{`rows`: 512, `columns`: 4096, `packed`: 1}"), 32);
}

TEST(what_no_kernel_covers_is_said) {
    static const char *const cases[][3] = {
        {"{`model_type`: `gpt2`}", "sm_90a",
         "Not covered: embedding, layer_norm (no kernel does it)."},
        {"{`model_type`: `phi3`}", "sm_90a",
         "(attention needs head_dim in [64, 128], but head_dim=96)"},
        {"{`model_type`: `gemma`}", "sm_90a", "geglu"},
        {"{`model_type`: `gemma2`, `attn_logit_softcapping`: 20}", "sm_90a",
         "needs score_cap in [0, 50]"},
        {"{`model_type`: `llama`, `hidden_act`: `relu`}", "sm_90a", "embedding, nonlinearity"},
        {"{`model_type`: `mixtral`}", "sm_90a", "expert_routing"},
        {"{`model_type`: `llama`, `quantization_config`: {`quant_method`: `awq`}}", "sm_90a",
         "Not covered: qkv, output, gate_up, down (gemm needs"},
        {"{`model_type`: `llama`, `quantization_config`: {`quant_method`: `fp8`}}", "sm_80",
         "Not covered: qkv, output, gate_up, down (on sm_80"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(
            expect_status(
                dry_run(config_of(cases[i][0], "{}"), "--tokens=8", "--arch", cases[i][1]), 0)
                .err,
            cases[i][2]);
}

TEST(nested_and_hand_saved_configs_are_read) {
    const char *nested = write_file(
        "nested.json", "\xef\xbb\xbf{\"model_type\": \"llava\", \"dtype\": \"float16\", \"limit\": "
                       "[-Infinity, NaN],\r\n"
                       " \"note\": \"\\\" NaN\", \"quantization_config\": {\"quant_method\": "
                       "\"fp8\", \"weight_block_size\": [128, 128]},\r\n"
                       " \"text_config\": {\"model_type\": \"mistral\", \"dtype\": null, "
                       "\"hidden_size\": null,\r\n"
                       "  \"num_key_value_heads\": null, \"sliding_window\": null, "
                       "\"num_hidden_layers\": 3.0}}\r\n");
    json_t *report = shapes_of(nested, "--tokens=5000");
    assert_int_equal(calls_to(report, "attention", "{`kv_heads`: 32, `window`: 0, `dtype`: `f16`}"),
                     3);
    assert_int_equal(calls_to(report, "gemm", "{`dtype`: `f8e4m3`, `block_scales`: 1}"), 12);
    expect_text(keep(json_to_line(report)), "only text_config is read");
    report =
        shapes_of(config_of("{`architectures`: [`MistralForCausalLM`]}", "{}"), "--tokens=5000");
    assert_int_equal(calls_to(report, "attention", "{`kv_heads`: 8, `window`: 4096}"), 32);
}

TEST(faulty_configs_and_options_are_refused_with_their_cause) {
    static const char *const configs[][2] = {
        {"{`model_type`: `mamba`, `architectures`: [`MambaForCausalLM`]}",
         "model_type: unknown architecture \"mamba\" (MambaForCausalLM); those known are llama,"},
        {"{`architectures`: [`LlamaForTokenClassification`]}",
         "unknown architecture \"LlamaForTokenClassification\""},
        {"{`model_type`: `llava`, `text_config`: {`model_type`: `opt`}}",
         "text_config.model_type: unknown architecture \"opt\""},
        {"{`model_type`: null, `architectures`: null}", "is this a model's config.json?"},
        {"{`hidden_size`: `4096`}",
         "config.json:6:3: hidden_size: expected a number, not a string"},
        {"{`num_attention_heads`: 0}", "num_attention_heads: expected an integer from 1"},
        {"{`num_hidden_layers`: 1.5}", "num_hidden_layers: expected an integer"},
        {"{`num_key_value_heads`: 5}", "break \"heads % kv_heads == 0\""},
        {"{`attention_bias`: `no`}", "attention_bias: expected true or false"}};
    for (size_t i = 0; i < COUNT_OF(configs); i++)
        expect_refusal(dry_run(config_of(LLAMA, configs[i][0])), 2, configs[i][1]);
    static const char *const options[][2] = {
        {"--tokens=0", "\"0\" is not a count"},
        {"--tokens=4k", "\"4k\" is not a count"},
        {"--tokens=1:", "\"1:\" is not a count"},
        {"--tokens=", "expected 1 to 64 counts"},
        {"--tokens=1,2,1", "1 is given twice"},
        {"--set=contxt=1", "did you mean \"context\"?"},
        {"--set=activations=f32", "break \"activations in"},
        {"--shape=m=1", "--shape is for one kernel"},
        {"--kernels=docs", "no folder in \"docs\" holds a model.json"},
        {"--arch=90", "not an architecture"},
        {"--output=no/such.h", "not a file in a folder that exists"},
        {"gemm", "not both"}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        expect_refusal(dry_run(config_of(LLAMA, "{}"), options[i][0]), 2, options[i][1]);
    expect_refusal(dry_run("docs"), 2, "docs/config.json");
    expect_refusal(tiletune("tune", "gemm", "--tokens=1"), 2, "--model");
}

TEST(a_faulty_mapping_is_refused_at_its_place) {
    static const char *const cases[][2] = {
        {"{`operations`: {`qvk`: {}}}", "operations.qvk: unknown key \"qvk\""},
        {"{`shape`: {`k`: 1}}", "shape.k: unknown key"},
        {"{`shape`: {`m`: `token`}}", "shape.m: in \"token\", column 1: unknown name \"token\""},
        {"{`shape`: {`dtype`: 16}}", "shape.dtype: it gives an integer, unlike the spec's shapes"},
        {"{`format`: 2}", "this tiletune reads format 1"}};
    expect_status(run_program("cp", "-r", "tests/fixtures/model_kernels", sandbox("kernels")), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *mapping = parse(read_file("tests/fixtures/model_kernels/linear/model.json"));
        merge_patch(mapping, parse(cases[i][0]));
        write_file("kernels/linear/model.json", keep(json_to_line(mapping)));
        expect_refusal(dry_run(config_of(LLAMA, "{}"), "--kernels", sandbox("kernels")), 2,
                       cases[i][1]);
    }
}

TEST(every_architecture_agrees_with_transformers) {
    need_modules("transformers");
    config_of(LLAMA, "{}");
    expect_text(expect_status(run_program("python3", "-B", "tests/fixtures/model_calls.py",
                                          tiletune_program(), sandbox("model")),
                              0)
                    .out,
                "architectures agree");
}

RUN_TESTS(T(a_llama_calls_each_built_in_as_its_layers_do),
          T(equal_shapes_merge_and_settings_change_the_pass), T(what_no_kernel_covers_is_said),
          T(nested_and_hand_saved_configs_are_read),
          T(faulty_configs_and_options_are_refused_with_their_cause),
          T(a_faulty_mapping_is_refused_at_its_place),
          T(every_architecture_agrees_with_transformers))
