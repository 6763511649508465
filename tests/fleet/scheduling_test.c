// Which campaign and device model each worker works for, and what reaches it.
#include <signal.h>

#include "core/base/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"

static void submit_paced(const char *name, const char *option, const char *value) {
    succeed("submit", made_recording(3000), "--name", name, "--strategy", "random", "--pace",
            "0.05", option, value);
}

static void wait_for_workers(const char *name, int count) {
    query(format("SELECT progress FROM submissions JOIN campaigns ON id = campaign_id"
                 " WHERE name = '%s' AND progress ->> 'workers' = '%d'",
                 name, count));
}

// How many trials "b" gets while "a" gets about that many, as a ratio.
static double ratio_of_trials(json_int_t count) {
    json_int_t a = wait_for_trials("a", 1), b = wait_for_trials("b", 1);
    a = wait_for_trials("a", a + count) - a;
    return (double)(wait_for_trials("b", 1) - b) / (double)a;
}

TEST(workers_are_divided_by_share) {
    need_quiet_machine();
    use_new_home("shares");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "w", "--replay", "8");
    submit_paced("a", "--share", "1");
    wait_for_workers("a", 8);
    submit_paced("b", "--share", "3");
    wait_for_workers("b", 6);
    double ratio = ratio_of_trials(80);
    expect(ratio > 2.2 && ratio < 4, "b got %g times a's trials", ratio);
    succeed("pause", "b");
    wait_for_workers("a", 8);
    json_int_t paused_at = wait_for_trials("b", 1);
    wait_for_trials("a", wait_for_trials("a", 1) + 50);
    assert_int_equal(wait_for_trials("b", 1), paused_at);
    succeed("resume", "b");
    wait_for_trials("b", paused_at + 50);
    stop_server(server);
}

TEST(one_worker_takes_turns_by_share) {
    need_quiet_machine();
    use_new_home("turns");
    Server server = start_server("--slice", "0.3");
    submit_paced("a", "--share", "1");
    submit_paced("b", "--share", "2");
    start_worker(server, "w", "--replay", "1");
    double ratio = ratio_of_trials(60);
    expect(ratio > 1.4 && ratio < 2.8, "b got %g times a's trials", ratio);
    stop_server(server);
}

TEST(a_higher_priority_takes_every_worker_until_it_ends) {
    need_quiet_machine();
    use_new_home("priority");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "w", "--replay", "3", "--verbose");
    submit_paced("low", "--share", "1000");
    wait_for_workers("low", 3);
    succeed("submit", made_recording(300), "--name", "high", "--pace", "0.05", "--priority", "1");
    wait_for_workers("high", 3);
    json_int_t before = wait_for_trials("low", 1);
    wait_for_trials("high", 200);
    assert_in_range(wait_for_trials("low", 1), before, before + 6);
    wait_for_end("high", 0);
    wait_for_trials("low", before + 30);
    succeed("cancel", "low");
    wait_for_event(server.run, "campaign_dropped");
    expect_nothing_lost("low", (size_t)wait_for_trials("low", 1), &worker, 1);
    stop_server(server);
}

TEST(a_search_that_learns_gets_more_workers_as_they_come) {
    use_new_home("learning");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "first", "--replay", "1", "--jobs", "1");
    succeed("submit", made_recording(3000), "--name", "c", "--strategy", "genetic", "--pace",
            "0.1");
    wait_for_workers("c", 1);
    start_worker(server, "later", "--replay", "5", "--jobs", "5");
    wait_for_workers("c", 6);
    stop_server(server);
}

TEST(a_search_that_a_budget_ends_says_what_may_remain) {
    use_new_home("remaining");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "w", "--replay", "1");
    Run run = succeed("submit", made_recording(3000), "--name", "c", "--trials", "20", "--wait");
    double gain = json_number_at(output_json(succeed("status", "c", "--json")), "remaining_gain");
    expect(gain > 0 && gain < 1, "%g", gain);
    const char *said = format(" may gain about %.1f%%.", 100 * gain);
    expect_text(run.err, said);
    expect_text(succeed("status", "c").out, said);
    stop_server(server);
}

TEST(a_draining_worker_finishes_its_trial_and_gives_back_the_rest) {
    use_new_home("draining");
    Server server = start_server(NO_OPTIONS);
    Run workers[2] = {start_worker(server, "a", "--device", "cpu", "--verbose")};
    succeed("submit", made_kernel(16, false, "usleep(10000 + 1000 * X)"), "--name", "c");
    wait_for_trials("c", 1);
    kill(workers[0].process, SIGTERM);
    expect_status(finish(workers[0]), 0);
    assert_int_equal(json_integer_at(wait_for_event(server.run, "worker_left"), "leases"), 0);
    json_int_t drained = wait_for_trials("c", 1);
    assert_int_equal(json_array_size(events_of(workers[0], "stored", "{}")), drained);
    assert_in_range(drained, 1, 15);

    // A scheduler signals every process of a job, kernels and compilers too.
    workers[1] = start_worker(server, "b", "--device", "cpu", "--verbose");
    wait_for_trials("c", drained + 1);
    for (const pid_t *process = worker_processes("b", "internal"); *process; process++)
        kill(*process, SIGTERM);
    expect_status(finish(workers[1]), 0);
    start_worker(server, "c", "--device", "cpu");
    assert_int_equal(json_integer_at(wait_for_end("c", 0), "failed"), 0);
    expect_nothing_lost("c", 16, workers, 2);
    assert_int_equal(json_array_size(events_of(server.run, "worker_lost", "{}")), 0);
    stop_server(server);
}

