// The attention kernel against its reference. Off Hopper, only the portable path runs.
#include "core/device/random.h"
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"
#include "tests/support/tensor_files.h"

#define PORTABLE_PATH "`PATH`: `portable`, `TILE_N`: 64, `PING_PONG`: 0, `OVERLAP`: 0"
#define PLAIN_SCHEDULE                                                                             \
    "TILE_M == 128; WARPGROUPS == 2; TILE_N == (128 if hopper else 64); STAGES == 2; "             \
    "PING_PONG == OVERLAP == hopper; not HOLD_QUERIES; CLUSTER == 1; not PERSISTENT; "             \
    "ORDER == 'longest_first'; RESCALE == 4; not SPECULATE; not POLYNOMIAL; "                      \
    "not LINEAR_EXP; not SPLIT_STAGES"
#define PLAIN_ROUTES "LAYOUT == 'band_sink'; GROUP == 1; BAND == 128; SINK == 4"
#define ONE_PATH "hopper == (arch == 90)"
#define LOWEST_PRECISION "('int8_fp8' if arch >= 89 else 'int8')"

static const char *attention_where(const char *constraints, const char *settings,
                                   const char *changes) {
    return built_in_where("attention", constraints, settings, changes);
}

static double error_limit(const json_t *row) {
    const json_t *shape = json_object_get(row, "shape");
    const char *low = json_text_at(json_object_get(row, "config"), "LOW");
    if (!string_equal(low, "none"))
        return string_equal(low, "int8") ? 3e-2 : 6e-2;
    // Widening a cache rounds its keys and values once more.
    return (string_equal(json_text_at(shape, "dtype"), "f16") ? 4e-4 : 3.2e-3) *
           (json_integer_at(shape, "int8_cache") ? 3 : 1);
}

static json_t *accurate_results(const char *campaign, size_t fewest) {
    return results_within(campaign, fewest, error_limit);
}

static double error_of(const json_t *rows, const char *settings) {
    return json_number_at(row_with(rows, settings), "error");
}

static const char *routing_mask(const json_t *rows, const char *settings) {
    return preview_cells(json_array_get(detail(row_with(rows, settings), "previews"), 0));
}

static double count_of(const char *cells, char value) {
    double count = 0;
    for (; *cells; cells++)
        count += *cells == value;
    return count;
}

// There are more stripes than SMs, so persistent blocks take several.
static void expect_samples_right(const char *name, const char *constraints, const char *settings) {
    succeed("tune", attention_where(constraints, settings, "{}"), "--name", name, "--max-error",
            "1", "--timeout", "2", "--strategy", "random", "--trials", "20", "--shape",
            "batch=5,heads=16,kv_heads=4,length=1101,causal=1", "--shape",
            "batch=7,heads=15,kv_heads=15,length=633,kv_length=1234,causal=0,head_dim=64");
    accurate_results(name, 40);
}

TEST(hopper_schedules_are_right_on_ragged_shapes) {
    need_hopper();
    expect_samples_right("exact", "hopper; not routed", "");
}

TEST(routed_hopper_schedules_are_right_on_ragged_shapes) {
    need_hopper();
    expect_samples_right("routed", "hopper; routed", "`LOW`: `int8`");
}

TEST(portable_schedules_are_right_on_ragged_shapes) {
    expect_samples_right("portable",
                         "not hopper; GROUP == 1; BAND == 128; SINK == 4; STRIDE == 8; KEPT == 256"
                         "; LAYOUT in ['band_sink', 'calibrated']",
                         PORTABLE_PATH);
}

#define RAGGED "batch=2,heads=6,kv_heads=2,length=1001,"
// Between them these have every feature. Some of their sequences have more queries than keys.
#define MIXTURES                                                                                   \
    RAGGED "dtype=bf16,head_dim=64,sequences=5,kv_length=1400,window=300,score_mod=alibi",         \
        RAGGED "causal=0,int8_cache=1,score_mod=soft_cap,mask_mod=chunked,mask_by_head=1"

// Each path in 16 bits and in the lowest precision.
static void expect_shapes_right(const char *name, const char *const *shapes) {
    const char *kernel = attention_where(
        PLAIN_SCHEDULE "; " PLAIN_ROUTES "; LOW in ['none', " LOWEST_PRECISION "]", "", "{}");
    const char *command[64] = {tiletune_program(), "tune", kernel,      "--name", name,
                               "--max-error",      "1",    "--timeout", "2"};
    size_t count = 0;
    for (const char **free_place = command + 9; shapes[count]; count++) {
        *free_place++ = "--shape";
        *free_place++ = shapes[count];
    }
    expect_status(finish(start_command(command, NULL)), 0);
    accurate_results(name, 2 * count);
}

