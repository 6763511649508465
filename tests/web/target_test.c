// The views of one target, and of one trial.
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"

static const char *campaign_path, *target_path;

static Row *searched(Target *target, const char *config, double ms, double error) {
    Row *row = made_row(target, config, ms, error);
    row->stage = STAGE_SEARCH;
    return row;
}

static void store_made(const char *path) {
    made_store();
    campaign_path = format("campaigns/%s", path);
    target_path = format("%s/targets/%lld", campaign_path,
                         json_integer_value(site_value("SELECT max(id) FROM targets")));
}

static void open_grid(void) {
    site_open((WebSettings){0});
    made_start(
        variant_of("tests/fixtures/grid",
                   "{`flops`: `2e9`, `bytes`: `1e6`, `parameters`: {`SPLIT`: [120, 1, 100]}}"),
        "-it's <b>/ $!");
    Target *target = made_target("H100", 90, 132, "");
    searched(target, "", 8, 0.001);
    trial_fail(&searched(target, "TILE=128", 1, 0)->trial, STATUS_COMPILE_ERROR,
               "warning: first\ngrid.cu(7): error: <too> large");
    searched(target, "TILE=2", 4, 0.001);
    searched(target, "TILE=16", 1, 0.5);
    trial_fail(&searched(target, "TILE=128,SPLIT=100", 1, 0)->trial, STATUS_COMPILE_ERROR,
               "grid.cu(19): error: <too> large");
    searched(target, "TILE=2,SPLIT=100", 5, 0.002);
    trial_note(&searched(target, "TILE=2,SPLIT=120", 3, 0.05)->trial, "registers",
               json_integer(40));
    trial_fail(&searched(target, "TILE=64", 1, 0)->trial, STATUS_TIMEOUT, "it hung");
    made_row(target, "TILE=2,SPLIT=120", 2, 0.05);
    made_row(target, "TILE=2", 2.01, 0.001);
    store_made("-it's%20%3Cb%3E%2F%20$!");
}

static json_t *view(const char *path) {
    return site_get(format("%s/%s", target_path, path));
}

static const char *times(const char *query) {
    return column(at(view(format("trials?%s", query)), "items"), "ms");
}

TEST(the_budget_decides_the_winner) {
    open_grid();
    json_t *answer = view("winner");
    expect_members(answer, "{`max_error`: 0.1, `gain`: 4, `tflops`: 1, `gb_per_s`: 0.5,"
                           " `exported`: true, `provisional`: false, `why`: null}");
    expect_members(at(answer, "winner"), "{`ms_low`: 1.98, `ms_high`: 2.02, `registers`: 40}");
    assert_string_equal(column(at(answer, "ties"), "ms"), "2.01");
    assert_string_equal(column(at(answer, "frontier"), "error"), "0.05 0.001");
    answer = view("winner?max_error=0.01");
    expect_members(at(answer, "winner"), "{`ms`: 2.01}");
    assert_string_equal(column(at(answer, "frontier"), "status"), "inaccurate ok");
    expect_text(json_text_at(view("winner?max_error=0"), "why"), "the least error is 0.001");
    answer = view("history");
    expect_members(answer, "{`trials`: 8, `default_ms`: 8}");
    assert_string_equal(column(at(answer, "steps"), "trial"), "1 3 7");
    assert_string_equal(column(at(view("history?max_error=1"), "steps"), "ms"), "8.0 4.0 1.0");
    site_close();
}

TEST(rounding_noise_makes_no_frontier_and_still_decides_a_winner) {
    site_open((WebSettings){0});
    made_start("tests/fixtures/grid", "noise");
    Target *target = made_target("H100", 90, 132, "");
    searched(target, "TILE=16", 1, 3.02e-4);
    searched(target, "TILE=64", 2, 3.01e-4);
    searched(target, "TILE=2", 3, 1e-5);
    searched(target, "", 4, 0.99e-5);
    store_made("noise");
    assert_string_equal(column(at(view("winner"), "frontier"), "ms"), "1.0 3.0");
    expect_members(at(view("winner?max_error=3.015e-4"), "winner"), "{`ms`: 2}");
    site_close();
}

