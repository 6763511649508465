#include "tests/support/made_results.h"
#include "tuner/coordinator/finalists.h"

// The winner took 1.34 ms in the search, and 1.53 ms in the final round.
static bool challenges(double search_ms, const char *ranked_by) {
    made_start("examples/saxpy", "finals");
    Target *target = made_target("GPU", 90, 132, "");
    Row *winner = made_row(target, "", 1.53, 0);
    winner->search_ms = 1.34;
    trial_note(&winner->trial, "ranked_by", json_string(ranked_by));
    Row *other = made_row(target, "TILE=1024", search_ms, 0);
    other->stage = STAGE_SEARCH;
    other->finalist = false;
    bool found = finalists_have_challenger(target, 0.1);
    results_free(&made);
    return found;
}

TEST(a_lucky_winner_is_challenged_by_the_next_best) {
    assert_true(challenges(1.35, "brief"));
    assert_false(challenges(1.52, "brief"));
}

TEST(under_a_power_cap_only_like_times_are_compared) {
    assert_false(challenges(1.35, "sustained"));
    assert_true(challenges(1.33, "sustained"));
}

// The rows' positions, in the order of need, with a bar after those that cannot be left out.
static const char *chosen(const Target *target, double max_error, bool frontier_first) {
    size_t fewest;
    RowList finalists =
        finalists_choose(target, made.campaign.package->spec,
                         (FinalistRules){max_error, true, frontier_first, NULL, NULL}, &fewest);
    Text text = {0};
    for (size_t i = 0; i < finalists.count; i++)
        text_printf(&text, "%td%s", finalists.items[i] - target->rows, i + 1 == fewest ? "|" : "");
    free(finalists.items);
    return keep(text_take(&text));
}

TEST(the_best_and_the_standing_winner_come_first_and_then_the_default) {
    made_start("examples/saxpy", "finals");
    Target *target = made_target("GPU", 0, 1, "");
    made_row(target, "", 4, 0.01);
    made_row(target, "TILE=256", 1.1, 0.01);
    made_row(target, "TILE=1024", 2, 0.01);
    made_row(target, "UNROLL=2", 0.5, 2);
    made_row(target, "TILE=256,UNROLL=2", 1, 0.01)->finalist = false;
    assert_string_equal(chosen(target, 1, false), "41|023");
    assert_string_equal(chosen(target, 1, true), "41|032");
    results_free(&made);
}

TEST(a_much_slower_row_is_a_finalist_only_if_it_offers_something) {
    made_start("examples/saxpy", "finals");
    Target *target = made_target("GPU", 0, 1, "");
    made_row(target, "", 9, 0.01);
    made_row(target, "TILE=256", 1, 0.01);
    made_row(target, "TILE=1024", 20, 0.001);
    assert_string_equal(chosen(target, 1, false), "1|2");
    target->rows[1].trial.own_shape_only = string_copy("it fails on a ragged shape");
    assert_string_equal(chosen(target, 1, false), "1|02");
    results_free(&made);
}

TEST(the_objective_decides_who_wins_and_who_ties) {
    made_start("examples/saxpy", "finals");
    Target *target = made_target("GPU", 0, 1, "");
    trial_note(&made_row(target, "", 1, 0)->trial, "compile_ms", json_real(900));
    trial_note(&made_row(target, "TILE=256", 2, 0)->trial, "compile_ms", json_real(300));
    trial_note(&made_row(target, "TILE=1024", 3, 0)->trial, "compile_ms", json_real(301));
    assert_ptr_equal(ranking_winner(target, 1), &target->rows[0]);
    target->objective = METRIC_COMPILE_TIME;
    target->max_slowdown = INFINITY;
    assert_ptr_equal(ranking_winner(target, 1), &target->rows[1]);
    RowList ties = ranking_ties(target, 1);
    assert_true(ties.count == 1 && ties.items[0] == &target->rows[2]);
    free(ties.items);
    results_free(&made);
}

RUN_TESTS(T(the_objective_decides_who_wins_and_who_ties),
          T(the_best_and_the_standing_winner_come_first_and_then_the_default),
          T(a_much_slower_row_is_a_finalist_only_if_it_offers_something),
          T(a_lucky_winner_is_challenged_by_the_next_best),
          T(under_a_power_cap_only_like_times_are_compared))