TEST(every_feature_is_right_on_both_paths) {
    expect_shapes_right(
        "features", NAMES(RAGGED "dtype=bf16", RAGGED "kv_length=1777", RAGGED "kv_length=500",
                          RAGGED "window=333", RAGGED "window=333,causal=0", RAGGED "sequences=4",
                          RAGGED "sequences=40,kv_length=3000,causal=0", RAGGED "int8_cache=1",
                          RAGGED "mask_mod=prefix,causal=0", RAGGED "scale=0.06"));
}

TEST(the_smallest_shapes_and_long_masks_are_right) {
    expect_shapes_right("edges", NAMES("heads=1,kv_heads=1,length=1",
                                       "heads=2,kv_heads=1,length=1,kv_length=5000",
                                       "heads=2,kv_heads=1,length=9000,causal=0"));
}

TEST(mixed_features_are_right_and_pass_the_sanitizer) {
    expect_shapes_right("mixed", NAMES(MIXTURES));
    need_program("compute-sanitizer");
    size_t index;
    json_t *row;
    json_array_foreach (results_of("mixed"), index, row)
        if (!string_equal(json_text_at(json_object_get(row, "config"), "LOW"), "none"))
            expect_sanitized("mixed", row, "memcheck");
}

TEST(the_busiest_schedule_passes_the_sanitizer_with_calibration) {
    need_hopper();
    need_program("compute-sanitizer");
    const char *busiest =
        "`CLUSTER`: 2, `PERSISTENT`: 1, `ORDER`: `paired`, `HOLD_QUERIES`: 1, `TILE_N`: 96,"
        "`SPECULATE`: 1, `POLYNOMIAL`: 1, `LOW`: `int8_fp8`, `LAYOUT`: `calibrated`, `GROUP`: 2";
    succeed("tune", attention_where("hopper", busiest, "{`check_shapes`: null}"), "--name",
            "busiest", "--trials", "1", "--max-error", "1", "--shape",
            "batch=12,heads=4,kv_heads=2,length=901,sequences=2");
    json_t *row = json_array_get(accurate_results("busiest", 1), 0);
    expect_sanitized("busiest", row, "memcheck");
    expect_sanitized("busiest", row, "synccheck");
}

#define ONE_ROUTING PLAIN_SCHEDULE "; " PLAIN_ROUTES "; " ONE_PATH

TEST(tiny_inputs_keep_their_mask) {
    const char *tiny = "{`fill`: {`distribution`: `normal`, `scale`: 1e-3}}";
    succeed("tune",
            attention_where(ONE_ROUTING, "",
                            format("{`tensors`: {`q`: %s, `k`: %s}, `fill`: null}", tiny, tiny)),
            "--name", "tiny", "--shape", "heads=2,kv_heads=2,length=900");
    accurate_results("tiny", 2);
}

// Unsmoothed, these keys would have steps ten times as coarse. With their mean not added back, the
// INT8 tiles' scores would be some 40 off the others'.
TEST(a_large_mean_in_the_keys_costs_no_accuracy) {
    const char *changes =
        "{`tensors`: {`k`: {`fill`: {`distribution`: `normal`, `mean`: 40}}}, `fill`: null}";
    succeed("tune", attention_where(ONE_ROUTING "; not fp8", "", changes), "--name", "mean",
            "--max-error", "1", "--shape", "heads=2,kv_heads=2,length=2000", "--shape",
            "heads=2,kv_heads=2,length=2000,score_mod=alibi");
    accurate_results("mean", 4);
}

#define WITH_LAYOUT "{`LOW`: `int8`, `LAYOUT`: `%s`, `GROUP`: %d}"

