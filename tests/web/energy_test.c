// The API on a campaign that minimises energy.
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"

static void add_row(Target *target, const char *config, double ms, double joules, Stage stage) {
    Row *row = made_row(target, config, ms, 0.01);
    row->trial.metrics[METRIC_ENERGY] = (MetricValue){joules, 0.99 * joules, 1.01 * joules};
    row->stage = stage;
}

// TILE=64 is the most frugal, but 30% slower than the default.
static void store(Stage stage) {
    site_open((WebSettings){0});
    made_start("tests/fixtures/grid", "frugal");
    made.campaign.objective = METRIC_ENERGY;
    made.campaign.max_slowdown = 10;
    Target *target = made_target("H100", 90, 132, "");
    add_row(target, "", 1, 0.6, stage);
    add_row(target, "TILE=2", 1.05, 0.5, stage);
    add_row(target, "TILE=64", 1.3, 0.3, stage);
    add_row(target, "TILE=16", 3, NAN, STAGE_SEARCH);
    made_store();
}

static const char *target_path(const char *rest) {
    return format("campaigns/frugal/targets/%lld/%s",
                  json_integer_value(site_value("(SELECT max(id) FROM targets)")), rest);
}

TEST(every_view_names_the_same_winner_before_and_after_the_final_round) {
    const Stage stages[] = {STAGE_SEARCH, STAGE_FINAL};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        store(stages[i]);
        json_t *choice = site_get(target_path("winner")), *best = at(site_get("best"), "items.0");
        expect_members(at(choice, "winner"), "{`ms`: 1.05, `joules`: 0.5, `joules_high`: 0.505}");
        expect_members(at(choice, "fastest"), "{`ms`: 1.0, `joules`: 0.6}");
        expect_members(choice, "{`gain`: 1.2}");
        expect_members(at(best, "winner"), "{`ms`: 1.05, `joules`: 0.5, `joules_high`: 0.505}");
        expect_members(at(site_get("campaigns/frugal/results?format=json"), "0"),
                       "{`joules`: 0.5}");
        expect_members(at(site_get("overview"), "items.0"),
                       "{`objective`: `energy`, `max_slowdown`: 10, `gain`: 1.2}");
        site_close();
    }
}

TEST(points_and_trials_have_the_energy) {
    store(STAGE_FINAL);
    expect_members(site_get(target_path("points")), "{`joules`: [0.6, 0.5, 0.3, null]}");
    expect_members(at(site_get(target_path("trials")), "items.0"), "{`joules`: 0.5}");
    expect_members(at(site_get(target_path("trials?sort=joules")), "items.0"), "{`joules`: 0.3}");
    expect_members(at(site_get(target_path("trials?sort=joules&order=desc")), "items.0"),
                   "{`joules`: 0.6}");
    site_close();
}

TEST(a_submission_may_choose_the_objective) {
    site_open((WebSettings){0});
    const char *kernel = "tests/fixtures/stand_in_gpu";
    expect_members(site_submit(kernel, "{}").json, "{`objective`: `time`, `max_slowdown`: null}");
    expect_members(
        site_submit(kernel, "{`name`: `a`, `objective`: `energy`, `max_slowdown`: 5}").json,
        "{`objective`: `energy`, `max_slowdown`: 5}");
    expect_members(site_submit(kernel, "{`name`: `b`, `objective`: `energy`}").json,
                   "{`max_slowdown`: 50}");
    expect_members(site_submit(kernel, "{`name`: `a`}").json,
                   "{`objective`: `energy`, `max_slowdown`: 5}");
    expect_reply(site_submit(kernel, "{`objective`: `energy`, `max_slowdown`: -1}"), 400,
                 "percentage");
    expect_reply(site_submit(kernel, "{`max_slowdown`: 5}"), 400, "needs objective energy");
    expect_reply(site_submit("examples/saxpy", "{`objective`: `energy`}"), 400, "runs on a CPU");
    site_close();
}

RUN_TESTS(T(every_view_names_the_same_winner_before_and_after_the_final_round),
          T(points_and_trials_have_the_energy), T(a_submission_may_choose_the_objective))
