// When the best of the shortlist keeps its place, on one shape and on shapes that share a key.
#include "export/table/key_winners.h"
#include "export/table/set_summary.h"
#include "export/table/winner.h"
#include "tests/support/harness.h"

enum { MOST_ROWS = 4 };

typedef struct {
    double ms, noise; // a time of 0 is a failure
} Time;

// LABEL is a row's position, and the shortlist has 0 and 1.
static Results results_with(const char *changes, const Time times[][MOST_ROWS]) {
    const char *kernel = variant_of(
        variant_of("tests/fixtures/listed", "{`shortlist`: [{}, {`LABEL`: 1}]}"), changes);
    Error error;
    Results results = {
        .campaign = {.package = package_load(format("%s/kernel.json", kernel), &error),
                     .max_error = NAN}};
    expect_done(results.campaign.package);
    const json_t *shapes = results.campaign.package->spec->shapes;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        Target *target = APPEND(results.targets, results.target_count);
        *target = (Target){.shape = json_incref(json_array_get(shapes, i))};
        for (int label = 0; label < MOST_ROWS; label++) {
            Time time = times[i][label];
            Trial trial = trial_make();
            trial.status = time.ms ? STATUS_OK : STATUS_WRONG;
            trial.metrics[METRIC_TIME] =
                (MetricValue){time.ms, time.ms - time.noise, time.ms + time.noise};
            trial.error = 0;
            trial.shortlisted = label < 2;
            *APPEND(target->rows, target->row_count) =
                (Row){.config = json_pack("{si si si}", "FAULT", 0, "PAUSE", 0, "LABEL", label),
                      .stage = STAGE_FINAL,
                      .finalist = true,
                      .trial = trial};
        }
    }
    return results;
}

static json_int_t winning_label(const char *changes, const Time times[][MOST_ROWS]) {
    Results results = results_with(changes, times);
    KeyWinners winners = key_winners_find(&results);
    assert_int_equal(winners.count, 1);
    assert_true(winners.items->is_complete);
    json_int_t label = winners.items->config ? json_integer_at(winners.items->config, "LABEL") : -1;
    assert_int_equal(winners.items->is_shortlisted, label == 0 || label == 1);
    key_winners_free(&winners);
    results_free(&results);
    return label;
}

TEST(the_incumbent_is_replaced_only_by_a_gain_beyond_the_noise) {
    static const struct {
        Time challenger;
        json_int_t winner;
    } cases[] = {{{99.3, 0}, 1}, {{98, 0}, 2}, {{98, 2}, 1}, {{90, 12}, 1}, {{90, 5}, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(
            winning_label("{}", (Time[][MOST_ROWS]){{{200, 0}, {100, 0.1}, cases[i].challenger}}),
            cases[i].winner);
}

TEST(the_gain_is_over_the_incumbent) {
    Results results = results_with("{}", (Time[][MOST_ROWS]){{{200, 0}, {100, 0}, {80, 0}}});
    Winner winner = winner_find(results.targets, results.targets->rows[0].config, 1);
    assert_float_equal(winner_gain(&winner), 1.25, 1e-9);
    results_free(&results);
}

static const char *two_shapes(const char *calls) {
    return format("{`shapes`: [{`n`: 0}, {`n`: 1}], `tuning_key`: 0, `calls`: `%s[n]`}", calls);
}

TEST(shapes_with_one_key_get_the_configuration_with_the_least_time_in_all_calls) {
    const Time times[][MOST_ROWS] = {{{10, 0}, {12, 0}, {5, 0}, {1, 0}},
                                     {{10, 0}, {9, 0}, {30, 0}, {0, 0}}};
    assert_int_equal(winning_label(two_shapes("[100, 1]"), times), 2);
    assert_int_equal(winning_label(two_shapes("[1, 1]"), times), 0);
    assert_int_equal(winning_label(two_shapes("[1, 100]"), times), 1);
    assert_int_equal(winning_label(two_shapes("[401, 100]"), times), 0); // a gain of 0.1%
    assert_int_equal(
        winning_label(two_shapes("[1, 1]"), (Time[][MOST_ROWS]){{{1, 0}}, {{0, 0}, {1, 0}}}), -1);
}

TEST(a_sets_summary_warns_of_wrong_listed_rows_and_late_compiles) {
    Results results = results_with("{}", (Time[][MOST_ROWS]){{{0, 0}, {100, 0}, {80, 0}}});
    expect(results.target_count, "it has no target");
    results.campaign.name = string_copy("mine/twice");
    trial_note(&results.targets->rows[1].trial, "not_compiled_ahead", json_string("why\nwhere"));
    json_auto_t *summary = set_summary("mine", (const Results *[]){&results}, 1);
    AUTO_TEXT Text text = {0};
    set_summary_write_warnings(summary, &text);
    expect_text(text_string(&text), "one configuration at a time: why\nWarning: the shortlist of "
                                    "twice gave wrong results in 1 trial");
    results_free(&results);
}

RUN_TESTS(T(a_sets_summary_warns_of_wrong_listed_rows_and_late_compiles),
          T(the_incumbent_is_replaced_only_by_a_gain_beyond_the_noise),
          T(the_gain_is_over_the_incumbent),
          T(shapes_with_one_key_get_the_configuration_with_the_least_time_in_all_calls))