// On plain noise every tile adds the same squared error, so the error shows what share was kept.
TEST(each_layout_keeps_its_share_of_the_tiles) {
    const char *kernel = attention_where(
        PLAIN_SCHEDULE
        "; " ONE_PATH "; not fp8; GROUP == 1 or LAYOUT == 'sink' and GROUP == 4;"
        "BAND == 512 or not banded; SINK == 256 or not has_sinks; KEPT == 1024 or not calibrated;"
        "STRIDE == 4 or LAYOUT not in ['strided', 'bigbird']",
        "", "{`fill`: null}");
    succeed("tune", kernel, "--name", "shares", "--max-error", "1", "--shape",
            "heads=8,kv_heads=8,length=4096,causal=0");
    json_t *rows = accurate_results("shares", 10);
    const struct {
        const char *layout;
        int group;
        double kept;
    } cases[] = {{"all", 1, 1},           {"band", 1, 0.262},
                 {"sink", 1, 0.0625},     {"sink", 4, is_hopper() ? 0.125 : 0.0625},
                 {"band_sink", 1, 0.313}, {"strided", 1, 0.446},
                 {"bigbird", 1, 0.524},   {"calibrated", 1, 0.25}};
    double uniform = error_of(rows, format(WITH_LAYOUT, "none", 1));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double left =
            pow(error_of(rows, format(WITH_LAYOUT, cases[i].layout, cases[i].group)) / uniform, 2);
        expect(fabs(1 - left - cases[i].kept) < 0.03, "%s kept %g", cases[i].layout, 1 - left);
        const char *cells =
            routing_mask(rows, format(WITH_LAYOUT, cases[i].layout, cases[i].group));
        double pictured = count_of(cells, '2') / (count_of(cells, '1') + count_of(cells, '2'));
        expect(!strchr(cells, '0') && (string_equal(cases[i].layout, "calibrated") ||
                                       fabs(pictured - cases[i].kept) < 0.03),
               "%s is pictured as\n%s", cases[i].layout, cells);
    }
}

TEST(routing_keeps_the_tiles_that_matter) {
    const char *kernel = attention_where(
        PLAIN_SCHEDULE "; " ONE_PATH "; not fp8; GROUP == 1; BAND == 128; SINK == 4;"
                       "LAYOUT not in ['strided', 'bigbird']; KEPT == 512 or not calibrated",
        "", "{}");
    succeed("tune", kernel, "--name", "routes", "--shape", "heads=8,kv_heads=2,length=4096");
    json_t *rows = accurate_results("routes", 7);
    double exact = error_of(rows, "{`LOW`: `none`}"),
           uniform = error_of(rows, format(WITH_LAYOUT, "none", 1));
    assert_true(uniform > 10 * exact);
    assert_float_equal(error_of(rows, format(WITH_LAYOUT, "all", 1)), exact, 0.05 * exact);
    assert_true(error_of(rows, format(WITH_LAYOUT, "band_sink", 1)) < uniform / 3);

    // The synthetic weight lies on the first key and the diagonal, which are classes 0 and 1.
    json_t *calibrated = row_with(rows, format(WITH_LAYOUT, "calibrated", 1)), *kept;
    assert_true(json_number_at(calibrated, "error") < uniform / 3);
    json_t *table =
        json_object_get(json_object_get(detail(calibrated, "tables"), "calibration"), "values");
    assert_int_equal(json_array_size(table), 8);
    size_t head;
    json_array_foreach (table, head, kept)
        assert_int_equal(json_integer_value(kept) & 3, 3);
}

// Noise in which every query is drawn to one key, which lies elsewhere in the sample.
static const char *inputs_with_an_attractor(void) {
    enum { LENGTH = 2048, CHANNELS = 64, ELEMENTS = LENGTH * CHANNELS, TENSORS = 6 };
    static const char *const names[TENSORS] = {"q", "k", "v", "sample_q", "sample_k", "sample_v"};
    static float values[TENSORS][LENGTH][CHANNELS];
    const char *header = "{`__metadata__`: {}";
    for (size_t i = 0; i < TENSORS; i++) {
        for (size_t j = 0; j < ELEMENTS; j++)
            values[i][j / CHANNELS][j % CHANNELS] = (float)(random_bits(i, j) % 1001) / 300 - 1.67F;
        for (size_t row = 0; i % 3 == 0 && row < LENGTH; row++)
            values[i][row][0] = 6;
        header = format(
            "%s, `%s`: {`dtype`: `F32`, `shape`: [1, %d, %d], `data_offsets`: [%zu, %zu]}", header,
            names[i], LENGTH, CHANNELS, i * sizeof values[0], (i + 1) * sizeof values[0]);
    }
    values[1][300][0] = values[4][700][0] = 11;
    return write_safetensors("attractor.safetensors", format("%s}", header), values, sizeof values);
}

TEST(calibration_follows_a_far_key_to_another_place) {
    const char *kernel = attention_where(
        PLAIN_SCHEDULE "; " ONE_PATH "; not fp8; GROUP == 1; BAND == 512 or not banded; SINK == 4;"
                       "LAYOUT in ['band_sink', 'calibrated']; KEPT == 512 or not calibrated",
        "", "{`check_shapes`: null}");
    succeed("tune", kernel, "--name", "far", "--inputs", inputs_with_an_attractor(), "--shape",
            "heads=1,kv_heads=1,length=2048,head_dim=64");
    json_t *rows = accurate_results("far", 3),
           *calibrated = row_with(rows, "{`LAYOUT`: `calibrated`}");
    json_t *table =
        json_object_get(json_object_get(detail(calibrated, "tables"), "calibration"), "values");
    double fixed = error_of(rows, format(WITH_LAYOUT, "band_sink", 1));
    expect(json_integer_value(json_array_get(table, 0)) >> 31 &&
               json_number_at(calibrated, "error") < fixed / 2,
           "%s gave %g, and a wider band %g", keep(json_to_line(table)),
           json_number_at(calibrated, "error"), fixed);
}

