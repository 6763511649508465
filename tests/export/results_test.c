// Ranking and the formats of `results`, on results made by hand.
#include "core/campaign/ranking.h"
#include "export/results.h"
#include "tests/support/specs.h"

static Results results;

static void start(const char *changes, const char *name) {
    Package *package = allocate(1, sizeof *package);
    *package = (Package){saxpy_spec(changes), string_copy("/"), .files = json_object(),
                         .tensor_files = json_object()};
    results = (Results){.campaign = {.name = string_copy(name),
                                     .package = package,
                                     .shapes = json_incref(package->spec->shapes),
                                     .max_error = 0.1}};
}

static Target *add_target(const char *device, size_t shape) {
    Target *target = APPEND(results.targets, results.target_count);
    *target = (Target){.shape = json_incref(json_array_get(results.campaign.shapes, shape)),
                       .device = {.capability = 90}};
    string_copy_into(target->device.name, sizeof target->device.name, device);
    return target;
}

static Trial *add_row(Target *target, const char *config, double ms, double error, bool finalist) {
    Row *row = APPEND(target->rows, target->row_count);
    *row = (Row){(int64_t)target->row_count, json_incref(parse(config)), STAGE_SEARCH, finalist,
                 .trial = trial_make()};
    row->trial.ms = row->trial.ms_low = row->trial.ms_high = row->trial.sustained_ms = ms;
    row->trial.error = error;
    return &row->trial;
}

static const char *ids(RowList list) {
    Text text = {0};
    for (size_t i = 0; i < list.count; i++)
        text_printf(&text, "%lld", (long long)list.items[i]->id);
    free(list.items);
    return keep(text_take(&text));
}

static const char *written_as(const ResultsFormat *format) {
    Text text = {0};
    Error refusal;
    expect(results_write(format, &results, false, &text, &refusal), "%s", refusal.message);
    return keep(text_take(&text));
}

TEST(finalists_outrank_lucky_samples_and_ties_are_ties) {
    start("{}", "ranking");
    Target *target = add_target("gpu", 0);
    add_row(target, "{}", 0.5, 0.05, false);
    add_row(target, "{}", 1, 0.05, true)->ms_high = 1.05;
    add_row(target, "{}", 1.03, 0.06, true)->ms_low = 1.02;
    add_row(target, "{}", 1.2, 0.01, true)->sustained_ms = 0.99;
    add_row(target, "{}", 1.3, 0.01, true);
    add_row(target, "{}", 0.1, 0.2, true);
    add_row(target, "{}", 9, 0, false);
    assert_int_equal(ranking_winner(target, 0.1)->id, 2);
    assert_int_equal(ranking_winner(target, 0.2)->id, 6);
    assert_int_equal(ranking_winner(target, 0)->id, 7);
    assert_string_equal(ids(ranking_ties(target, 0.1)), "3");
    assert_string_equal(ids(ranking_frontier(target, 0.1, true)), "24");
    assert_string_equal(ids(ranking_frontier(target, 1, false)), "6147");
    results_free(&results);
}

TEST(the_other_kind_of_time_makes_a_tie_only_of_a_close_race) {
    start("{}", "ties");
    Target *target = add_target("gpu", 0);
    add_row(target, "{}", 0.77, 0, true)->brief_ms = 0.80;
    add_row(target, "{}", 0.79, 0, true)->brief_ms = 0.79;
    add_row(target, "{}", 0.79, 0, true)->brief_ms = 0.81;
    add_row(target, "{}", 0.91, 0, true)->brief_ms = 0.79;
    assert_string_equal(ids(ranking_ties(target, 0.1)), "2");
    results_free(&results);
}

TEST(wide_intervals_make_no_tie_of_a_clear_lead) {
    start("{}", "wide");
    Target *target = add_target("gpu", 0);
    add_row(target, "{}", 1, 0, true)->ms_high = 1.2;
    add_row(target, "{}", 1.03, 0, true)->ms_low = 0.9;
    add_row(target, "{}", 1.09, 0, true)->ms_low = 0.9;
    assert_string_equal(ids(ranking_ties(target, 0.1)), "2");
    results_free(&results);
}

