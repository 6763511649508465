// Nightly runs against a release.
#include <signal.h>

#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"
#include "tests/support/played_worker.h"

// X=3 is the fastest, until WORN slows it on n=2.
#define WEARING                                                                                    \
    "usleep(2000 + 4000 * abs(X - 3) + (X == 3 && n == 2 ? 30000 * setting(\"WORN\") : 0))"

static const char *verdicts_of(const char *name) {
    return json_string_value(
        query(format("SELECT to_json(string_agg(format('n=%%s %%s %%s', shape ->> 'n', drift -> 0 "
                     "->> 'verdict', trials), ', ' ORDER BY targets.id))"
                     " FROM targets JOIN campaigns ON campaigns.id = campaign_id WHERE name = '%s'",
                     name)));
}

static json_t *winner_of(Run run, size_t shape) {
    return json_object_get(json_array_get(json_object_get(output_json(run), "best"), shape),
                           "config");
}

TEST(only_rows_that_are_new_changed_or_slower_are_tuned) {
    need_quiet_machine();
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "w", "--device", "cpu");
    const char *kernel = made_kernel(4, true, WEARING);
    succeed("submit", kernel, "--name", "first", "--wait");
    succeed("release", "v1", "first");
    succeed("submit", kernel, "--name", "steady", "--baseline", "v1", "--drift", "200",
            "--deadline", "10m", "--wait");
    assert_string_equal(verdicts_of("steady"), "n=1 steady 1, n=2 steady 1");

    kill(worker.process, SIGTERM);
    expect_status(finish(worker), 0);
    set_variable("WORN", "1");
    start_worker(server, "w", "--device", "cpu", "--pass-env", "WORN");
    Run run = succeed("submit", kernel, "--name", "worn", "--baseline", "v1", "--drift", "200",
                      "--deadline", "10m", "--shape", "n=1", "--shape", "n=2", "--shape", "n=3",
                      "--wait", "--json");
    assert_string_equal(verdicts_of("worn"), "n=1 steady 1, n=2 slower 4, n=3 new 4");
    assert_true(json_equal(winner_of(run, 0), parse("{`X`: 3}")) &&
                json_equal(winner_of(run, 1), parse("{`X`: 2}")));
    json_t *slower = json_array_get(json_object_get(output_json(run), "drift"), 1);
    assert_true(json_number_at(slower, "ms") > 32 && json_number_at(slower, "percent") > 200);
    succeed("release", "v2", "worn");
    expect_text(succeed("diff", "v1", "v2").out, "X=3->2");

    succeed("submit", made_kernel(4, true, WEARING "; (void)0"), "--name", "edited", "--baseline",
            "v1", "--wait");
    assert_string_equal(verdicts_of("edited"), "n=1 changed 4, n=2 changed 4");
    stop_server(server);
}

static void play_to_end(Player *players, size_t count, Server server, const char *name,
                        bool fails) {
    players_play_until(players, count, server, fails ? "campaign_failed" : "campaign_done",
                       format("{`campaign`: `%s`}", name));
}

TEST(a_driver_upgrade_is_checked_for_each_driver_apart) {
    use_new_home("upgrade");
    Server server = start_server("--lost-after", "60");
    const char *kernel = made_kernel(40, false, "");
    Player players[3] = {player_join(server, "old", "{}", 1),
                         player_join(server, "other", "{`device`: {`name`: `Model B`}}", 1)};
    succeed("submit", kernel, "--name", "first");
    play_to_end(players, 2, server, "first", false);
    succeed("release", "v1", "first");
    players_leave(&players[1], 1);
    players[1] = player_join(server, "slower", "{`device`: {`driver`: `2.0`}}", 1.2);
    players[2] = player_join(server, "faster", "{`device`: {`driver`: `3.0`}}", 0.8);
    succeed("submit", kernel, "--name", "nightly", "--baseline", "v1", "--trials", "8",
            "--deadline", "8");
    play_to_end(players, 3, server, "nightly", true);
    assert_true(json_equal(
        query(
            "SELECT json_object_agg(device ->> 'driver', json_build_array(drift -> 0 -> 'verdict',"
            " round((drift -> 0 ->> 'percent')::numeric), trials)) FROM targets WHERE drift IS NOT "
            "NULL"),
        parse("{`1.0`: [`steady`, 0, 1], `2.0`: [`slower`, 20, 8], `3.0`: [`faster`, -20, 1]}")));
    Run run = expect_status(tiletune("status", "nightly", "--wait"), 1);
    expect_text(format("%s%s", run.out, run.err), "Model B");
    players_leave(players, 3);
    stop_server(server);
}

TEST(old_results_steer_the_search_of_a_new_shape) {
    use_new_home("priors");
    Server server = start_server("--lost-after", "60");
    const char *kernel = variant_of(made_kernel(200, false, ""), "{`default`: {`X`: 100}}");
    Player player = player_join(server, "a", "{}", 1);
    succeed("submit", kernel, "--name", "first");
    play_to_end(&player, 1, server, "first", false);
    succeed("release", "v1", "first");
    succeed("submit", kernel, "--name", "wider", "--baseline", "v1", "--shape", "n=2", "--trials",
            "2");
    play_to_end(&player, 1, server, "wider", false);
    assert_string_equal(verdicts_of("wider"), "n=2 new 2");
    row_with(results_of("wider"), "{`X`: 0}");
    players_leave(&player, 1);
    stop_server(server);
}

TEST(a_shape_without_a_checked_winner_at_the_deadline_is_listed) {
    use_new_home("deadline");
    Server server = start_server("--lost-after", "60");
    Player player = player_join(server, "a", "{}", 1);
    player.most_search = 1;
    succeed("submit", made_kernel(4, true, ""), "--name", "c", "--deadline", "4");
    play_to_end(&player, 1, server, "c", true);
    json_t *gaps = json_object_get(json_object_get(wait_for_end("c", 1), "report"), "uncovered");
    assert_true(json_equal(
        gaps, parse("[{`shape`: {`n`: 1}, `device`: `Model A`, `why`: `its finalists were not "
                    "checked and timed`},"
                    " {`shape`: {`n`: 2}, `device`: `Model A`, `why`: `nothing was measured`}]")));
    players_leave(&player, 1);
    stop_server(server);
}

RUN_TESTS(T(only_rows_that_are_new_changed_or_slower_are_tuned),
          T(a_driver_upgrade_is_checked_for_each_driver_apart),
          T(old_results_steer_the_search_of_a_new_shape),
          T(a_shape_without_a_checked_winner_at_the_deadline_is_listed))
