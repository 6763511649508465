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
                 {"rope", "{`tokens`: 16, `head_dim`: 128, `rotary_dim`: 128}", 32},
                 {"cache_append", "{`tokens`: 1}", 32},
                 {"decode_attention", "{`batch`: 1, `length`: 1025}", 32},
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
                               "--set=decode=16,context=2000,page=0,loss=0,fuse_swiglu=0");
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

TEST(a_fused_head_replaces_the_logits_their_cap_and_the_loss) {
    const char *config = config_of("{`model_type`: `gemma2`, `final_logit_softcapping`: 25}", "{}");
    Run run =
        expect_status(dry_run(config, "--tokens=77", "--set=fuse_head=1,gradient=1", "--json"), 0);
    json_t *report = output_json(run);
    assert_int_equal(
        calls_to(report, "linear_cross_entropy",
                 "{`tokens`: 77, `vocabulary`: 256000, `soft_cap`: 25.0, `gradients`: `both`}"),
        1);
    assert_int_equal(calls_to(report, "cross_entropy", "{}") + calls_to(report, "sample", "{}"), 0);
    expect_no_text(run.out, "lm_head");
    expect_no_text(run.out, "logit_cap");

    config_of(LLAMA, "{`quantization_config`: {`quant_method`: `fp8`}}");
    report = shapes_of(config, "--tokens=4:10,512", "--set=fuse_head=1,loss=0,decode=4,tp=2");
    assert_int_equal(
        calls_to(report, "sample", "{`batch`: 4, `vocabulary`: 64128, `dtype`: `bf16`}"), 10);
    assert_int_equal(calls_to(report, "sample", "{`batch`: 1}"), 1);
    expect_text(expect_status(dry_run(config, "--set=fuse_head=1,tp=2"), 2).err, "tp == 1");
}

TEST(decoding_reads_a_paged_cache) {
    const char *config = config_of(LLAMA, "{}");
    json_t *report = shapes_of(config, "--tokens=4:10,12,512", "--set=decode=8,context=2000");
    assert_int_equal(
        calls_to(report, "decode_attention",
                 "{`batch`: 4, `queries`: 1, `length`: 2001, `kv_heads`: 8, `cache`: `wide`}"),
        320);
    assert_int_equal(
        calls_to(report, "decode_attention", "{`batch`: 1, `queries`: 12, `length`: 2012}"), 32);
    assert_int_equal(calls_to(report, "cache_append", "{`tokens`: 4, `heads`: 32, `page`: 16}"),
                     320);
    assert_int_equal(calls_to(report, "attention", "{}"), 32);
    assert_int_equal(calls_to(report, "rope", "{}"), 32);

    // A prompt that is not scored fills the cache.
    report = shapes_of(config, "--tokens=512", "--set=loss=0");
    assert_int_equal(calls_to(report, "cache_append", "{`tokens`: 512}"), 32);
    assert_int_equal(calls_to(report, "rope", "{}"), 0);
    report = shapes_of(config, "--tokens=512", "--set=loss=0,cache=int8");
    assert_int_equal(calls_to(report, "cache_append", "{`cache`: `int8`}"), 32);
    assert_int_equal(calls_to(report, "rope", "{}"), 32);

    report = shapes_of(config, "--tokens=4", "--set=decode=8,context=2000,cache=int4,page=64");
    for (const char *const *kernel = NAMES("decode_attention", "cache_append"); *kernel; kernel++)
        assert_int_equal(calls_to(report, *kernel, "{`cache`: `int4`, `page`: 64}"), 32);

    config_of("{`model_type`: `gemma2`, `query_pre_attn_scalar`: 64, `attn_logit_softcapping`: 20}",
              "{}");
    Run run = expect_status(dry_run(config, "--tokens=1", "--set=context=9000", "--json"), 0);
    assert_int_equal(
        calls_to(output_json(run), "decode_attention",
                 "{`head_dim`: 256, `window`: 4096, `scale`: 0.125, `soft_cap`: 20.0}"),
        13);
    expect_no_text(run.out, "query_scale");
}

