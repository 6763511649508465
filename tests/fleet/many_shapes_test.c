// Campaigns whose shapes take turns, through the commands and a real server.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/played_worker.h"

static const char *shape_list(int count) {
    AUTO_TEXT Text text = {0};
    text_add(&text, "n\n");
    for (int size = 1; size <= count; size++)
        text_printf(&text, "%d\n", size);
    return write_file(format("%d.csv", count), text.bytes);
}

static json_t *play_to_end(Player *player, Server server, const char *name, const char *event) {
    players_play_until(player, 1, server, event, format("{`campaign`: `%s`}", name));
    return campaign_status(name);
}

static size_t reported(const json_t *campaign, const char *list) {
    return json_array_size(json_object_get(json_object_get(campaign, "report"), list));
}

TEST(every_shape_gets_a_winner_and_a_verdict_against_a_release) {
    use_new_home("whole");
    const char *kernel = made_kernel(2, false, "(void)X");
    Server server = start_server("--lost-after", "10m");
    Player player = player_join(server, "p", "{}", 1);
    succeed("submit", kernel, "--name", "first", "--shapes", shape_list(34));
    json_t *campaign = play_to_end(&player, server, "first", "campaign_done");
    assert_int_equal(json_integer_at(campaign, "trials"), 2 * 34);
    assert_int_equal(reported(campaign, "best"), 34);
    assert_int_equal(occurrences(succeed("status", "first").out, " finished "), 34);
    succeed("release", "v1", "first");
    succeed("submit", kernel, "--name", "nightly", "--baseline", "v1");
    campaign = play_to_end(&player, server, "nightly", "campaign_done");
    assert_int_equal(reported(campaign, "drift"), 34);
    assert_int_equal(occurrences(succeed("status", "nightly").out, " steady "), 34);
    players_leave(&player, 1);
    stop_server(server);
}

TEST(a_long_list_ends_on_time_and_names_each_shape_that_it_left) {
    enum { SHAPES = 2000 };
    use_new_home("long");
    Server server = start_server("--lost-after", "10m");
    Player player = player_join(server, "p", "{}", 1);
    succeed("submit", made_kernel(2, false, "(void)X"), "--name", "long", "--shapes",
            shape_list(SHAPES), "--time", "1s");
    json_t *campaign = play_to_end(&player, server, "long", "campaign_failed");
    json_t *targets = json_object_get(campaign, "targets");
    assert_int_equal(json_array_size(targets), SHAPES);
    size_t finished = 0;
    for (size_t i = 0; i < SHAPES; i++)
        finished += string_equal(json_text_at(json_array_get(targets, i), "phase"), "finished");
    assert_int_equal(finished + reported(campaign, "uncovered"), SHAPES);
    const char *header =
        write_file("header", format("Authorization: Bearer %s", read_file(read_token_file())));
    Run metrics = run_program("curl", "-sS", "--noproxy", "*", "-H", format("@%s", header),
                              format("%s/metrics", server.url));
    expect_text(metrics.out, "# TYPE tiletune_longest_turn_seconds gauge\n");
    players_leave(&player, 1);
    stop_server(server);
}

TEST(status_shows_the_winners_of_a_finished_local_campaign) {
    use_new_home("local");
    json_t *winner = first_winner(
        succeed("tune", made_kernel(1, false, "(void)X"), "--name", "local", "--json"));
    json_t *target = json_array_get(json_object_get(campaign_status("local"), "targets"), 0);
    json_t *best = json_object_get(target, "best");
    assert_true(json_equal(json_object_get(best, "config"), json_object_get(winner, "config")));
    assert_true(json_number_at(best, "ms") == json_number_at(winner, "ms"));
    assert_string_equal(json_text_at(target, "phase"), "finished");
    expect_text(succeed("status", "local").out, "  X=0\n");
}

RUN_TESTS(T(every_shape_gets_a_winner_and_a_verdict_against_a_release),
          T(a_long_list_ends_on_time_and_names_each_shape_that_it_left),
          T(status_shows_the_winners_of_a_finished_local_campaign))