static double counter(const char *name) {
    clock_sleep(0.1);
    const char *since = json_string_value(query("SELECT to_json(now())"));
    return json_number_value(query(
        format("SELECT counters -> '%s' FROM coordinators WHERE seen_at > '%s'", name, since)));
}

TEST(a_file_travels_to_a_machine_once) {
    use_new_home("files");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "w", "--device", "cpu");
    start_worker(server, "w", "--device", "cpu");
    wait_for_events(server.run, "worker_joined", "{}", 2);
    const char *padded = format("usleep(100 + X)%*s", 3 << 19, ""); // in two pieces
    succeed("submit", made_kernel(24, false, padded), "--name", "a", "--wait");
    assert_true(counter("pieces_sent") == 4); // with the spec and the reference
    Run again = succeed("submit", made_kernel(2, false, padded), "--name", "b", "--wait");
    expect_text(again.err, "Sending 1 of 3 files");
    assert_true(counter("pieces_sent") == 5);
    stop_server(server);
}

TEST(a_compile_only_worker_builds_for_one_with_a_device) {
    use_new_home("compiling");
    Server server = start_server(NO_OPTIONS);
    succeed("grant", "worker", "builder", "--compile-only", "-o", sandbox("builder.key"));
    Run builder = start_worker(server, "builder", "--compile-only", "--key", sandbox("builder.key"),
                               "--jobs", "2");
    wait_for_event(builder, "joined");
    start_worker(server, "device", "--device", "cpu", "--jobs", "1");
    succeed("submit",
            made_kernel(40, false, "usleep(500 + 100 * X);\n#if X % 2\n#error odd\n#endif\n"),
            "--name", "c", "--wait");
    size_t index, by_builder[2] = {0};
    json_t *rows = results_of("c"), *row;
    json_array_foreach (rows, index, row) {
        json_int_t odd = json_integer_at(json_object_get(row, "config"), "X") % 2;
        assert_string_equal(json_text_at(row, "status"), odd ? "compile_error" : "ok");
        if (odd)
            expect_text(json_text_at(row, "message"), "#error odd");
        by_builder[odd] += string_equal(
            json_text_at(json_object_get(row, "details"), "compiled_by"), "builder/compile");
    }
    assert_true(json_array_size(rows) == 40 && by_builder[0] > 0 && by_builder[1] > 0);

    succeed("submit", made_kernel(30, false, "usleep(501 + 100 * X)"), "--name", "alone");
    wait_for_trials("alone", 3);
    kill(builder.process, SIGKILL);
    assert_int_equal(json_integer_at(wait_for_end("alone", 0), "trials"), 30);
    stop_server(server);
}

TEST(a_broken_reference_ends_the_campaign_and_not_the_worker) {
    use_new_home("broken");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "w", "--device", "cpu");
    const char *kernel = made_kernel(2, false, "");
    write_file(format("%s/copy.c", strrchr(kernel, '/') + 1), "this is not C");
    expect_refusal(tiletune("submit", kernel, "--name", "c", "--wait"), 2,
                   "the reference does not compile");
    succeed("submit", made_kernel(2, false, "usleep(100)"), "--name", "c", "--wait");
    stop_server(server);
}

TEST(an_idle_worker_may_leave) {
    use_new_home("idle");
    Server server = start_server(NO_OPTIONS);
    succeed("submit", made_recording(60), "--name", "c", "--pace", "0.1");
    expect_status(finish(start_worker(server, "w", "--replay", "1", "--idle-exit", "4")), 0);
    assert_string_equal(json_text_at(campaign_status("c"), "state"), "done");
    stop_server(server);
}

RUN_TESTS(T(a_search_that_a_budget_ends_says_what_may_remain), T(workers_are_divided_by_share),
          T(one_worker_takes_turns_by_share), T(a_higher_priority_takes_every_worker_until_it_ends),
          T(a_search_that_learns_gets_more_workers_as_they_come),
          T(a_draining_worker_finishes_its_trial_and_gives_back_the_rest),
          T(a_file_travels_to_a_machine_once),
          T(a_compile_only_worker_builds_for_one_with_a_device),
          T(a_broken_reference_ends_the_campaign_and_not_the_worker), T(an_idle_worker_may_leave))