TEST(each_row_names_its_inputs_and_each_shape_has_its_own_budget) {
    site_open((WebSettings){0});
    const char *kernel =
        variant_of("tests/fixtures/grid",
                   "{`approximate`: `TILE == 16`, `max_error`: `0.1 if causal else 0.001`}");
    for (const char *const *name = NAMES("fixed", "by-shape"); *name; name++) {
        made_start(kernel, *name);
        made.campaign.max_error = string_equal(*name, "fixed") ? 0.01 : NAN;
        for (const char *const *shape = NAMES("causal=1", "causal=0"); *shape; shape++) {
            Target *target = made_target("H100", 90, 132, *shape);
            searched(target, "TILE=16", 1, 0.05);
            made_row(target, "TILE=16", 1, 0.05);
            made_row(target, "TILE=2", 2, 0.005);
            made_row(target, "", 3, 0.0005);
        }
        store_made(*name);
    }
    const char *varied = "{`error_inputs`: `spec+gaussian+heavy-tailed`, `approximate`: true}",
               *inputs = "spec+gaussian+heavy-tailed spec spec";
    json_t *answer = view("winner");
    expect_members(answer, "{`max_error`: 0.001}");
    expect_members(at(answer, "winner"), "{`ms`: 3, `error_inputs`: `spec`, `approximate`: false}");
    assert_string_equal(column(at(answer, "frontier"), "error_inputs"), inputs);
    assert_string_equal(column(at(view("trials?sort=ms"), "items"), "error_inputs"), inputs);
    assert_string_equal(column(at(view("points"), "error_inputs"), ""), inputs);
    expect_members(site_get(format("%s/trials/%lld", campaign_path,
                                   json_integer_value(at(answer, "frontier.0.id")))),
                   varied);

    json_t *overview = site_get("campaigns/by-shape/overview");
    expect_members(overview, "{`max_error`: null}");
    expect_members(site_get("campaigns/by-shape"), "{`max_error`: null}");
    assert_string_equal(column(at(overview, "targets"), "max_error"), "0.1 0.001");
    assert_string_equal(column(at(overview, "targets"), "winner.ms"), "1.0 3.0");
    expect_members(at(site_get("best?shape=causal=1"), "items.0.winner"), varied);

    json_t *compared = site_get("compare?a=campaign:fixed&b=campaign:by-shape");
    expect_members(at(compared, "a"), "{`max_error`: null}");
    assert_string_equal(column(at(compared, "rows"), "a.max_error"), "0.01 0.001");
    assert_string_equal(column(at(compared, "rows"), "a.ms"), "2.0 3.0");
    assert_string_equal(column(at(compared, "rows"), "b.ms"), "2.0 3.0");
    succeed("release", "by-shape-1", "by-shape", "--no-base");
    compared = site_get("compare?a=release:by-shape-1&b=campaign:by-shape");
    assert_string_equal(column(at(compared, "rows"), "a.ms"), "1.0 3.0");
    assert_string_equal(column(at(compared, "rows"), "b.ms"), "1.0 3.0");
    expect_members(at(compared, "rows.0.a"), varied);
    site_close();
}

TEST(of_twins_only_one_is_exported_and_failures_have_no_winner) {
    site_open((WebSettings){0});
    made_start("tests/fixtures/grid", "twins");
    for (const char *const *driver = NAMES("590", "580"); *driver; driver++) {
        Target *target = made_target("H100", 90, 132, "");
        string_copy_into(target->device.driver, sizeof target->device.driver, *driver);
        made_row(target, "", 1, 0);
    }
    store_made("twins");
    expect_members(view("winner"), "{`exported`: false, `provisional`: false, `gain`: 1}");
    made_start("tests/fixtures/grid", "broken");
    trial_fail(&searched(made_target("H100", 90, 132, ""), "", 1, 0)->trial, STATUS_CRASH, "no");
    store_made("broken");
    expect_members(view("winner"), "{`winner`: null, `why`: `every trial failed`, `frontier`: []}");
    expect_members(view("importance"), "{`trials`: 0, `parameters`: []}");
    site_close();
}

