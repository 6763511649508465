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

TEST(a_limit_on_finalists_spares_the_default) {
    made_start("examples/saxpy", "finals");
    Target *target = made_target("GPU", 0, 1, "");
    made_row(target, "", 9, 0.01);
    made_row(target, "TILE=256", 1, 0.01);
    made_row(target, "TILE=1024", 2, 0.01);
    made_row(target, "UNROLL=2", 3, 0);
    const Spec *spec = made.campaign.package->spec;
    RowList all = finalists_choose(target, spec, 1, SIZE_MAX, NULL),
            few = finalists_choose(target, spec, 1, 1, NULL);
    assert_int_equal(all.count, 4);
    assert_true(few.count == 2 && few.items[0] == &target->rows[1] && few.items[1] == target->rows);
    free(all.items);
    free(few.items);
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
    assert_ptr_equal(ranking_winner(target, 1), &target->rows[1]);
    RowList ties = ranking_ties(target, 1);
    assert_true(ties.count == 1 && ties.items[0] == &target->rows[2]);
    free(ties.items);
    results_free(&made);
}

RUN_TESTS(T(the_objective_decides_who_wins_and_who_ties),
          T(a_limit_on_finalists_spares_the_default),
          T(a_lucky_winner_is_challenged_by_the_next_best),
          T(under_a_power_cap_only_like_times_are_compared))
