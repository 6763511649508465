// decode_attention and cache_append against their references, and together against PyTorch.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

enum { TRIALS = 6 };
#define RAGGED "batch=35,length=700,spread=900,"

static bool shape_has(const json_t *row, const char *key, const char *value) {
    return string_equal(json_text_at(json_object_get(row, "shape"), key), value);
}

// Rounding the weights and the output to BF16 costs 2.4e-3.
static double rounding_limit(const json_t *row) {
    return shape_has(row, "dtype", "f16") ? 8e-4 : 3e-3;
}

// Every configuration suits every shape, so no trial may fail. Finalists meet the check shapes too.
static void expect_samples_right(const char *kernel, const char *const *shapes,
                                 double (*error_limit)(const json_t *)) {
    for (; *shapes; shapes++) {
        static int seed;
        const char *name = format("%s-%d", kernel, ++seed);
        succeed("tune", kernel, "--name", name, "--strategy=random", "--shape", *shapes,
                format("--trials=%d", TRIALS), format("--seed=%d", seed));
        results_within(name, TRIALS, error_limit);
    }
}

static void expect_decodes(const char *const *shapes) {
    expect_samples_right("decode_attention", shapes, rounding_limit);
}

TEST(wide_caches_are_right_in_any_layout) {
    expect_decodes(
        NAMES(RAGGED "heads=7,kv_heads=1,head_dim=64,dtype=f16,page=48,sinks=1,with_lse=1",
              RAGGED
              "heads=3,kv_heads=3,head_dim=256,head_stride=4096,token_stride=256,page_stride=24576",
              RAGGED "heads=40,kv_heads=2,head_stride=256,token_stride=512,page_stride=8192,"
                     "window=100,soft_cap=2,scale=0.2,with_lse=1,width=50,pages=1000"));
}

TEST(several_queries_trees_and_selected_pages_are_right) {
    expect_decodes(NAMES(RAGGED "heads=8,kv_heads=2,queries=16,window=5,dtype=f16",
                         RAGGED "heads=6,kv_heads=2,queries=7,tree=1,window=90,with_lse=1",
                         RAGGED "heads=4,kv_heads=2,queries=2,selected=7,page=32,head_dim=64"));
}

TEST(narrow_caches_are_right) {
    expect_decodes(NAMES(RAGGED
                         "heads=8,kv_heads=2,cache=fp8,scale_by=head,dtype=f16,head_stride=256,"
                         "token_stride=512,page_stride=8192,narrow_pages=20",
                         RAGGED "heads=6,kv_heads=2,cache=int8,queries=5,head_dim=64,soft_cap=3",
                         RAGGED "heads=4,kv_heads=2,cache=int4,head_dim=256,scale_group=32,"
                                "rotation=64,dtype=f16,with_lse=1"));
}

TEST(routed_caches_are_right) {
    expect_decodes(NAMES(
        RAGGED "heads=8,kv_heads=2,cache=int8,rotation=128,sink_pages=1,recent_pages=3,dtype=f16",
        RAGGED "heads=6,kv_heads=2,cache=int4,head_dim=64,recent_pages=2,queries=4,window=300",
        RAGGED "heads=4,kv_heads=2,cache=fp8,sink_pages=2,recent_pages=1,selected=9,sinks=1"));
}

// Heavy-tailed keys and values count too, and they cost each format more than Gaussian ones.
static double format_limit(const json_t *row) {
    const char *chosen = json_text_at(json_object_get(row, "config"), "FORMAT");
    return string_equal(chosen, "wide")   ? rounding_limit(row)
           : string_equal(chosen, "int4") ? 0.6
                                          : 0.2;
}

TEST(a_tuned_format_wins_only_if_the_budget_admits_its_error) {
    const char *kernel = built_in_where(
        "decode_attention",
        "WARPS == 2;TILE == 16;STAGES == 2;HOLD_QUERIES;LOAD == 'plain';not even;SM_BLOCKS == 4;"
        "REQUEST_COST == 8;MERGE == 'last_block';not DEPENDENT;SINK_PAGES == 0;"
        "RECENT_PAGES == 0 or (FORMAT == 'int4' and RECENT_PAGES == 64)",
        "`FORMAT`: `wide`", "{`check_shapes`: null, `approximate`: `FORMAT != 'wide'`}");
    for (int lenient = 0; lenient < 2; lenient++) {
        json_t *winner = first_winner(succeed("tune", kernel, "--name=formats", "--json",
                                              "--shape=cache=tuned,batch=16,rotation=128",
                                              lenient ? "--max-error=0.6" : "--seed=0"));
        const char *chosen = json_text_at(json_object_get(winner, "config"), "FORMAT");
        assert_int_equal(string_equal(chosen, "wide"), !lenient);
    }
    json_t *rows = results_within("formats", 5, format_limit);
    const json_t *wide = row_with(rows, "{`FORMAT`: `wide`}"),
                 *routed = row_with(rows, "{`FORMAT`: `int4`, `RECENT_PAGES`: 64}"),
                 *narrow = row_with(rows, "{`FORMAT`: `int4`, `RECENT_PAGES`: 0}");
    const json_int_t heads = 16 * 8, wide_bytes = 512, narrow_bytes = 128 + 16;
    assert_int_equal(json_integer_at(wide, "footprint_bytes"), heads * 4096 * wide_bytes);
    assert_int_equal(json_integer_at(narrow, "footprint_bytes"), heads * 4096 * narrow_bytes);
    assert_int_equal(json_integer_at(routed, "footprint_bytes"),
                     heads * (1024 * wide_bytes + 3072 * narrow_bytes));
    assert_true(json_number_at(routed, "error") < json_number_at(narrow, "error"));
    // One is the most exact, and the other the smallest.
    assert_true(json_is_true(json_object_get(wide, "frontier")));
    assert_true(json_is_true(json_object_get(narrow, "frontier")));
}

