// What can be tested of the CUDA back end with a toolkit and no GPU.
#include "tests/support/fault_suite.h"
#include "tests/support/needs.h"
#include "tests/support/specs.h"
#include "workers/backends/cuda/gpu.h"
#include "workers/backends/cuda/nvrtc.h"
#include "workers/supervisor/probe.h"

TEST(our_declarations_match_the_toolkits) {
    const char *include = cuda_include();
    const char *source = write_file(
        "declarations.c",
        "#include <cuda.h>\n#include \"workers/backends/cuda/driver.h\"\n"
        "#include \"core/device/tensor_map.h\"\n"
        "#define SAME_TYPE(name, value) _Static_assert(CU_TENSOR_MAP_DATA_TYPE_##name == (value), "
        "#name);\n"
        "TENSOR_MAP_TYPES(SAME_TYPE)\n"
        "#define SAME(prefix, name, value) _Static_assert(prefix##name == (value), #name);\n"
        "DRIVER_CONSTANTS(SAME)\n"
        "#define EXISTS(name, symbol, parameters) _Static_assert(sizeof &symbol, #symbol);\n"
        "DRIVER_FUNCTIONS(EXISTS)\n"
        "_Static_assert(sizeof(CUlaunchConfig) == sizeof(DriverLaunch), \"launch\");\n"
        "_Static_assert(offsetof(CUlaunchConfig, attrs) == offsetof(DriverLaunch, attributes), "
        "\"attributes\");\n"
        "_Static_assert(sizeof(CUlaunchAttribute) == sizeof(DriverLaunchAttribute), "
        "\"attribute\");\n"
        "_Static_assert(offsetof(CUlaunchAttribute, value) == offsetof(DriverLaunchAttribute, "
        "cluster), \"value\");\n"
        "_Static_assert(sizeof(CUtensorMap) == sizeof(DriverTensorMap), \"map\");\n");
    expect_status(run_program("cc", "-fsyntax-only", "-I.", "-I", include, source), 0);
}

TEST(the_helper_kernels_compile_for_old_and_new_gpus) {
    need_nvrtc();
    for (const char *const *arch = NAMES("sm_75", "sm_90a"); *arch; arch++) {
        AUTO_TEXT Text cubin = {0};
        AUTO_TEXT Text log = {0};
        Error error;
        expect(nvrtc_compile(keep(gpu_helper_source()), "helpers.cu", *arch, NULL, NULL, &cubin,
                             &log, &error),
               "%s", text_string(&log));
    }
}

static json_t *compiled_attention(const char *arch, const char *shape, const char *config) {
    return output_json(succeed("compile", "attention", "--arch", arch, "--shape", shape, "--config",
                               config, "--json"));
}

TEST(every_built_in_compiles_without_spills_or_serialised_products) {
    need_nvrtc();
    use_lasting_compile_cache();
    json_t *names = keep_json(folder_list("kernels"));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!is_file(format("kernels/%s/kernel.json", name)))
            continue;
        json_t *spec = spec_json_in(format("kernels/%s", name));
        if (!string_equal(json_text_at(spec, "language"), "cuda"))
            continue;
        json_t *report = output_json(succeed("compile", name, "--arch", "sm_90a", "--json"));
        expect(!json_integer_at(report, "spill_bytes") &&
                   json_is_false(json_object_get(report, "wgmma_serialized")),
               "%s", json_text_at(report, "compiler_log"));
        succeed("compile", name, "--arch", "sm_80");
        for (const char *const *program = NAMES("reference", "fill"); *program; program++)
            if (json_object_get(spec, *program))
                succeed("compile", name, "--arch", "sm_90a", "--program", *program);
    }
    for (const char *const *config =
             NAMES("LOW=none", "LOW=int8,HOLD_QUERIES=1", "LOW=int8_fp8,SPECULATE=1,CLUSTER=2",
                   "TILE_M=192,WARPGROUPS=3,TILE_N=64,LOW=int8_fp8,POLYNOMIAL=1");
         *config; config++) {
        json_t *report = compiled_attention("sm_90a", "causal=1", *config);
        assert_true(json_is_false(json_object_get(report, "wgmma_serialized")));
        assert_int_equal(json_integer_at(report, "spill_bytes"), 0);
        assert_in_range(json_integer_at(report, "registers"), 128, 168);
    }
}