static void expect_agreement(const char *script, const char *first, const char *second) {
    need_modules("torch, safetensors");
    set_variable("PYTHONPATH", "python:bench");
    Run run =
        run_program("python3", "-B", format("tests/fixtures/attention/%s", script), first, second);
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(pytorch_agrees_with_the_features_on_hopper) {
    need_hopper();
    expect_agreement("features.py", "hopper", "*");
}

TEST(pytorch_agrees_with_the_portable_features) {
    need_hopper(); // some cases need its shared memory
    expect_agreement("features.py", "portable", "*");
}

TEST(pytorch_agrees_with_guarded_routes_on_both_paths) {
    need_hopper();
    expect_agreement("guarded.py", "hopper", "*");
    expect_agreement("guarded.py", "portable", "*");
}

TEST(linear_weights_cost_little_and_split_stages_nothing) {
    need_hopper();
    expect_agreement("fp8_tiles.py", "hopper", "*");
    expect_agreement("fp8_tiles.py", "portable", "*");
}

#define NARROW RAGGED "head_dim=64"

TEST(the_operator_takes_block_masks_and_a_bias) {
    succeed("tune", "attention", "--name=masks", "--trials=1", "--shape=" NARROW,
            "--shape=" NARROW ",mask_block=128", "--shape=" NARROW ",mask_block=128,mask_by_head=1",
            "--shape=" NARROW ",score_mod=bias");
    accurate_results("masks", 4);
    expect_agreement("operator_masks.py", "masks", "cuda");
}

// The default fits none of the first two, so they start from the shortlist.
TEST(the_specs_own_inputs_and_check_shapes_serve_each_mask_and_head_dim_256) {
    succeed("tune", "attention", "--name=own", "--trials=1",
            "--shape=" RAGGED "head_dim=256,score_mod=soft_cap",
            "--shape=" RAGGED "mask_block=64,density=0.3,mask_by_batch=1",
            "--shape=" RAGGED
            "mask_block=128,mask_mod=neighbourhood_2d,image_width=25,radius=4,causal=0",
            "--shape=" RAGGED "mask_mod=vertical_diagonal,mask_by_head=1,score_mod=decay");
    accurate_results("own", 4);
}

static double budget_of(const json_t *row) {
    return json_number_at(json_object_get(row, "shape"), "error_budget");
}

TEST(guarded_schedules_keep_their_budget_and_pass_the_sanitizer) {
    need_hopper();
    const char *kernel = attention_where("guarded", "`LOW`: `int8_fp8`, `LAYOUT`: `guarded`", "{}");
    succeed("tune", kernel, "--name=guarded", "--timeout=5", "--strategy=random", "--trials=12",
            "--shape=batch=5,heads=16,kv_heads=4,length=1101,error_budget=0.01");
    json_t *row = json_array_get(results_within("guarded", 12, budget_of), 0);
    need_program("compute-sanitizer");
    expect_sanitized("guarded", row, "memcheck");
}

RUN_TESTS(T(pytorch_agrees_with_the_features_on_hopper),
          T(pytorch_agrees_with_the_portable_features),
          T(pytorch_agrees_with_guarded_routes_on_both_paths),
          T(linear_weights_cost_little_and_split_stages_nothing),
          T(the_operator_takes_block_masks_and_a_bias),
          T(the_specs_own_inputs_and_check_shapes_serve_each_mask_and_head_dim_256),
          T(guarded_schedules_keep_their_budget_and_pass_the_sanitizer),
          T(calibration_follows_a_far_key_to_another_place),
          T(the_busiest_schedule_passes_the_sanitizer_with_calibration),
          T(hopper_schedules_are_right_on_ragged_shapes),
          T(routed_hopper_schedules_are_right_on_ragged_shapes),
          T(portable_schedules_are_right_on_ragged_shapes), T(every_feature_is_right_on_both_paths),
          T(the_smallest_shapes_and_long_masks_are_right),
          T(mixed_features_are_right_and_pass_the_sanitizer), T(tiny_inputs_keep_their_mask),
          T(a_large_mean_in_the_keys_costs_no_accuracy),
          T(each_layout_keeps_its_share_of_the_tiles), T(routing_keeps_the_tiles_that_matter))