TEST(trials_are_sorted_filtered_and_paged) {
    open_grid();
    static const char *const cases[][2] = {
        {"", "2.0 2.01 5.0 8.0 1.0 null null null"},
        {"sort=ms", "1.0 2.0 2.01 5.0 8.0 null null null"},
        {"sort=ms&order=desc", "8.0 5.0 2.01 2.0 1.0 null null null"},
        {"sort=id&order=desc&limit=3", "null 2.0 5.0"},
        {"sort=error&status=ok", "2.01 8.0 5.0 2.0"},
        {"sort=status&order=desc&offset=3", "1.0 2.0 2.01 5.0 8.0"},
        {"sort=config.SPLIT&where=TILE:1", "2.01 5.0 2.0"},
        {"where=TILE:0,1;SPLIT:1", "2.01 8.0"},
        {"where=TILE:", ""},
        {"ms_from=2&ms_to=5&error_to=0.002", "2.01 5.0"},
        {"error_from=0.05", "2.0 1.0"},
        {"status=inaccurate,timeout&max_error=0.01", "2.0 1.0 null"},
        {"offset=8", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(string_equal(times(cases[i][0]), cases[i][1]), "%s gave %s", cases[i][0],
               times(cases[i][0]));
    expect_members(view("trials?status=ok&limit=1&offset=2"), "{`total`: 4, `offset`: 2}");
    site_close();
}

TEST(failures_are_grouped_and_cells_hold_their_best) {
    open_grid();
    json_t *failures = view("failures"), *commonest = at(failures, "causes.0");
    expect_members(failures, "{`trials`: 8, `failed`: 3, `other`: 0}");
    assert_string_equal(column(at(failures, "causes"), "count"), "2 1");
    expect_members(commonest, "{`status`: `compile_error`, `common`: {`TILE`: 128},"
                              " `headline`: `grid.cu(7): error: <too> large`}");
    json_t *caused = view(format("trials?cause=%lld", json_integer_at(commonest, "cause")));
    assert_string_equal(column(at(caused, "items"), "config.SPLIT"), "1 100");
    json_t *cells = at(view("heatmap?x=TILE&y=TYPE"), "cells");
    assert_string_equal(column(cells, "ms"), "8.0 2.0 null null null");
    assert_string_equal(column(cells, "trials"), "1 3 1 1 2");
    assert_string_equal(column(cells, "failed"), "0 0 0 1 2");
    cells = at(view("heatmap?x=TYPE&y=SPLIT&max_error=0.01&where=TILE:1"), "cells");
    assert_string_equal(column(cells, "ms"), "null 2.01 5.0");
    expect_members(view("points?where=SPLIT:1"),
                   "{`total`: 3, `trial`: [1, 3, 4], `ms`: [8.0, 2.01, 1.0],"
                   " `values`: [[0, 1, 2], [1, 1, 1], [0, 0, 0]]}");
    site_close();
}

TEST(a_large_target_is_thinned_evenly_and_keeps_its_best) {
    site_open((WebSettings){0});
    made_start(variant_of("tests/fixtures/grid", "{`parameters`: {`SPLIT`: `range(1, 1201)`}}"),
               "large");
    Target *target = made_target("H100", 90, 132, "");
    for (int split = 1; split <= 1200; split++)
        for (int tile = 1; tile <= 2; tile++)
            searched(target, format("SPLIT=%d,TILE=%d", split, tile), tile * (9000 - split),
                     split == 7      ? 0
                     : split == 1100 ? 0.001
                                     : 0.01);
    store_made("large");
    json_t *points = view("points?limit=200"), *times = at(points, "ms");
    expect_members(points, "{`total`: 2400}");
    assert_int_equal(json_array_size(times), 200);
    for (int split = 1181; split <= 1200; split++)
        assert_true(json_array_find(times, keep_json(json_real(9000 - split))) >= 0);
    assert_true(json_array_find(times, keep_json(json_real(9000 - 7))) >= 0);
    size_t slow = 0;
    for (size_t i = 0; i < json_array_size(times); i++)
        slow += json_real_value(json_array_get(times, i)) > 9000;
    assert_in_range(slow, 70, 110);
    json_t *importance = view("importance");
    assert_string_equal(column(at(importance, "parameters"), "name"), "TILE SPLIT TYPE");
    // The variances of log time are 0.120 from TILE and 0.0017 from SPLIT.
    assert_float_equal(json_real_value(at(importance, "parameters.0.share")), 0.986, 0.003);
    assert_string_equal(column(at(view("winner"), "frontier"), "config.SPLIT"), "1200 1100 7");
    expect_members(view("winner"), "{`provisional`: true, `exported`: false}");
    site_close();
}

TEST(a_trial_has_its_stages_and_a_command_that_survives_a_shell) {
    open_grid();
    json_int_t id = json_integer_value(at(view("winner"), "winner.id"));
    json_t *trial = site_get(format("%s/trials/%lld", campaign_path, id));
    expect_members(trial, "{`ms`: 2, `search_ms`: 3, `tflops`: 1, `origin`: `measured`}");
    assert_string_equal(column(at(trial, "measurements"), "stage"), "search final");
    Run shell =
        run_program("sh", "-c", format("printf '[%%s]' %s", json_text_at(trial, "command")));
    assert_string_equal(shell.out, format("[tiletune][rerun][--][-it's <b>/ $!][%lld]", id));
    json_int_t later = json_integer_value(site_value("SELECT max(id) FROM measurements"));
    expect_reply(site_call("GET", format("%s/trials/%lld", campaign_path, later), NULL), 404,
                 "has no trial");
    site_close();
}

TEST(bad_requests_are_refused_by_name) {
    open_grid();
    static const char *const cases[][2] = {
        {"winner?max_error=-1", "max_error: \"-1\" is not a number"},
        {"history?max_error=1&max_error=2", "twice"},
        {"points?limit=10001", "limit"},
        {"points?ms_from=inf", "ms_from"},
        {"trials?status=fine", "unknown status"},
        {"trials?sort=speed", "unknown sort"},
        {"trials?sort=config.TIEL", "sort: unknown parameter"},
        {"trials?order=up", "unknown order"},
        {"trials?offset=-1", "offset"},
        {"trials?cause=x", "cause"},
        {"trials?where=TILE", "expected NAME:POSITION"},
        {"trials?where=TILE:5", "from 0 to 4"},
        {"trials?where=TILE:0;TILE:1", "twice"},
        {"trials?where=;", "expected NAME:POSITION"},
        {"heatmap?x=TILE", "x and y"},
        {"heatmap?x=TILE&y=NONE", "y: unknown parameter"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_reply(site_call("GET", format("%s/%s", target_path, cases[i][0]), NULL), 400,
                     cases[i][1]);
    const char *foreign = strstr(target_path, "/targets");
    made_start("examples/saxpy", "other");
    made_store();
    expect_reply(site_call("GET", format("campaigns/other%s/winner", foreign), NULL), 404,
                 "has no target");
    expect_reply(site_call("GET", format("campaigns/othe%s/winner", foreign), NULL), 404,
                 "\"other\"");
    expect_reply(site_call("GET", "campaigns/other/targets/x/winner", NULL), 400, "the target");
    expect_reply(site_call("GET", "campaigns/other/trials/0", NULL), 400, "the trial");
    site_close();
}

RUN_TESTS(T(the_budget_decides_the_winner),
          T(rounding_noise_makes_no_frontier_and_still_decides_a_winner),
          T(each_row_names_its_inputs_and_each_shape_has_its_own_budget),
          T(of_twins_only_one_is_exported_and_failures_have_no_winner),
          T(trials_are_sorted_filtered_and_paged),
          T(failures_are_grouped_and_cells_hold_their_best),
          T(a_large_target_is_thinned_evenly_and_keeps_its_best),
          T(a_trial_has_its_stages_and_a_command_that_survives_a_shell),
          T(bad_requests_are_refused_by_name))