TEST(a_checkpoints_cache_is_decoded_in_its_format_or_not_covered) {
    for (const char *const *settings = NAMES("`kv_cache_quant_algo`: `FP8`",
                                             "`kv_cache_scheme`: {`num_bits`: 8, `type`: `float`}");
         *settings; settings++) {
        const char *config = config_of(LLAMA, format("{`quantization_config`: {%s}}", *settings));
        Run run = expect_status(dry_run(config, "--tokens=1", "--set=context=99", "--json"), 0);
        assert_int_equal(
            calls_to(output_json(run), "decode_attention", "{`cache`: `fp8`, `scale_by`: `head`}"),
            32);
        expect_no_text(run.out, "quantised_cache");
    }
    const char *config =
        config_of(LLAMA, "{`quantization_config`: {`kv_cache_quant_algo`: `NVFP4`}}");
    expect_text(expect_status(dry_run(config, "--tokens=1", "--set=context=99"), 0).err,
                "but cache=nvfp4");
}

TEST(a_rank_has_its_share_of_heads_widths_and_vocabulary) {
    const char *config = config_of(LLAMA, "{`vocab_size`: 1001}");
    Run run = expect_status(dry_run(config, "--tokens=7", "--set=tp=2", "--json"), 0);
    json_t *report = output_json(run);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 3072, `k`: 4096}"), 32);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 4096, `k`: 2048, `residual`: 0}"), 32);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 7168, `k`: 4096}"), 32);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 4096, `k`: 7168, `residual`: 0}"), 32);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 501}"), 1);
    assert_int_equal(calls_to(report, "cross_entropy", "{`classes`: 1001}"), 1);
    assert_int_equal(calls_to(report, "attention", "{`heads`: 16, `kv_heads`: 4}"), 32);
    assert_int_equal(calls_to(report, "rmsnorm", "{`columns`: 4096, `residual`: 1}"), 64);
    expect_text(run.out, "all_reduce");
    report = shapes_of(config, "--tokens=7", "--set=tp=16");
    assert_int_equal(calls_to(report, "attention", "{`heads`: 2, `kv_heads`: 1}"), 32);
    static const char *const refused[][2] = {{"--set=tp=3", "heads % tp == 0"},
                                             {"--set=tp=0", "tp >= 1"},
                                             {"--set=tp=1.5", "tp"},
                                             {"--set=ep=2", "ep == 1 or experts"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        expect_refusal(dry_run(config, refused[i][0]), 2, refused[i][1]);
}

TEST(experts_are_dealt_to_ranks_or_cut_between_them) {
    const char *config = config_of("{`model_type`: `deepseek_v3`}", "{}");
    static const char *const cases[][2] = {
        {"--set=tp=8", "{`m`: 80, `n`: 7168, `k`: 256, `groups`: 256}"},
        {"--set=tp=8,ep=8", "{`m`: 10, `n`: 7168, `k`: 2048, `groups`: 32}"},
        {"--set=tp=8,ep=2", "{`m`: 40, `n`: 7168, `k`: 512, `groups`: 128}"},
        {"--set=tp=2,ep=16", "{`m`: 40, `n`: 7168, `k`: 2048, `groups`: 16}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *report = shapes_of(config, "--tokens=10", cases[i][0]);
        assert_int_equal(calls_to(report, "gemm", cases[i][1]), 58);
        // Every rank has the whole router, and the whole projection to the latent vectors.
        assert_int_equal(
            calls_to(report, "gemm", "{`n`: 256, `k`: 7168, `groups`: 1, `activation`: `none`}"),
            58);
        assert_int_equal(calls_to(report, "gemm", "{`n`: 2112, `k`: 7168}"), 61);
    }
    expect_refusal(dry_run(config, "--set=ep=3"), 2, "experts % ep == 0");
    expect_refusal(dry_run(config, "--set=tp=4,ep=6"), 2, "tp % ep == 0");
}

TEST(an_exclusion_counts_only_in_the_layers_that_have_the_module) {
    json_t *report = shapes_of(
        config_of("{`model_type`: `deepseek_v3`, `quantization_config`: {`quant_method`: `fp8`,"
                  " `modules_to_not_convert`: [`model.layers.0.mlp`, `model.layers.7.mlp`]}}",
                  "{}"),
        "--tokens=10");
    assert_int_equal(calls_to(report, "gemm", "{`k`: 18432, `dtype`: `bf16`}"), 1);
    assert_int_equal(calls_to(report, "gemm", "{`k`: 18432, `dtype`: `f8e4m3`}"), 2);
    assert_int_equal(calls_to(report, "gemm", "{`groups`: 256, `dtype`: `bf16`}"), 2);
    assert_int_equal(calls_to(report, "gemm", "{`groups`: 256, `dtype`: `f8e4m3`}"), 2 * 57);
}

TEST(published_configs_of_current_families_are_read) {
    static const struct {
        const char *model, *kernel, *values;
        int calls;
        const char *uncovered;
    } cases[] = {
        {"Qwen--Qwen3-VL-2B-Instruct", "decode_attention", "{`heads`: 8, `kv_heads`: 4}", 28,
         "outer_model"},
        {"Qwen--Qwen3-VL-235B-A22B-Instruct", "gemm", "{`groups`: 64}", 2 * 94, "expert_routing"},
        {"Qwen--Qwen3.5-27B", "decode_attention", "{`head_dim`: 256}", 16, "linear_attention"},
        {"Qwen--Qwen3.5-122B-A10B", "gemm", "{`n`: 1}", 48, "attention_gate"},
        {"deepseek-ai--DeepSeek-R1", "gemm", "{`k`: 1536, `n`: 12288, `block_scales`: 1}", 61,
         "latent_attention"},
        {"deepseek-ai--DeepSeek-V3.2", "gemm", "{`n`: 64, `dtype`: `bf16`}", 61, "index_selection"},
        {"moonshotai--Kimi-K2-Instruct", "gemm", "{`groups`: 192}", 2 * 60, "latent_attention"},
        {"moonshotai--Kimi-K2.5", "quantised_gemm", "{`groups`: 192, `group_size`: 32}", 2 * 60,
         "latent_attention"},
        {"zai-org--GLM-5.1", "gemm", "{`n`: 6144, `k`: 8192}", 78, "index_selection"},
        {"openai--gpt-oss-120b", "decode_attention", "{`sinks`: 1, `window`: 128}", 18,
         "nonlinearity"},
        {"meta-llama--Llama-4-Maverick-17B-128E-Instruct", "cache_append", "{`interleaved`: 1}", 36,
         "query_scale"},
        {"google--gemma-4-26B-A4B", "decode_attention", "{`scale`: 1.0, `window`: 1024}", 25,
         "head_dim=512"},
        {"MiniMaxAI--MiniMax-M2.5", "cache_append", "{`rotary_dim`: 64}", 62, "norm_across_ranks"},
        {"MiniMaxAI--MiniMax-M3", "decode_attention", "{}", 3, "sparse_attention"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *model = outside_data(format("models/%s", cases[i].model));
        bool is_dense = strstr(model, "-2B") || strstr(model, "-27B");
        json_t *report =
            shapes_of(model, "--tokens=1",
                      is_dense ? "--set=context=5000,tp=2" : "--set=context=5000,tp=2,ep=2");
        expect(calls_to(report, cases[i].kernel, cases[i].values) == cases[i].calls, "%s", model);
        expect_text(keep(json_to_line(json_object_get(report, "uncovered"))), cases[i].uncovered);
    }
}

TEST(what_no_kernel_covers_is_said) {
    static const char *const cases[][3] = {
        {"{`model_type`: `gpt2`}", "sm_90a", "Not covered: embedding (no kernel does it)."},
        {"{`model_type`: `phi3`}", "sm_90a",
         "(attention needs head_dim in [64, 128, 256], but head_dim=96)"},
        {"{`model_type`: `gemma2`, `attn_logit_softcapping`: 20}", "sm_90a",
         "needs score_cap in [0, 50]"},
        {"{`model_type`: `llama`, `hidden_act`: `relu`}", "sm_90a", "embedding, nonlinearity"},
        {"{`model_type`: `gpt2`, `scale_attn_by_inverse_layer_idx`: true}", "sm_90a",
         "query_scale"},
        {"{`model_type`: `mixtral`}", "sm_90a", "expert_routing"},
        {"{`model_type`: `llama`, `quantization_config`: {`quant_method`: `gptq`, `bits`: 3}}",
         "sm_90a", "Not covered: qkv, output, gate_up, down (gemm needs"},
        {"{`model_type`: `llama`, `quantization_config`: {`quant_method`: `awq`, `group_size`: "
         "48}}",
         "sm_80", "Not covered: qkv, output, gate_up, down (quantised_gemm needs group_size"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(
            expect_status(
                dry_run(config_of(cases[i][0], "{}"), "--tokens=8", "--arch", cases[i][1]), 0)
                .err,
            cases[i][2]);
}

TEST(gelu_is_fused_in_the_models_own_form) {
    static const char *const cases[][2] = {
        {"{`model_type`: `gpt_neox`}", "{`activation`: `gelu_erf`}"},
        {"{`model_type`: `gpt_neox`, `hidden_act`: `gelu_fast`}", "{`activation`: `gelu`}"},
        {"{`model_type`: `gpt2`}", "{`activation`: `gelu`}"},
        {"{`model_type`: `gpt2`, `activation_function`: `gelu`}", "{`activation`: `gelu_erf`}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *config = config_of(cases[i][0], "{`n_layer`: 3, `num_hidden_layers`: 3}");
        assert_int_equal(calls_to(shapes_of(config, "--tokens=8"), "gemm", cases[i][1]), 3);
    }
}

TEST(only_the_sliding_layers_of_a_mistral_have_a_window) {
    static const char mistral[] =
        "{`model_type`: `mistral`, `num_hidden_layers`: 3, `sliding_window`: 64,"
        " `layer_types`: [`full_attention`, `sliding_attention`, `sliding_attention`]}";
    json_t *report = shapes_of(config_of(mistral, "{}"), "--tokens=500");
    assert_int_equal(calls_to(report, "attention", "{`window`: 0}"), 1);
    assert_int_equal(calls_to(report, "attention", "{`window`: 64}"), 2);
    expect_refusal(dry_run(config_of(mistral, "{`num_hidden_layers`: 4}")), 2, "len(layer_kinds)");
    expect_refusal(dry_run(config_of(
                       mistral, "{`num_hidden_layers`: 1, `layer_types`: [`linear_attention`]}")),
                   2, "full_attention");
}

// Of 32 layers with four products each; the LM head is the 129th call.
static void expect_products(const char *path, int plain, int fp8, int block_fp8, const char *said) {
    Run run = expect_status(dry_run(path, "--tokens=16", "--json"), 0);
    json_t *report = output_json(run);
    expect(calls_to(report, "gemm", "{`dtype`: `bf16`}") == plain &&
               calls_to(report, "gemm", "{`dtype`: `f8e4m3`, `block_scales`: 0}") == fp8 &&
               calls_to(report, "gemm", "{`block_scales`: 1}") == block_fp8,
           "%s gave %s", read_file(sandbox("model/config.json")), run.out);
    expect_text(keep(json_to_line(json_object_get(report, "uncovered"))), said);
}

#define GROUP(targets, weights)                                                                    \
    "`quant_method`: `compressed-tensors`, `config_groups`: {`g`: {`targets`: [`" targets "`],"    \
    " `weights`: {" weights "}}}"
#define FLOAT_8 "`num_bits`: 8.0, `type`: `float`"

TEST(quantised_weights_are_planned_in_their_format_or_not_covered) {
    static const struct {
        const char *settings;
        int plain, fp8, block_fp8;
        const char *said;
    } cases[] = {
        {"", 129, 0, 0, "embedding"},
        {"`quant_algo`: `FP8`", 1, 128, 0, "fp8_cast"},
        {"`quant_method`: `modelopt`, `quant_algo`: `fp8_pb_wo`", 1, 0, 128, "fp8_cast"},
        {"`quant_algo`: null, `kv_cache_quant_algo`: `FP8`", 129, 0, 0, "quantised_cache"},
        {"`quant_method`: `fbgemm_fp8`", 1, 128, 0, "channel_scales"},
        {"`quant_method`: `fp8`, `fmt`: `e5m2`", 1, 0, 0, "dtype=f8e5m2"},
        {"`quant_method`: `gptq`, `bits`: 2, `lm_head`: true", 0, 0, 0, "lm_head"},
        {"`load_in_8bit`: true", 1, 0, 0, "dtype=llm_int8"},
        {GROUP("Linear", FLOAT_8), 1, 128, 0, "fp8_cast"},
        {GROUP("Linear", FLOAT_8 ", `strategy`: `block`, `block_structure`: [128, 128]"), 1, 0, 128,
         ""},
        // Some modules only.
        {GROUP("re:.*mlp.*", FLOAT_8), 65, 64, 0, ""},
        {GROUP("re:.*feed_forward.*", FLOAT_8), 0, 0, 0, "unknown_quantisation"},
        {GROUP("Linear", FLOAT_8) ", `ignore`: [`re:.*layers.\\\\d[.]self_attn`]", 21, 108, 0, ""},
        {GROUP("Linear", FLOAT_8) ", `ignore`: [`re:(?!.*mlp)`]", 1, 0, 0, "unknown_quantisation"},
        {"`quant_method`: `fp8`, `modules_to_not_convert`: [`gate`, `model.layers.1`]", 5, 124, 0,
         ""},
        {"`quant_method`: `fp8`, `ignored_layers`: [`q_proj`]", 1, 96, 0, "dtype=mixed"},
        {"`quant_algo`: `NVFP4`, `exclude_modules`: [`*.self_attn*`]", 65, 0, 0, ""},
        {"`quant_algo`: `MIXED_PRECISION`, `quantized_layers`: {`lm_head`: {`quant_algo`: `FP8`},"
         " `model.layers.0.mlp.down_proj`: {`quant_algo`: `NVFP4`}}",
         127, 1, 0, ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_products(
            config_of(LLAMA, format("{`quantization_config`: {%s}}", cases[i].settings)),
            cases[i].plain, cases[i].fp8, cases[i].block_fp8, cases[i].said);
}

#define FORMAT(weights, group, zeros, order)                                                       \
    "{`weights`: `" weights "`, `group_size`: " #group ", `zero_points`: " #zeros                  \
    ", `act_order`: " #order "}"
#define INT_4 "`num_bits`: 4, `type`: `int`, `group_size`: 32"

TEST(narrow_weights_are_planned_with_their_groups_and_their_packing) {
    static const char *const cases[][3] = {
        {"`quant_method`: `awq`, `bits`: 4, `group_size`: 64", "awq", FORMAT("int4", 64, 1, 0)},
        {"`w_bit`: 4, `q_group_size`: 32", "awq", FORMAT("int4", 32, 1, 0)},
        {"`quant_method`: `gptq`, `bits`: 4", "gptq", FORMAT("int4", 128, 0, 0)},
        {"`bits`: 8, `desc_act`: true, `sym`: false", "gptq", FORMAT("int8", 128, 1, 1)},
        {"`quant_method`: `gptq`, `desc_act`: true, `group_size`: -1, `checkpoint_format`: "
         "`gptq_v2`",
         "gptq_v2", FORMAT("int4", 0, 0, 0)},
        {GROUP("Linear", INT_4 ", `actorder`: `weight`"), "compressed_tensors",
         FORMAT("int4", 32, 0, 0)},
        {GROUP("Linear", INT_4 ", `actorder`: `group`, `symmetric`: false"), "compressed_tensors",
         FORMAT("int4", 32, 1, 1)},
        {GROUP("Linear", "`num_bits`: 4, `type`: `float`, `group_size`: 16"), "plain",
         FORMAT("table", 16, 0, 0)},
        {"`quant_algo`: `NVFP4`", "plain", FORMAT("table", 16, 0, 0)},
        {"`quant_method`: `mxfp4`", "plain", FORMAT("table", 32, 0, 0)},
        {"`quant_method`: `bitsandbytes`, `load_in_4bit`: true", "bitsandbytes",
         FORMAT("table", 64, 0, 0)},
        {"`quant_method`: `fp8`, `weight_block_size`: [1, 32]", "plain", FORMAT("fp8", 32, 0, 0)}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *config = config_of(LLAMA, format("{`quantization_config`: {%s}}", cases[i][0]));
        json_t *report = shapes_of(config, "--tokens=16");
        expect(calls_to(report, "quantised_gemm", cases[i][2]) == 128 &&
                   calls_to(report, "pack_weights", cases[i][2]) >= 1 &&
                   calls_to(report, "pack_weights", format("{`source`: `%s`}", cases[i][1])) == 1 &&
                   calls_to(report, "gemm", "{}") == 1,
               "%s gave %s", cases[i][0], keep(json_to_line(report)));
    }
    json_t *report =
        shapes_of(config_of(LLAMA, "{}"), "--tokens=1,16", "--set=weights=int4,group_size=64");
    assert_int_equal(calls_to(report, "quantised_gemm", FORMAT("int4", 64, 1, 0)), 2 * 128);
    assert_int_equal(calls_to(report, "pack_weights", "{`source`: `dense`}"), 1);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 128256}"), 2);
    assert_int_equal(calls_to(report, "quantised_gemm", "{`round_weights`: 1}"), 2 * 128);

    // Only groups of 128 go unrounded, and only on few rows.
    report = shapes_of(config_of(LLAMA, "{}"), "--tokens=32,33", "--set=weights=int4");
    assert_int_equal(calls_to(report, "quantised_gemm", "{`m`: 32, `round_weights`: 0}"), 128);
    assert_int_equal(calls_to(report, "quantised_gemm", "{`m`: 33, `round_weights`: 1}"), 128);
    assert_int_equal(calls_to(report, "quantised_gemm", "{`constant_b`: 1}"), 2 * 128);
}

static json_t *alternatives_of(const char *config, const char *tokens, const char *settings) {
    json_t *report = shapes_of(config, tokens, settings);
    json_object_set(report, "shapes", json_object_get(report, "alternatives"));
    return report;
}

TEST(fusions_and_other_kernels_are_alternatives_unless_the_user_has_chosen) {
    const char *config = config_of(LLAMA, "{}");
    json_t *report = alternatives_of(config, "--tokens=512:3", "--set=loss=0");
    assert_int_equal(json_array_size(json_object_get(report, "shapes")), 2);
    assert_int_equal(calls_to(report, "gemm", "{`n`: 28672, `activation`: `none`}"), 96);
    assert_int_equal(calls_to(report, "swiglu", "{`rows`: 512}"), 96);
    report = alternatives_of(config, "--tokens=512", "--set=fuse_swiglu=1");
    assert_int_equal(json_array_size(json_object_get(report, "shapes")), 0);
    config_of(LLAMA,
              "{`quantization_config`: {`quant_method`: `fp8`, `weight_block_size`: [128, 128]}}");
    report = alternatives_of(config, "--tokens=1", "--set=fuse_swiglu=1");
    assert_int_equal(calls_to(report, "quantised_gemm", FORMAT("fp8", 128, 0, 0)), 128);
}

TEST(a_norm_is_also_tuned_within_the_product_after_it_if_the_rows_are_few) {
    const char *config = config_of("{`model_type`: `gemma`, `num_hidden_layers`: 10}", "{}");
    const char *fused = "{`norm`: 1, `add_one`: 1, `epsilon`: 1e-6}";
    json_t *report = alternatives_of(config, "--tokens=16,17", "--set=loss=0");
    assert_int_equal(calls_to(report, "gemm", fused), 20);
    assert_int_equal(calls_to(report, "gemm", "{`m`: 17}"), 0);
    report = shapes_of(config, "--tokens=1", "--set=fuse_qkv_norm=1");
    assert_int_equal(calls_to(report, "gemm", fused), 10);
    assert_int_equal(calls_to(report, "gemm", "{}"), 41);
    assert_int_equal(calls_to(report, "rmsnorm", "{}"), 11);
    report = alternatives_of(config, "--tokens=1", "--set=weights=int8");
    assert_int_equal(calls_to(report, "gemm", "{}"), 0);
}

TEST(a_name_on_the_hub_is_read_through_its_cache) {
    need_modules("huggingface_hub");
    const char *model = "hub/models--owner--tiny",
               *commit = "0123456789abcdef0123456789abcdef01234567";
    write_file(format("%s/refs/main", model), commit);
    write_file(format("%s/snapshots/%s/config.json", model, commit), "{\"model_type\": \"llama\"}");
    write_file(format("%s/snapshots/%s/hf_quant_config.json", model, commit),
               "{\"quant_algo\": \"FP8\"}");
    set_variable("HF_HUB_CACHE", sandbox("hub"));
    set_variable("HF_HUB_OFFLINE", "1");
    assert_int_equal(calls_to(shapes_of("owner/tiny", "--tokens=1"), "gemm", "{`dtype`: `f8e4m3`}"),
                     128);
    expect_refusal(dry_run("owner/other"), 2, "is no file or folder, and as a model on the hub");
    expect_refusal(dry_run("owner/config.json"), 2, "No such file");
}

TEST(quantisation_is_also_read_from_beside_the_config) {
    const char *config = config_of(LLAMA, "{}");
    write_file("model/quantize_config.json", "{\"bits\": 4}");
    expect_products(config, 1, 0, 0, "unknown_quantisation");
    write_file("model/hf_quant_config.json", "{\"quantization\": {\"quant_algo\": \"FP8\"}}");
    expect_products(config, 1, 128, 0, "fp8_cast");
    expect_products(sandbox("model"), 1, 128, 0, "fp8_cast");
    write_file("model/hf_quant_config.json", "{\"quantization\": ");
    expect_refusal(dry_run(config), 2, "hf_quant_config.json:1:");
    folder_remove(sandbox("model"));
}

TEST(published_fp8_checkpoints_have_fp8_products) {
    json_t *report =
        shapes_of(outside_data("models/nvidia--Llama-3.1-70B-Instruct-FP8"), "--tokens=1");
    assert_int_equal(calls_to(report, "gemm", "{`dtype`: `f8e4m3`, `block_scales`: 0}"), 4 * 80);
    report = shapes_of(outside_data("models/Qwen--Qwen3-30B-A3B-FP8"), "--tokens=1");
    assert_int_equal(calls_to(report, "gemm", "{`block_scales`: 1}"), 4 * 48);
    assert_int_equal(calls_to(report, "gemm", "{`dtype`: `bf16`}"), 48 + 1);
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
        {"{`model_type`: `gemma4_text`, `architectures`: null,"
         " `per_layer_config`: {`5`: {`head_dim`: 64}, `11`: {`head_dim`: 128}}}",
         "per_layer_config.11: it differs from the first"},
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
        {"--set=cache=tuned", "break \"cache in"},
        {"--set=page=10", "break \"page >= 0"},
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

RUN_TESTS(
    T(a_norm_is_also_tuned_within_the_product_after_it_if_the_rows_are_few),
    T(a_fused_head_replaces_the_logits_their_cap_and_the_loss),
    T(narrow_weights_are_planned_with_their_groups_and_their_packing),
    T(fusions_and_other_kernels_are_alternatives_unless_the_user_has_chosen),
    T(a_name_on_the_hub_is_read_through_its_cache), T(a_llama_calls_each_built_in_as_its_layers_do),
    T(equal_shapes_merge_and_settings_change_the_pass), T(what_no_kernel_covers_is_said),
    T(decoding_reads_a_paged_cache), T(a_checkpoints_cache_is_decoded_in_its_format_or_not_covered),
    T(a_rank_has_its_share_of_heads_widths_and_vocabulary),
    T(experts_are_dealt_to_ranks_or_cut_between_them),
    T(an_exclusion_counts_only_in_the_layers_that_have_the_module),
    T(published_configs_of_current_families_are_read), T(gelu_is_fused_in_the_models_own_form),
    T(only_the_sliding_layers_of_a_mistral_have_a_window),
    T(quantised_weights_are_planned_in_their_format_or_not_covered),
    T(quantisation_is_also_read_from_beside_the_config),
    T(published_fp8_checkpoints_have_fp8_products), T(nested_and_hand_saved_configs_are_read),
    T(faulty_configs_and_options_are_refused_with_their_cause),
    T(a_faulty_mapping_is_refused_at_its_place), T(every_architecture_agrees_with_transformers))
