// The arithmetic of a time budget.
#include "tests/support/harness.h"
#include "tuner/coordinator/time_plan.h"

static const StepCosts HOST = {
    .check_shapes = 4, .on_host = true, .check_scale = 1, .round_scale = 1};

#define expect_near(value, wanted) assert_float_equal((value), (wanted), 0.02 * (wanted) + 1e-9)

static TargetNeeds tried(double least, double full) {
    return (TargetNeeds){
        least, full, .trial = 1, .share = 1, .has_begun = true, .is_searching = true};
}

static TargetNeeds untried(double least) {
    return (TargetNeeds){
        least, least, .trial = 1, .share = 1, .is_untried = true, .is_searching = true};
}

TEST(a_check_costs_its_runs_references_and_compiles) {
    // One run, and then three on each of two fresh inputs and four other shapes.
    expect_near(check_seconds(&HOST, 1, true), 19);
    StepCosts costs = HOST;
    costs.reference = 2;
    costs.compile = 5;
    expect_near(check_seconds(&costs, 1, false), 19 + 7 * 2 + 5);
    costs.on_host = false;
    expect_near(check_seconds(&costs, 1, true), 19 + 7 * 2 + 5);
    expect_near(check_seconds(&costs, 1, false), 19 + 5);
    costs.check_scale = 2;
    expect_near(check_seconds(&costs, 1, false), 48);
}

TEST(less_time_means_fewer_finalists_but_never_an_unchecked_winner) {
    Contender contenders[] = {{1, false}, {1, false}, {1, false}, {1, false}};
    assert_int_equal(finalists_that_fit(&HOST, contenders, 4, 1, 0), 1);
    assert_int_equal(finalists_that_fit(&HOST, contenders, 4, 2, 0), 2);
    assert_int_equal(finalists_that_fit(&HOST, contenders, 4, 1, 51), 2); // with few samples
    assert_int_equal(finalists_that_fit(&HOST, contenders, 4, 1, 90), 3);
    assert_int_equal(finalists_that_fit(&HOST, contenders, 4, 1, INFINITY), 4);
    assert_int_equal(finalists_that_fit(&HOST, contenders, 0, 1, INFINITY), 0);
    contenders[0].is_checked = contenders[1].is_checked = true;
    assert_int_equal(finalists_that_fit(&HOST, contenders, 4, 1, 13), 2);
}

TEST(the_search_leaves_what_the_finals_cost_up_to_their_share) {
    TargetNeeds quick = tried(0.2, 2), slow = tried(4, 50), slower = tried(40, 300);
    expect_near(time_plan_make(&quick, 1, (TimeLeft){60, 18, 1}).reserve, 2);
    expect_near(time_plan_make(&slow, 1, (TimeLeft){60, 18, 1}).reserve, 18);
    expect_near(time_plan_make(&slower, 1, (TimeLeft){60, 18, 1}).reserve, 46);
    assert_false(time_plan_make(&slow, 1, (TimeLeft){18.1, 18, 1}).searches_end);
    assert_true(time_plan_make(&slow, 1, (TimeLeft){17.9, 18, 1}).searches_end);
}

TEST(every_shape_gets_a_checked_default_before_any_gets_a_second_trial) {
    TargetNeeds targets[] = {tried(2, 2), untried(2), untried(2), untried(2)};
    TimePlan plan = time_plan_make(targets, 4, (TimeLeft){10, 3, 1});
    assert_false(plan.searches_end || time_plan_allows_trial(&plan, &targets[0]));
    size_t reached = 1;
    for (; reached < 4 && time_plan_allows_trial(&plan, &targets[reached]); reached++)
        time_plan_book_trial(&plan, &targets[reached]);
    assert_int_equal(reached, 3);
    plan = time_plan_make(targets, 4, (TimeLeft){20, 6, 1});
    assert_true(time_plan_allows_trial(&plan, &targets[0]));
    targets[3].trial = targets[3].least = 0; // as on resuming, before anything has been timed
    plan = time_plan_make(targets, 4, (TimeLeft){20, 6, 1});
    assert_true(!time_plan_allows_trial(&plan, &targets[0]) &&
                time_plan_allows_trial(&plan, &targets[3]));
}

TEST(a_finished_shape_is_searched_again_only_if_its_finals_fit_too) {
    TargetNeeds target = tried(5, 5);
    target.has_begun = false;
    TimePlan plan = time_plan_make(&target, 1, (TimeLeft){6, 2, 1});
    assert_false(time_plan_allows_trial(&plan, &target));
    plan = time_plan_make(&target, 1, (TimeLeft){7, 2, 1});
    assert_true(time_plan_allows_trial(&plan, &target));
}

TEST(the_finals_divide_what_is_left_by_cost_and_share) {
    TargetNeeds targets[] = {tried(1, 10), tried(1, 10), tried(2, 20)};
    targets[1].share = 3;
    for (size_t i = 0; i < 3; i++)
        targets[i].is_searching = false;
    TimePlan plan = time_plan_make(targets, 3, (TimeLeft){16.6, 5, 1});
    expect_near(time_plan_finals_of(&plan, &targets[0]), 1 + 2);
    expect_near(time_plan_finals_of(&plan, &targets[1]), 1 + 6);
    expect_near(time_plan_finals_of(&plan, &targets[2]), 2 + 4);
    plan = time_plan_make(targets, 3, (TimeLeft){-1, 5, 1});
    expect_near(time_plan_finals_of(&plan, &targets[2]), 2);
}

TEST(more_devices_shorten_the_finals_of_many_shapes_but_not_of_one) {
    TargetNeeds targets[] = {tried(10, 10), tried(10, 10), tried(10, 10), tried(10, 10)};
    assert_true(time_plan_make(targets, 4, (TimeLeft){20, 6, 1}).searches_end);
    assert_false(time_plan_make(targets, 4, (TimeLeft){20, 6, 4}).searches_end);
    assert_true(time_plan_make(targets, 1, (TimeLeft){11, 3, 4}).searches_end);
}

RUN_TESTS(T(a_check_costs_its_runs_references_and_compiles),
          T(less_time_means_fewer_finalists_but_never_an_unchecked_winner),
          T(the_search_leaves_what_the_finals_cost_up_to_their_share),
          T(every_shape_gets_a_checked_default_before_any_gets_a_second_trial),
          T(a_finished_shape_is_searched_again_only_if_its_finals_fit_too),
          T(the_finals_divide_what_is_left_by_cost_and_share),
          T(more_devices_shorten_the_finals_of_many_shapes_but_not_of_one))
