// Choosing by energy, on rows with chosen numbers.
#include "export/table/key_winners.h"
#include "tests/support/made_results.h"
#include "tuner/coordinator/finalists.h"
#include "tuner/coordinator/search_cost.h"
#include "tuner/coordinator/time_plan.h"

static Row *add_row(Target *target, const char *config, double ms, double joules, double error) {
    Row *row = made_row(target, config, ms, error);
    row->trial.metrics[METRIC_ENERGY] = (MetricValue){joules, 0.99 * joules, 1.01 * joules};
    return row;
}

static Target *add_target(const char *shape) {
    Target *target = made_target("GPU", 0, 1, shape);
    target->device = made.targets->device;
    target_take_objective(target, &made.campaign);
    return target;
}

static void start(const char *kernel, double max_slowdown) {
    made_start(kernel, "frugal");
    made.campaign.objective = METRIC_ENERGY;
    made.campaign.max_slowdown = max_slowdown;
}

// Each is slower and more frugal than the one before. The last was not measured.
static Target *four_rows(double max_slowdown) {
    start("examples/saxpy", max_slowdown);
    Target *target = add_target("");
    add_row(target, "", 1, 0.6, 0.01);
    add_row(target, "TILE=256", 1.08, 0.5, 0.01);
    add_row(target, "TILE=1024", 1.3, 0.498, 0.01);
    add_row(target, "UNROLL=2", 1.4, NAN, 0.01);
    return target;
}

static const char *places(const Target *target, RowList rows) {
    Text text = {0};
    text_add(&text, "");
    for (size_t i = 0; i < rows.count; i++)
        text_printf(&text, "%td", rows.items[i] - target->rows);
    free(rows.items);
    return keep(text_take(&text));
}

TEST(the_most_frugal_row_within_the_bound_wins) {
    const struct {
        double max_slowdown;
        const char *order, *ties;
    } cases[] = {{0, "0123", ""}, {10, "1023", ""}, {50, "2103", "1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Target *target = four_rows(cases[i].max_slowdown);
        assert_string_equal(places(target, ranking_order(target, true)), cases[i].order);
        assert_ptr_equal(ranking_winner(target, 1), &target->rows[cases[i].order[0] - '0']);
        assert_string_equal(places(target, ranking_ties(target, 1)), cases[i].ties);
    }
    results_free(&made);
}

TEST(the_bound_is_measured_from_the_fastest_row_within_the_error_budget) {
    Target *target = four_rows(10);
    add_row(target, "TILE=256,UNROLL=2", 0.5, 0.55, 0.5);
    assert_ptr_equal(ranking_winner(target, 0.1), &target->rows[1]);
    assert_ptr_equal(ranking_winner(target, 1), &target->rows[4]);
    assert_string_equal(places(target, ranking_frontier(target, 1, true)), "41");
    results_free(&made);
}

TEST(a_shortlisted_row_keeps_its_place_only_if_it_is_measured_and_fast_enough) {
    for (size_t listed = 2; listed < 4; listed++) {
        Target *target = four_rows(listed == 2 ? 10 : 50);
        target->rows[listed].trial.shortlisted = true;
        assert_ptr_equal(ranking_winner(target, 1), &target->rows[listed - 1]);
    }
    results_free(&made);
}

TEST(the_fastest_row_is_always_a_finalist_and_a_slow_one_challenges_no_winner) {
    Target *target = four_rows(10);
    size_t fewest;
    RowList finalists = finalists_choose(target, made.campaign.package->spec,
                                         (FinalistRules){1, .from_search = true}, &fewest);
    finalists.count = fewest;
    assert_string_equal(places(target, finalists), "10");
    Row *row = add_row(target, "TILE=256,UNROLL=2", 1.2, 0.1, 0.01);
    row->stage = STAGE_SEARCH;
    row->finalist = false;
    assert_false(finalists_have_challenger(target, 1));
    row->trial.ms = 1.05;
    assert_true(finalists_have_challenger(target, 1));
    results_free(&made);
}

TEST(the_search_is_not_drawn_to_trials_that_are_too_slow) {
    Target *target = four_rows(10);
    CostScale scale = {0};
    const double costs[] = {0.6, 0.5, 1.3 * 0.6, 1.4 * 0.6};
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        search_cost_learn(&scale, target, &target->rows[i].trial, 1);
        assert_float_equal(search_cost_of(&scale, target, &target->rows[i].trial), costs[i], 1e-6);
    }
    results_free(&made);
}

TEST(shapes_with_one_tuning_key_share_the_configuration_of_least_total_energy) {
    for (int is_tight = 0; is_tight < 2; is_tight++) {
        start(
            variant_of("examples/saxpy", "{`tuning_key`: `0`, `shapes`: [{`n`: 64}, {`n`: 128}]}"),
            is_tight ? 5 : 50);
        for (const char *const *shape = NAMES("n=64", "n=128"); *shape; shape++) {
            Target *target = add_target(*shape);
            add_row(target, "", 1, 0.6, 0);
            add_row(target, "TILE=1024", 1.2, 0.4, 0);
        }
        KeyWinners winners = key_winners_find(&made);
        assert_int_equal(winners.count, 1);
        assert_true(json_equal(winners.items->config, made.targets->rows[!is_tight].config));
        assert_float_equal(winners.items->ms, is_tight ? 2 : 2.4, 1e-6);
        key_winners_free(&winners);
    }
    results_free(&made);
}

TEST(a_time_budget_keeps_room_for_the_bursts) {
    StepCosts costs = {.check_scale = 1, .round_scale = 1};
    Contender contenders[6] = {{0.001, true}, {0.001, true}, {0.001, true},
                               {0.001, true}, {0.001, true}, {0.001, true}};
    assert_int_equal(finalists_that_fit(&costs, contenders, 6, 2, 10), 6);
    costs.measures_energy = true;
    assert_int_equal(finalists_that_fit(&costs, contenders, 6, 2, 10), 3);
}

RUN_TESTS(T(the_most_frugal_row_within_the_bound_wins),
          T(the_bound_is_measured_from_the_fastest_row_within_the_error_budget),
          T(a_shortlisted_row_keeps_its_place_only_if_it_is_measured_and_fast_enough),
          T(the_fastest_row_is_always_a_finalist_and_a_slow_one_challenges_no_winner),
          T(the_search_is_not_drawn_to_trials_that_are_too_slow),
          T(shapes_with_one_tuning_key_share_the_configuration_of_least_total_energy),
          T(a_time_budget_keeps_room_for_the_bursts))