TEST(attentions_features_compile_without_spills_or_serialised_products) {
    need_nvrtc();
    use_lasting_compile_cache();
    const char *const cases[][2] = {
        {"head_dim=256,score_mod=soft_cap", "TILE_N=80"},
        {"mask_block=128,mask_mod=vertical_diagonal", "LOW=none"},
        {"error_budget=0.01", "LOW=int8_fp8,LAYOUT=guarded"},
        {"error_budget=0.01", "LOW=int8_fp8,LAYOUT=guarded,LINEAR_EXP=1,SPLIT_STAGES=1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *report = compiled_attention("sm_90a", cases[i][0], cases[i][1]);
        assert_true(json_is_false(json_object_get(report, "wgmma_serialized")));
        assert_int_equal(json_integer_at(report, "spill_bytes"), 0);
    }
    expect_refusal(tiletune("compile", "attention", "--arch=sm_90a", "--shape=error_budget=0.01",
                            "--config=LOW=int8"),
                   2, "no other layout keeps one");
    expect_refusal(
        tiletune("compile", "attention_backward", "--arch=sm_90a", "--shape=mask_block=128"), 2,
        "only the forward pass takes a block mask");
}

TEST(attention_takes_its_portable_path_off_hopper) {
    need_nvrtc();
    use_lasting_compile_cache();
    const char *everything =
        "head_dim=64,dtype=bf16,sequences=3,window=9,int8_cache=1,score_mod=alibi,mask_mod=prefix";
    for (const char *const *arch = NAMES("sm_80", "sm_86", "sm_89"); *arch; arch++) {
        json_t *report = compiled_attention(*arch, "causal=1", "LOW=none");
        assert_string_equal(json_text_at(json_object_get(report, "config"), "PATH"), "portable");
        assert_in_range(json_integer_at(report, "spill_bytes"), 0, 32); // it uses all 255 registers
    }
    compiled_attention("sm_80", everything, "LOW=int8");
    compiled_attention("sm_89", "causal=1", "LOW=int8_fp8,TILE_M=64");
    expect_refusal(tiletune("compile", "attention", "--arch", "sm_80", "--config", "LOW=int8_fp8"),
                   2, "arch >= 89");
}

TEST(attentions_backward_pass_fits_its_largest_tiles_and_small_gpus) {
    need_nvrtc();
    use_lasting_compile_cache();
    const char *const cases[][3] = {
        {"sm_90a", "deterministic=1,sequences=3,dtype=bf16", "TILE_M=80,ROUND_FIRST=1"},
        {"sm_90a", "head_dim=64", "TILE_M=128,ROUND_FIRST=1,EARLY_DV=1"},
        {"sm_86", "causal=1", "SPLITS=2"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *report =
            output_json(succeed("compile", "attention_backward", "--json", "--arch", cases[i][0],
                                "--shape", cases[i][1], "--config", cases[i][2]));
        assert_true(json_is_false(json_object_get(report, "wgmma_serialized")));
        assert_int_equal(json_integer_at(report, "spill_bytes"), 0);
    }
    expect_refusal(
        tiletune("compile", "attention_backward", "--arch=sm_90a", "--shape=int8_cache=1"), 2,
        "has no gradient");
}

TEST(every_routing_of_attention_shares_one_binary) {
    need_nvrtc();
    const char *first = NULL;
    for (const char *const *routing = NAMES(
             "LAYOUT=none", "LAYOUT=all", "LAYOUT=band,BAND=512", "LAYOUT=sink,SINK=256",
             "LAYOUT=strided,GROUP=4", "LAYOUT=bigbird,STRIDE=4", "LAYOUT=calibrated,KEPT=768");
         *routing; routing++) {
        succeed("compile", "attention", "--arch", "sm_90a", "--config",
                format("LOW=int8,%s", *routing), "-o", sandbox(*routing));
        first = first ? first : sandbox(*routing);
        expect_status(run_program("cmp", first, sandbox(*routing)), 0);
    }
}

TEST(spills_and_serialised_products_are_reported) {
    need_nvrtc();
    // Three warpgroups have too few registers for this tile, which the spec therefore rules out.
    const char *kernel =
        variant_of("kernels/attention", format("{`constraints`: [], `include_dirs`: [`%s`]}",
                                               keep(realpath("kernels/include", NULL))));
    json_t *report = output_json(succeed("compile", kernel, "--arch", "sm_90a", "--config",
                                         "TILE_M=192,WARPGROUPS=3", "--json"));
    assert_true(json_is_true(json_object_get(report, "wgmma_serialized")));
    assert_true(json_integer_at(report, "spill_bytes") > 0);
}

TEST(the_toolkits_headers_are_found) {
    need_nvrtc();
    const char *kernel = variant_of("bench/convolution", "{}");
    write_file(format("%s/convolution.cu", kernel),
               "#include <cuda_fp16.h>\n#include <cuda/std/cstdint>\nint broken = ;\n");
    Run run = tiletune("compile", kernel, "--arch", "sm_80");
    expect_refusal(run, 1, "convolution.cu(3): error");
}

TEST(the_fixture_with_tables_compiles_for_a_gpu) {
    need_nvrtc();
    suite_on_gpu = true;
    const char *kernel =
        fixture("tables", "{`parameters`: {`LABEL`: [1]}, `default`: {`LABEL`: 1}}");
    json_t *report = output_json(succeed("compile", kernel, "--arch", "sm_90a", "--json"));
    assert_int_equal(json_array_size(json_object_get(report, "setup")), 2);
}

TEST(a_missing_toolkit_is_explained) {
    set_variable("TILETUNE_NVRTC", sandbox("absent.so"));
    expect_refusal(tiletune("compile", "attention", "--arch", "sm_90a"), 3,
                   "NVRTC was not found; install");
    expect_refusal(tiletune("compile", "attention", "--arch", "sm_75"), 2, "not sm_75");
    expect_refusal(tiletune("compile", "attention", "--arch", "hopper"), 2, "not an architecture");
}

RUN_TESTS(T(our_declarations_match_the_toolkits),
          T(the_helper_kernels_compile_for_old_and_new_gpus),
          T(every_built_in_compiles_without_spills_or_serialised_products),
          T(attentions_features_compile_without_spills_or_serialised_products),
          T(attention_takes_its_portable_path_off_hopper),
          T(attentions_backward_pass_fits_its_largest_tiles_and_small_gpus),
          T(every_routing_of_attention_shares_one_binary),
          T(spills_and_serialised_products_are_reported), T(the_toolkits_headers_are_found),
          T(the_fixture_with_tables_compiles_for_a_gpu), T(a_missing_toolkit_is_explained))