static double no_error(const json_t *row) {
    (void)row;
    return 1e-9;
}

TEST(appending_is_exact_in_every_format) {
    expect_samples_right(
        "cache_append",
        NAMES("tokens=45,heads=5,kv_heads=3,head_stride=2048,token_stride=128,interleaved=1,"
              "rotary_dim=48,pages=2",
              "tokens=45,cache=fp8,head_dim=64,dtype=f16,routed=1",
              "tokens=45,cache=int8,scale_by=head,rotation=32,page=48,head_stride=256,"
              "token_stride=2048,page_stride=98304",
              "tokens=45,cache=int4,head_dim=256,scale_group=32,rotation=256,routed=1"),
        no_error);
}

static void expect_sanitizer_clean(const char *name, const char *kernel, const char *shape,
                                   const char *config) {
    need_program("compute-sanitizer");
    succeed("tune", built_in_where(kernel, "True", config, "{`check_shapes`: null}"), "--name",
            name, "--trials=1", "--shape", shape);
    for (const char *const *tool = NAMES("memcheck", "racecheck", "synccheck"); *tool; tool++)
        expect_sanitized(name, json_array_get(results_within(name, 1, rounding_limit), 0), *tool);
}

#define SMALL "batch=3,length=200,spread=30,heads=6,kv_heads=2,"

TEST(the_sanitizer_passes_a_routed_cache) {
    expect_sanitizer_clean("routed", "decode_attention",
                           SMALL "cache=int4,rotation=64,sink_pages=1,recent_pages=2",
                           "`TILE`: 32");
    expect_sanitizer_clean("append", "cache_append", "tokens=9,heads=5,cache=int4,routed=1",
                           "`UNROLL`: 4");
}

TEST(the_sanitizer_passes_the_other_features_and_formats) {
    expect_sanitizer_clean(
        "features", "decode_attention",
        SMALL "queries=5,tree=1,selected=4,window=90,sinks=1,with_lse=1,cache=fp8,scale_by=head",
        "`MERGE`: `launch`");
}

TEST(the_sanitizer_passes_a_cluster) {
    need_hopper();
    expect_sanitizer_clean("cluster", "decode_attention", SMALL "queries=3",
                           "`SCHEDULE`: `even`, `SPLITS`: 4, `MERGE`: `cluster`");
}

TEST(pytorch_agrees_on_extreme_values_and_a_batch_that_changes_under_one_graph) {
    need_modules("torch");
    set_variable("PYTHONPATH", "bench");
    Run run = run_program("python3", "-B", "tests/fixtures/decode_attention/against_pytorch.py");
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

// Rows of one layout serve any pool, table and batch, and any distance between pages.
TEST(the_operators_serve_a_changing_batch_from_other_programs_caches) {
    need_modules("torch");
    const char *side_by_side = "head_stride=128,token_stride=256,page_stride=4096",
               *heads_first = "head_stride=1024,token_stride=64";
    for (int appends = 0; appends < 2; appends++) {
        const char *kernel = appends ? "cache_append" : "decode_attention";
        const char *shape = format("--shape=heads=8,kv_heads=2,head_dim=64,%s",
                                   appends ? "tokens=9" : "batch=3,length=200");
        succeed("tune", kernel, format("--name=server/%s", kernel), "--trials=1", shape,
                format("%s,%s", shape, heads_first), format("%s,%s", shape, side_by_side),
                format("%s,%s,cache=fp8,scale_by=head", shape, side_by_side),
                format("%s,%s,cache=int4,rotation=64,%s", shape, heads_first,
                       appends ? "routed=1" : "recent_pages=2"));
    }
    set_variable("PYTHONPATH", "python");
    Run run =
        run_program("python3", "-B", "tests/fixtures/decode_attention/as_operators.py", "server");
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(the_libraries_serve_shapes_that_were_not_tuned) {
    need_modules("torch");
    set_variable("PYTHONPATH", "bench");
    const struct {
        const char *kernel, *tuned, *other, *unread;
    } cases[] = {
        {"decode_attention", SMALL "with_lse=1", "batch=50,length=999",
         "narrow_table,k_int4,v_int4,scales_int4,head_scales,sink_logits,tree_mask,selected_pages"},
        {"cache_append", "tokens=9,cache=int8", "tokens=301", "k,v,slots,head_scales"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *kernel = cases[i].kernel, *header = sandbox(format("%s_tuned.h", kernel));
        succeed("tune", kernel, "--name", kernel, "--trials=1", "--shape", cases[i].tuned);
        succeed("export", kernel, "--format=library", "-o", header);
        Run run = run_program("python3", "-B", "tests/fixtures/export/torch_built_in.py", kernel,
                              header, cases[i].other, cases[i].unread);
        expect_text(expect_status(run, 0).out, "The library agrees");
    }
}

RUN_TESTS(T(the_libraries_serve_shapes_that_were_not_tuned), T(wide_caches_are_right_in_any_layout),
          T(several_queries_trees_and_selected_pages_are_right), T(narrow_caches_are_right),
          T(routed_caches_are_right), T(a_tuned_format_wins_only_if_the_budget_admits_its_error),
          T(appending_is_exact_in_every_format), T(the_sanitizer_passes_a_routed_cache),
          T(the_sanitizer_passes_a_cluster), T(the_sanitizer_passes_the_other_features_and_formats),
          T(the_operators_serve_a_changing_batch_from_other_programs_caches),
          T(pytorch_agrees_on_extreme_values_and_a_batch_that_changes_under_one_graph))
