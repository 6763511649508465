// Tables for vLLM: under the names that its loaders build, and right under its nearest-size lookup.
#include "core/base/files.h"
#include "tests/support/made_results.h"

static void start(const char *name, const char *shape, const char *constraints) {
    made_start(variant_of("tests/fixtures/grid",
                          format("{`shapes`: [{%s, `m`: 16}], `exact_keys`: null, `derived`: null,"
                                 " `constraints`: [%s]}",
                                 shape, constraints)),
               name);
}

static Target *on_h100(int m) {
    return made_target("NVIDIA H100", 90, 132, format("m=%d", m));
}

static Run export_to_folder(const char *name) {
    return tiletune("export", name, "--format=vllm", "--size-key=m", "--allow-replayed", "-o",
                    sandbox(name));
}

static void expect_only_file(const char *name, const char *file) {
    expect_status(export_to_folder(name), 0);
    assert_string_equal(keep(json_to_line(keep_json(folder_list(sandbox(name))))),
                        format("[\"%s\", \"tiletune-provenance.json\"]", file));
}

TEST(files_have_the_names_that_the_loaders_build) {
    static const char *const cases[][3] = {
        {"`N`: 64, `K`: 32, `E`: 8, `top_k`: 2, `dtype`: `bf16`, `block_shape`: `none`",
         "NVIDIA H100 80GB HBM3", "E=8,N=64,device_name=NVIDIA_H100_80GB_HBM3.json"},
        {"`E`: 8, `N`: 64, `block_shape`: `[128, 128]`, `dtype`: `fp8_w8a8`", "NVIDIA H200 NVL",
         "E=8,N=64,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128,128].json"},
        {"`e`: 8, `n`: 64, `dtype`: `f32`, `block_shape`: `[0, 128]`", "NVIDIA GH200 480GB",
         "E=8,N=64,device_name=NVIDIA_GH200_480GB,dtype=float32.json"},
        {"`E`: 8, `N`: 64, `dtype`: `torch.float16`, `block_shape`: 0", "A/B",
         "E=8,N=64,device_name=A_B.json"},
        {"`K`: 32, `N`: 64, `dtype`: `f8e4m3`, `block_shape`: `128x64`", "NVIDIA H200 NVL",
         "N=64,K=32,device_name=NVIDIA_H200_NVL,dtype=fp8_w8a8,block_shape=[128,64].json"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *name = format("named-%zu", i);
        start(name, cases[i][0], "");
        made_row(made_target(cases[i][1], 90, 132, ""), "", 1, 0);
        made_store();
        expect_only_file(name, cases[i][2]);
    }
}

TEST(an_imported_device_has_its_own_name) {
    const char *cache = write_file(
        "theirs.json",
        keep(json_to_line(parse("{`device_name`: `NVIDIA A100`, `kernel_name`: `moe`,"
                                " `tune_params_keys`: [`TILE`], `tune_params`: {`TILE`: [16]},"
                                " `cache`: {`16`: {`TILE`: 16, `time`: 1.0}}}"))));
    succeed("import", cache, "--shape=E=8,N=64,m=1");
    expect_only_file("theirs", "E=8,N=64,device_name=NVIDIA_A100.json");
}

#define EXPERTS "`E`: 8, `N`: 64"

static json_t *table_of(const char *name) {
    expect_status(export_to_folder(name), 0);
    return parse(read_file(sandbox(format("%s/E=8,N=64,device_name=NVIDIA_H100.json", name))));
}

// As vLLM looks it up: the first of the nearest keys.
static json_int_t tile_for(json_t *table, long m) {
    const char *key;
    json_t *config, *best = NULL;
    long least = 0;
    json_object_foreach (table, key, config) {
        long distance = labs(strtol(key, NULL, 10) - m);
        if (!best || distance < least) {
            best = config;
            least = distance;
        }
    }
    return json_integer_at(best, "TILE");
}

TEST(no_size_gets_a_configuration_that_breaks_a_constraint) {
    static const int sizes[][2] = {{2, 2}, {3, 1}, {16, 16}, {18, 2}, {128, 64}, {1024, 128}};
    for (int divides = 0; divides < 2; divides++) {
        const char *name = format("constrained-%d", divides);
        start(name, EXPERTS, divides ? "`m % TILE == 0`" : "`TILE <= m`");
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            made_row(on_h100(sizes[i][0]), format("TILE=%d", sizes[i][1]), 1, 0);
        made_store();
        json_t *table = table_of(name);
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            assert_int_equal(tile_for(table, sizes[i][0]), sizes[i][1]);
        for (long m = 1; m < 3000; m++)
            expect(divides ? m % tile_for(table, m) == 0 : tile_for(table, m) <= m, "m=%ld", m);
        assert_int_equal(tile_for(table, 1001), divides ? 1 : 128);
    }
}

TEST(a_row_that_serves_only_its_own_shape_is_not_written) {
    start("failing", EXPERTS, "");
    Target *target = on_h100(64);
    made_row(target, "TILE=64", 1, 0);
    trial_note(&made_row(target, "TILE=16", 2, 0)->trial, "own_shape_only", json_string("ragged"));
    made_row(target, "TILE=2", 3, 0);
    trial_fail(&made_row(on_h100(65), "TILE=64", 1, 0)->trial, STATUS_WRONG, "wrong");
    made_store();
    json_t *table = table_of("failing");
    assert_int_equal(json_object_size(table), 1);
    assert_int_equal(tile_for(table, 65), 2);

    start("ragged", EXPERTS, "");
    trial_note(&made_row(on_h100(64), "", 1, 0)->trial, "own_shape_only", json_string("ragged"));
    made_store();
    expect_refusal(export_to_folder("ragged"), 2, "serves only its own shape");
}

RUN_TESTS(T(files_have_the_names_that_the_loaders_build), T(an_imported_device_has_its_own_name),
          T(no_size_gets_a_configuration_that_breaks_a_constraint),
          T(a_row_that_serves_only_its_own_shape_is_not_written))
