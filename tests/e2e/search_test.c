// Searching as a user sees it: replay, campaigns on recordings, transfer, patience, the frontier.
#include "db/database.h"
#include "tests/support/fault_suite.h"
#include "tests/support/needs.h"

enum { SIDE = 12, LEVELS = 3, SIZE = SIDE * SIDE * LEVELS };

// Fastest at x = 8, y = 3. Each level halves the time and has ten times the error; x = 11 fails.
static const char *recording(const char *kernel, const char *device, double slowness) {
    json_t *cache = json_object(), *side = json_array();
    for (int i = 0; i < SIDE; i++)
        json_array_append_new(side, json_integer(i));
    for (int i = 0; i < SIZE; i++) {
        int x = i % SIDE, y = i / SIDE % SIDE, level = i / SIDE / SIDE;
        double ms = slowness * (8 + abs(x - 8) + abs(y - 3)) / (1 << level);
        json_object_set_new(
            cache, format("%d,%d,%d", x, y, level),
            json_pack("{si si si so sf sf}", "x", x, "y", y, "level", level, "time",
                      x < 11 ? json_real(ms) : json_string("CompilationFailedConfig"), "error",
                      pow(10, level - 4), "compile_time", 5.0));
    }
    json_auto_t *document =
        json_pack("{ss ss si s[sss] s{sO so s[iii]} so}", "device_name", device, "kernel_name",
                  kernel, "problem_size", 64, "tune_params_keys", "x", "y", "level", "tune_params",
                  "x", side, "y", side, "level", 0, 1, 2, "cache", cache);
    return write_file(format("%s-%s.json", kernel, device), keep(json_to_line(document)));
}

static json_t *first_trace(Run run) {
    return json_object_get(json_array_get(json_object_get(output_json(run), "runs"), 0), "trace");
}

static double mean_score(Run run) {
    return json_number_at(output_json(run), "mean_score");
}

TEST(replay_traces_and_scores_a_search) {
    const char *path = recording("hill", "A", 1);
    Run run = succeed("replay", path, "--strategy", "exhaustive", "--trials", "37", "--seeds", "2",
                      "--json");
    assert_int_equal(json_array_size(first_trace(run)), 37);
    assert_true(
        json_equal(json_array_get(first_trace(run), 36), parse("{`x`: 1, `y`: 0, `level`: 0}")));
    assert_true(mean_score(run) == 0.5); // the best of those is at x = 0, y = 3
    run = succeed("replay", path, "--trials", "9999", "--seeds", "1", "--json");
    assert_int_equal(json_array_size(first_trace(run)), SIZE);

    run = succeed("replay", path, "--trials", "40", "--batch", "4", "--json");
    assert_true(json_equal(first_trace(run), first_trace(succeed("replay", path, "--trials", "40",
                                                                 "--batch", "4", "--json"))));
    assert_true(mean_score(succeed("replay", path, "--trials", "2", "--prior",
                                   recording("hill", "B", 3), "--max-error", "2e-3", "--json")) ==
                1);
    expect_refusal(tiletune("replay", "examples/saxpy/kernel.json"), 2, "not a Kernel Tuner cache");
    expect_refusal(tiletune("replay", path, "--strategy", "modle"), 2, "model");
}

TEST(a_campaign_on_a_recording_is_labelled_everywhere) {
    const char *path = recording("label", "A", 1);
    Run run = succeed("tune", path, "--name", "played", "--max-error", "2e-3");
    expect_text(run.out, "Winners on A (replayed) (recorded timing");
    expect_text(run.out, "x=8 y=3 level=1\n");
    json_t *rows = results_of("played"), *winner = json_array_get(rows, 0);
    assert_int_equal(json_array_size(rows), SIZE);
    assert_true(json_number_at(winner, "ms") == 4 && json_is_true(detail(winner, "replayed")));
    assert_true(json_is_false(json_object_get(winner, "finalist")));
    assert_string_equal(json_text_at(row_with(rows, "{`x`: 11, `y`: 1, `level`: 1}"), "status"),
                        "compile_error");
    expect_refusal(tiletune("export", "played"), 1, "--allow-replayed");
    expect_refusal(tiletune("export", "played", "--allow-replayed", "--format", "library", "-o",
                            sandbox("played.h")),
                   2, "no code");
    succeed("release", "played-1", "played", "--allow-replayed", "--max-configs", "2");
    succeed("export", "--release", "played-1", "-o", sandbox("played.h"));
    succeed("check", sandbox("played.h"), path);
    expect_clean_program(
        write_file("played.c", "#include \"played.h\"\nint main(void) { return 0; }\n"));
    run = succeed("export", "played", "--allow-replayed");
    expect_text(run.out, "TILETUNE_ORIGIN_REPLAYED, 0, 0, TILETUNE_INPUTS_UNKNOWN,");
    expect_text(run.err, "replayed");
    assert_int_equal(
        json_integer_at(output_json(succeed("space", path, "--json")), "configurations"), SIZE);
    expect_refusal(tiletune("rerun", "played", format("%lld", json_integer_at(winner, "id"))), 2,
                   "replays a recording");
    expect_refusal(tiletune("compile", path), 2, "is a recording");
    expect_refusal(tiletune("tune", path, "--shape", "size_x=1"), 2, "--shape");
    expect_refusal(tiletune("tune", recording("label", "A", 2), "--name", "played"), 2,
                   "\"cache\" has changed");
}

