// The attention kernel against its reference, on a Hopper GPU.
#include "tests/support/fault_suite.h"

// Skips on any other GPU. A machine with none fails, as every test here must.
static void need_hopper(void) {
    Run run = tiletune("doctor", "attention");
    if (run.status != 0 && strstr(run.err, "needs sm_90a"))
        skip_test("the GPU is not a Hopper");
}

static const char *attention_with(const char *changes) {
    const char *include = keep(realpath("kernels/include", NULL));
    return variant_of(variant_of("kernels/attention", format("{`include_dirs`: [`%s`]}", include)),
                      changes);
}

static double error_of(const json_t *rows, const char *settings) {
    return json_number_at(row_with(rows, settings), "error");
}

static void expect_all_accurate(const json_t *rows, size_t fewest) {
    size_t index;
    json_t *row;
    assert_true(json_array_size(rows) >= fewest);
    json_array_foreach (rows, index, row) {
        const char *low = json_text_at(json_object_get(row, "config"), "LOW");
        double limit = string_equal(low, "none") ? 4e-4 : string_equal(low, "int8") ? 3e-2 : 6e-2;
        json_object_del(json_object_get(row, "details"), "samples");
        expect(json_number_at(row, "ms") > 0 && json_number_at(row, "error") < limit &&
                   !json_is_true(detail(row, "wgmma_serialized")),
               "%s", keep(json_to_line(row)));
    }
}

TEST(every_binary_is_right_on_ragged_shapes) {
    need_hopper();
    succeed("tune", attention_with("{`parameters`: {`BAND`: [0, 128], `SINK`: [0]}}"), "--name",
            "ragged", "--max-error", "1", "--shape",
            "batch=2,heads=4,kv_heads=2,length=1001,causal=1", "--shape",
            "heads=3,kv_heads=1,length=333,causal=0", "--timeout", "0.5");
    expect_all_accurate(results_of("ragged"), 200);
}

#define ONE_SCHEDULE "`TILE_M`: [128], `TILE_N`: [128], `STAGES`: [2], `PING_PONG`: [1]"

TEST(the_smallest_shapes_and_long_masks_are_right) {
    need_hopper();
    succeed("tune",
            attention_with("{`parameters`: {" ONE_SCHEDULE ", `BAND`: [0, 128], `SINK`: [0]}}"),
            "--name", "edges", "--shape", "heads=1,kv_heads=1,length=1", "--shape",
            "heads=2,kv_heads=1,length=9000,causal=0");
    expect_all_accurate(results_of("edges"), 10);
}

TEST(tiny_inputs_keep_their_mask) {
    need_hopper();
    const char *tiny = "{`fill`: {`distribution`: `normal`, `scale`: 1e-3}}";
    succeed("tune",
            attention_with(format("{`fill`: null, `tensors`: {`q`: %s, `k`: %s},"
                                  " `parameters`: {" ONE_SCHEDULE ", `BAND`: [0], `SINK`: [0]}}",
                                  tiny, tiny)),
            "--name", "tiny", "--shape", "heads=2,kv_heads=2,length=500");
    expect_all_accurate(results_of("tiny"), 3);
}

TEST(the_mask_decides_where_precision_goes) {
    need_hopper();
    succeed("tune", attention_with("{`parameters`: {" ONE_SCHEDULE ", `BAND`: [0, 128, 4096]}}"),
            "--name", "routes", "--shape", "heads=8,kv_heads=2,length=4096");
    json_t *rows = results_of("routes");
    double exact = error_of(rows, "{`LOW`: `none`}");
    for (const char *const *low = NAMES("int8", "int8_fp8"); *low; low++) {
        const char *settings = "{`LOW`: `%s`, `BAND`: %d, `SINK`: %d}";
        double uniform = error_of(rows, format(settings, *low, 0, 0));
        assert_true(uniform > 10 * exact);
        assert_true(error_of(rows, format(settings, *low, 128, 4)) < uniform / 3);
        assert_float_equal(error_of(rows, format(settings, *low, 4096, 0)), exact, 0.05 * exact);
    }
    if (run_program("compute-sanitizer", "--version").status == 0)
        succeed("rerun", "routes", "--config", "LOW=int8_fp8,BAND=128,SINK=4", "--sanitizer",
                "memcheck");
}

RUN_TESTS(T(every_binary_is_right_on_ragged_shapes),
          T(the_smallest_shapes_and_long_masks_are_right), T(tiny_inputs_keep_their_mask),
          T(the_mask_decides_where_precision_goes))
