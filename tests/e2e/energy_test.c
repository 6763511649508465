// `--objective energy` through the CUDA back end, on a stand-in whose counter moves ten times a
// second. Its kernel is "fast" (110 µs at 600 W), "frugal" (130 µs at 150 W) or "slow" (210 µs at
// 20 W).
#include "tests/support/played_worker.h"
#include "tests/support/stand_in_gpu.h"
#include "tests/support/web_site.h"

#define TUNE(name) "tune", slow_by_default(), "--name", (name), "--strategy=exhaustive"
#define ENERGY "--objective=energy"

// So that it is a finalist, though too slow to win.
static const char *slow_by_default(void) {
    static const char *kernel;
    return kernel ? kernel
                  : (kernel = variant_of(STAND_IN_KERNEL, "{`default`: {`KIND`: `slow`}}"));
}

static json_t *row_of(const json_t *rows, const char *kind) {
    return row_with(rows, format("{`KIND`: `%s`}", kind));
}

// The interval holds however late the counter is read, so a busy machine only widens it.
static void expect_energy(const json_t *row, double microseconds, double watts) {
    double joules = 1e-6 * microseconds * watts;
    expect(json_number_at(row, "joules_low") < 1.005 * joules &&
               json_number_at(row, "joules_high") > 0.995 * joules,
           "%g J is outside the interval of %s", joules, keep(json_to_line(row)));
}

static void tune_once(void) {
    static bool is_tuned;
    use_stand_in_gpu();
    if (!is_tuned)
        expect_text(succeed(TUNE("frugal"), ENERGY).out, "least energy at up to 50% more time");
    is_tuned = true;
}

TEST(the_most_frugal_configuration_that_is_fast_enough_wins) {
    tune_once();
    json_t *summary = output_json(succeed(TUNE("frugal"), "--json")),
           *winner = at(summary, "best.0");
    expect_members(summary, "{`objective`: `energy`, `max_slowdown`: 50.0}");
    expect_members(winner, "{`config`: {`KIND`: `frugal`}, `finalist`: true}");
    expect_energy(winner, 130, 150);
    expect_energy(at(winner, "fastest"), 110, 600);
    json_t *rows = results_of("frugal");
    assert_ptr_equal(json_array_get(rows, 0), row_of(rows, "frugal"));
    assert_true(json_integer_value(detail(row_of(rows, "frugal"), "energy_bursts")) >= 3);
    assert_int_equal(json_integer_value(detail(row_of(rows, "slow"), "energy_bursts")), 1);
    expect_energy(row_of(rows, "slow"), 210, 20);
    expect_text(succeed("results", "frugal").out, "too slow to win");
}

TEST(results_tables_and_releases_have_the_energy) {
    tune_once();
    expect_text(succeed("results", "frugal", "--format=csv").out, ",joules,joules_low,joules_high");
    json_t *t4 = at(output_json(succeed("results", "frugal", "--format=t4")), "results.0");
    expect_members(t4, "{`objectives`: [`energy`]}");
    assert_string_equal(column(at(t4, "measurements"), "unit"), "ms J W ");
    succeed("release", "v1", "frugal");
    json_t *table = output_json(succeed("export", "--release=v1", "--format=json"));
    expect_members(at(table, "campaigns.0"), "{`objective`: `energy`, `max_slowdown`: 50.0}");
    expect_members(at(table, "rows.0"), "{`config`: {`KIND`: `frugal`}}");
    expect_energy(at(table, "rows.0"), 130, 150);
    expect_text(succeed("export", "--release=v1", "--format=csv").out,
                ",joules,joules_low,joules_high");
    expect_text(succeed("export", "frugal").out, "least energy at up to 50% more time");
}

TEST(times_are_not_reused_as_energies_and_the_objective_is_pinned) {
    tune_once();
    json_t *summary = output_json(succeed(TUNE("fast"), "--json"));
    expect_members(at(summary, "best.0"), "{`config`: {`KIND`: `fast`}}");
    assert_null(at(summary, "best.0.joules"));
    expect_refusal(tiletune(TUNE("fast"), ENERGY), 2, "--objective was time and is now energy");
    expect_refusal(tiletune(TUNE("frugal"), ENERGY, "--max-slowdown=5"), 2,
                   "--max-slowdown was 50 and is now 5");

    // The old release's row must not stay for being the faster.
    succeed("release", "quick", "fast");
    succeed("release", "sparing", "frugal");
    json_t *table = output_json(succeed("export", "--release=sparing", "--format=json"));
    expect_members(at(table, "rows.0"), "{`config`: {`KIND`: `frugal`}}");
    expect_text(tiletune("diff", "quick", "sparing").out, "objective was");
}

TEST(a_trial_that_is_too_slow_gets_no_burst_and_a_tight_bound_keeps_the_fastest) {
    use_stand_in_gpu();
    Run run = succeed("tune", STAND_IN_KERNEL, "--name=tight", ENERGY, "--max-slowdown=5%",
                      "--timing=rotating", "--json");
    expect_members(first_winner(run), "{`config`: {`KIND`: `fast`}}");
    assert_null(json_object_get(row_of(results_of("tight"), "slow"), "joules"));
}

TEST(without_a_counter_energy_is_refused) {
    expect_refusal(tiletune("tune", "examples/saxpy", ENERGY), 2, "this kernel runs on a CPU");
    expect_refusal(tiletune("tune", "examples/saxpy", "--max-slowdown=5"), 2,
                   "--max-slowdown needs --objective energy");
    expect_refusal(tiletune("tune", "examples/saxpy", "--objective=power"), 2, "energy");
    use_stand_in_gpu();
    set_variable("STAND_IN_COUNTER", "absent");
    expect_refusal(tiletune(TUNE("absent"), ENERGY, "--seed=1"), 3,
                   "cannot measure energy on Stand-in: NVML has no energy counter");
    set_variable("STAND_IN_COUNTER", "stuck");
    expect_refusal(tiletune(TUNE("stuck"), ENERGY, "--seed=1"), 3, "energy counter does not move");
}

TEST(an_older_worker_gets_no_job_of_such_a_campaign) {
    use_stand_in_gpu();
    use_new_home("fleet");
    Server server = start_server(NO_OPTIONS);
    succeed("submit", STAND_IN_KERNEL, "--name=queued", ENERGY, "--max-slowdown=7.5");
    expect_members(output_json(succeed("status", "queued", "--json")),
                   "{`objective`: `energy`, `max_slowdown`: 7.5}");
    Player player = player_join(
        server, "old", "{`language`: `cuda`, `device`: {`arch`: `sm_90a`, `capability`: 90}}", 1);
    json_t *event = players_play_until(&player, 1, server, "worker_fault", "{}");
    expect_text(json_text_at(event, "message"), "too old to measure energy");
    assert_int_equal(player.searched, 0);
    players_leave(&player, 1);
    stop_server(server);
}

RUN_TESTS(T(the_most_frugal_configuration_that_is_fast_enough_wins),
          T(results_tables_and_releases_have_the_energy),
          T(times_are_not_reused_as_energies_and_the_objective_is_pinned),
          T(a_trial_that_is_too_slow_gets_no_burst_and_a_tight_bound_keeps_the_fastest),
          T(without_a_counter_energy_is_refused), T(an_older_worker_gets_no_job_of_such_a_campaign))