TEST(the_frontier_is_searched_and_shown) {
    Run run = succeed("tune", recording("front", "A", 1), "--name", "front", "--frontier",
                      "--trials", "150", "--max-error", "2e-3");
    expect_text(run.out, "Frontier of size_x=64");
    json_t *front = output_json(succeed("results", "front", "--frontier", "--json"));
    assert_int_equal(json_array_size(front), LEVELS);
    for (int level = 0; level < LEVELS; level++) {
        json_t *row = row_with(front, format("{`x`: 8, `y`: 3, `level`: %d}", level));
        assert_true(json_is_true(json_object_get(row, "frontier")));
        assert_string_equal(json_text_at(row, "status"), level < 2 ? "ok" : "inaccurate");
    }
    expect_text(succeed("results", "front", "--frontier").out,
                "4.00x  inaccurate  x=8 y=3 level=2");
    expect_text(succeed("results", "front").out, "frontier\n");
}

TEST(patience_ends_a_search_and_more_of_it_resumes) {
    const char *path = recording("patient", "A", 1);
    expect_text(succeed("tune", path, "--name", "patient", "--patience", "20").err,
                "gained nothing");
    size_t trials = json_array_size(results_of("patient"));
    assert_in_range(trials, 21, 150);
    succeed("tune", path, "--name", "patient", "--patience", "20");
    assert_int_equal(json_array_size(results_of("patient")), trials);
    succeed("tune", path, "--name", "patient", "--patience", "60");
    assert_true(json_array_size(results_of("patient")) > trials);
    expect_refusal(tiletune("tune", path, "--patience", "0"), 2, "--patience");
}

TEST(another_device_steers_a_campaign_and_lends_it_no_result) {
    succeed("tune", recording("shared", "A", 1), "--name", "teacher");
    const char *path = recording("shared", "B", 10);
    Run run = succeed("tune", path, "--name", "alone", "--trials", "2", "--no-transfer", "--json");
    assert_true(json_number_at(first_winner(run), "ms") > 20);
    expect_no_text(run.err, "steer");
    run = succeed("tune", path, "--name", "pupil", "--trials", "3", "--json");
    expect_text(run.err, "Earlier campaigns");
    assert_true(json_number_at(first_winner(run), "ms") == 20);
    assert_int_equal(json_array_size(results_of("pupil")), 3);
    expect_no_text(succeed("tune", recording("other", "B", 1), "--trials", "2").err, "steer");
}

static double stored_search_time(const json_t *row) {
    Error error;
    Database *database = database_open(NULL, &error);
    expect(database, "%s", error.message);
    json_t *times = keep_json(database_query(
        database,
        "SELECT to_json(ms) FROM measurements WHERE stage = 'search' AND id = $1::text::bigint",
        json_integer(json_integer_at(row, "id")), &error));
    database_close(database);
    return json_number_value(json_array_get(times, 0));
}

TEST(a_real_campaign_becomes_a_recording) {
    const char *kernel = fixture(
        "faults", "{`shapes`: [{`rows`: 64}, {`rows`: 128}],"
                  " `parameters`: {`FAULT`: [`none`, `imprecise`, `nan`], `DELAY_US`: [0]}}");
    succeed("tune", kernel, "--name", "real");
    expect_refusal(tiletune("results", "real", "--format", "cache"), 2,
                   "one shape on one device, not 2");
    expect_refusal(tiletune("results", "real", "--shape", "rows=1"), 2, "no such shape");
    expect_refusal(tiletune("results", "real", "--device", "Z80"), 2, "no such device");
    json_t *measured = output_json(succeed("results", "real", "--shape", "rows=128", "--json"));
    const char *path = write_file(
        "real.json", succeed("results", "real", "--shape", "rows=128", "--format", "cache").out);
    Run run =
        succeed("tune", path, "--name", "again", "--strategy", "model", "--max-error", "1e-4");
    expect_no_text(run.err, "steer"); // real and replayed times do not mix
    json_t *replayed = results_of("again"), *row;
    assert_int_equal(json_array_size(replayed), 3);
    size_t index;
    json_array_foreach (measured, index, row) {
        json_t *same = row_with(replayed, keep(json_to_line(json_object_get(row, "config"))));
        assert_string_equal(json_text_at(same, "status"), json_text_at(row, "status"));
        assert_true(json_equal(json_object_get(same, "shape"), json_object_get(row, "shape")));
        if (json_is_true(json_object_get(row, "finalist")))
            assert_true(json_number_at(same, "ms") == stored_search_time(row) &&
                        json_number_at(same, "error") == json_number_at(row, "error"));
    }
}