TEST(rounding_noise_makes_no_frontier_and_budgets_hold_exactly) {
    start("{}", "noise");
    Target *target = add_target("gpu", 0);
    add_row(target, "{}", 1, 1.01e-3, true);
    add_row(target, "{}", 2, 0.99e-3, true);
    add_row(target, "{}", 3, 2e-7, true);
    add_row(target, "{}", 4, 6e-8, true);
    assert_string_equal(ids(ranking_frontier(target, INFINITY, true)), "13");
    assert_string_equal(ids(ranking_frontier(target, 1e-3, true)), "23");
    assert_int_equal(ranking_winner(target, 1e-7)->id, 4);
    results_free(&results);
}

static const char hostile_changes[] =
    "{`shapes`: [{`n`: 5000000000, `Class`: `a\\`*/?\?/`}, {`n`: 2, `Class`: `b`}], "
    "`check_shapes`: "
    "null,"
    " `parameters`: {`INT`: [`=1+1`, `x,\\`y\\\\`], `RATE`: [0.5, 1], `ON`: [true, false]},"
    " `default`: {`INT`: `=1+1`, `RATE`: 1, `ON`: true}}";

static void make_hostile_results(void) {
    start(hostile_changes, "*/ #error \\");
    const char *config = "{`TILE`: %d, `UNROLL`: 1, `INT`: `%s`, `RATE`: 0.5, `ON`: true}";
    Target *target = add_target("GPU \"one\" */", 0);
    add_row(target, format(config, 64, "=1+1"), 1, 0.05, true);
    add_row(target, format(config, 256, "x,\\`y\\\\"), 2, 0.001, true);
    add_row(add_target("GPU two", 1), format(config, 1024, "=1+1"), 3, 0, false);
}

TEST(csv_cells_are_quoted_and_never_formulas) {
    make_hostile_results();
    const char *csv = written_as(&csv_results_format);
    expect_text(
        csv,
        ",message,error_inputs,shape.n,shape.Class,config.TILE,config.UNROLL,config.INT,config."
        "RATE,config.ON\r\n");
    expect_text(csv, "\n1,\"GPU \"\"one\"\" "
                     "*/\",ok,1.0,1.0,1.0,,1.0,0.05,,,true,false,,spec,5000000000,\"a\"\"*/?\?/"
                     "\",64,1,'=1+1,0.5,true\r\n");
    expect_text(csv, ",256,1,\"x,\"\"y\\\",");
    results_free(&results);
}

TEST(t4_maps_each_status) {
    start("{}", "t4");
    Target *target = add_target("gpu", 0);
    add_row(target, "{`TILE`: 64}", 1.5, 0, true);
    trial_fail(add_row(target, "{`TILE`: 256}", NAN, NAN, false), STATUS_CRASH, "boom");
    json_t *list = json_object_get(parse(written_as(&t4_results_format)), "results");
    assert_true(json_equal(json_object_get(json_array_get(list, 0), "times"),
                           parse("{`runtimes`: [1.5]}")));
    assert_string_equal(json_text_at(json_array_get(list, 0), "invalidity"), "correct");
    assert_string_equal(json_text_at(json_array_get(list, 1), "invalidity"), "runtime");
    assert_int_equal(json_integer_at(json_array_get(list, 1), "correctness"), 0);
    results_free(&results);
}

RUN_TESTS(T(wide_intervals_make_no_tie_of_a_clear_lead),
          T(rounding_noise_makes_no_frontier_and_budgets_hold_exactly),
          T(finalists_outrank_lucky_samples_and_ties_are_ties),
          T(the_other_kind_of_time_makes_a_tie_only_of_a_close_race),
          T(csv_cells_are_quoted_and_never_formulas), T(t4_maps_each_status))