TEST(tables_leave_out_what_has_no_effect_and_what_all_shapes_share) {
    const char *kernel = variant_of(
        "examples/saxpy",
        "{`shapes`: [{`n`: 99, `a`: 1, `b`: 1, `c`: 1, `d`: 1, `e`: 1, `f`: `x`}],"
        " `parameters`: {`TILE`: [64], `UNROLL`: {`values`: [1, 2], `when`: `n > 100`}}}");
    Run run = succeed("tune", kernel, "--name", "wide", "--shape", "n=99", "--shape", "n=101");
    expect_text(run.out, "\nEvery shape has a=1 b=1 c=1 d=1 e=1 f=x.\n");
    expect_text(run.out, "\nn=99  ");
    expect_text(run.out, " TILE=64\n");
    expect_text(run.out, " TILE=64 UNROLL=");
    expect_no_text(succeed("results", "wide", "--shape", "n=99").out, "UNROLL");
    expect_text(succeed("results", "wide", "--shape", "n=99", "--json").out, "UNROLL");
}

TEST(a_search_that_a_budget_ends_says_what_may_remain) {
    const char *path = "tests/fixtures/recordings/attention-H100.json.gz";
    Run run = succeed("tune", path, "--name=short", "--trials=20");
    double gain =
        json_number_at(output_json(succeed("status", "short", "--json")), "remaining_gain");
    expect(gain > 0 && gain < 0.5, "%g", gain);
    expect_text(run.err, format("A longer search of attention may gain about %.1f%%.", 100 * gain));
    expect_text(succeed("status", "short").out, format("may gain about %.1f%%.", 100 * gain));
    json_t *cache = output_json(succeed("results", "short", "--format=cache"));
    json_t *entry = json_object_iter_value(json_object_iter(json_object_get(cache, "cache")));
    assert_true(json_number_at(json_object_get(entry, "launch"), "threads") >= 384);
    expect_no_text(succeed("tune", path, "--name=blind", "--trials=20", "--strategy=random").err,
                   "may gain");
    expect_no_text(succeed("status", "blind").out, "may gain");
}

TEST(the_model_beats_chance_on_a_published_recording) {
    const char *path = outside_data("recordings/pnpoly-RTX_3090.json.gz");
    Run model = succeed("replay", path, "--trials", "100", "--seeds", "5", "--json");
    assert_int_equal(json_integer_at(output_json(model), "configurations"), 4092);
    assert_true(mean_score(model) > 0.98);
    assert_true(mean_score(succeed("replay", path, "--strategy", "random", "--seeds", "50",
                                   "--json")) < 0.96);
}

TEST(the_model_finds_attentions_best_under_each_error_budget) {
    const char *path = "tests/fixtures/recordings/attention-H100.json.gz";
    for (const char *const *budget = NAMES("5e-4", "2e-3", "1e-2"); *budget; budget++) {
        Run model = succeed("replay", path, "--max-error", *budget, "--trials", "50", "--seeds",
                            "5", "--json");
        assert_int_equal(json_integer_at(output_json(model), "configurations"), 1272);
        assert_true(mean_score(model) > 0.99);
        assert_true(mean_score(succeed("replay", path, "--max-error", *budget, "--trials", "50",
                                       "--seeds", "50", "--strategy", "random", "--json")) < 0.98);
    }
}

TEST(the_model_beats_chance_on_spaces_that_it_was_not_developed_on) {
    for (const char *const *name = NAMES("gemm", "triton_matmul"); *name; name++) {
        const char *path = format("tests/fixtures/recordings/%s-H200.json.gz", *name);
        assert_true(mean_score(succeed("replay", path, "--trials=50", "--seeds=5", "--json")) >
                    0.985);
        assert_true(mean_score(succeed("replay", path, "--trials=50", "--seeds=50",
                                       "--strategy=random", "--json")) < 0.975);
    }
}

RUN_TESTS(T(a_search_that_a_budget_ends_says_what_may_remain),
          T(the_model_beats_chance_on_spaces_that_it_was_not_developed_on),
          T(the_model_finds_attentions_best_under_each_error_budget),
          T(replay_traces_and_scores_a_search), T(a_campaign_on_a_recording_is_labelled_everywhere),
          T(the_frontier_is_searched_and_shown), T(patience_ends_a_search_and_more_of_it_resumes),
          T(another_device_steers_a_campaign_and_lends_it_no_result),
          T(a_real_campaign_becomes_a_recording),
          T(tables_leave_out_what_has_no_effect_and_what_all_shapes_share),
          T(the_model_beats_chance_on_a_published_recording))
