// Processes die, freeze and lose each other in the middle of a campaign.
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/held_cluster.h"
#include "tests/support/home_database.h"

// Only part of the space, so that a budget which started over would show.
enum { SPACE = 1000, BUDGET = 400 };

static void submit_paced(const char *name) {
    succeed("submit", made_recording(SPACE), "--name", name, "--strategy", "random", "--trials",
            format("%d", BUDGET), "--pace", "0.02");
    wait_for_trials(name, 20);
}

static void expect_unfinished(const char *name) {
    assert_in_range(wait_for_trials(name, 0), 1, BUDGET - 1);
}

static void expect_whole(const char *name, const Run *workers, size_t count) {
    wait_for_end(name, 0);
    assert_in_range(expect_nothing_lost(name, BUDGET, workers, count), BUDGET / 2, BUDGET);
    assert_int_equal(json_integer_at(campaign_status(name), "failed"), 0);
}

static void kill_now(Run run) {
    kill(run.process, SIGKILL);
    finish(run);
}

TEST(a_killed_worker_is_replaced_and_its_leases_go_on) {
    use_new_home("killed-worker");
    Server server = start_server("--lost-after", "3");
    Run workers[] = {start_worker(server, "a", "--replay", "1", "--verbose"),
                     start_worker(server, "b", "--replay", "1", "--verbose")};
    wait_for_events(server.run, "worker_joined", "{}", 2);
    submit_paced("c");
    kill(*worker_processes("a", "internal"), SIGKILL);
    pid_t orphan = *worker_processes("b", "internal");
    kill(workers[1].process, SIGSTOP); // or it would start another
    kill(orphan, SIGKILL);             // first, or it would notice and say goodbye
    kill(workers[1].process, SIGKILL);
    expect_unfinished("c");
    wait_for_event(workers[0], "worker_died");
    wait_for_events(server.run, "worker_lost", "{}", 2);
    expect_whole("c", workers, 2);
    stop_server(server);
}

TEST(a_killed_coordinator_resumes_where_it_was) {
    use_new_home("killed-coordinator");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "a", "--replay", "2", "--verbose");
    submit_paced("c");
    kill_now(server.run);
    expect_unfinished("c");
    server = start_server("--listen", server.endpoint);
    expect_whole("c", &worker, 1);
    stop_server(server);
}

TEST(a_time_budget_carries_on_and_counts_only_time_with_workers) {
    use_new_home("time-budget");
    Server server = start_server(NO_OPTIONS);
    succeed("submit", made_recording(SPACE), "--name", "c", "--strategy", "random", "--time", "8",
            "--pace", "0.05");
    clock_sleep(1);
    assert_true(json_number_value(query("SELECT to_json(spent) FROM submissions")) == 0);
    Run worker = start_worker(server, "a", "--replay", "1", "--verbose");
    query("SELECT to_json(spent) FROM submissions WHERE spent > 3");
    kill_now(server.run);
    server = start_server("--listen", server.endpoint);
    wait_for_end("c", 0);
    // The kill forgets at most one of the 8 s. Starting over would give 11 s.
    json_int_t trials = wait_for_trials("c", 1);
    assert_in_range(trials, 20, (8 + 1.5) / 0.05);
    expect_nothing_lost("c", (size_t)trials, &worker, 1);
    stop_server(server);
}

TEST(a_killed_database_is_started_again) {
    use_new_home("killed-database");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "a", "--replay", "2", "--verbose");
    submit_paced("c");
    signal_database(SIGKILL);
    wait_for_event(server.run, "database_failed");
    wait_for_event(server.run, "database_back");
    wait_for_events(server.run, "campaign_claimed", "{}", 2);
    expect_whole("c", &worker, 1);
    expect_text(succeed("campaigns", "--server", server.url, "--token-file", read_token_file()).out,
                "done");
    stop_server(server);
}

TEST(a_frozen_worker_is_given_up_and_comes_back) {
    use_new_home("frozen-worker");
    Server server = start_server("--lost-after", "2");
    Run workers[] = {start_worker(server, "a", "--replay", "1", "--verbose"),
                     start_worker(server, "b", "--replay", "1", "--verbose")};
    wait_for_events(server.run, "worker_joined", "{}", 2);
    submit_paced("c");
    wait_for_event(workers[0], "stored");
    pid_t frozen = *worker_processes("a", "internal");
    kill(frozen, SIGSTOP);
    json_t *loss = wait_for_events(server.run, "worker_lost", "{`worker`: `a/replay0`}", 1);
    assert_string_equal(json_text_at(loss, "message"), "it fell silent");
    assert_true(json_integer_at(loss, "leases") > 0);
    kill(frozen, SIGCONT); // its results are now late
    wait_for_events(server.run, "worker_joined", "{`worker`: `a/replay0`}", 2);
    expect_whole("c", workers, 2);
    stop_server(server);
}

TEST(a_second_coordinator_takes_over_only_when_the_owner_is_gone) {
    use_new_home("second-coordinator");
    Server first = start_server("--lost-after", "3"), second = start_server("--lost-after", "3");
    Run workers[2] = {start_worker(first, "a", "--replay", "1", "--verbose", "--connect",
                                   first.endpoint, "--connect", second.endpoint)};
    wait_for_event(first.run, "worker_joined");
    submit_paced("c");
    workers[1] = start_worker(second, "b", "--replay", "1", "--verbose");
    wait_for_event(second.run, "worker_joined");
    wait_for_trials("c", wait_for_trials("c", 0) + 25);
    assert_int_equal(json_array_size(events_of(second.run, "campaign_claimed", "{}")), 0);
    kill(first.run.process, SIGSTOP);
    expect_unfinished("c");
    wait_for_event(second.run, "campaign_claimed");
    wait_for_events(second.run, "worker_joined", "{`worker`: `a/replay0`}", 1);
    kill(first.run.process, SIGCONT); // with results in hand, which it must not store
    wait_for_event(first.run, "database_back");
    expect_whole("c", workers, 2);
    assert_int_equal(json_array_size(events_of(first.run, "campaign_claimed", "{}")), 1);
    stop_server(first);
    stop_server(second);
}

TEST(a_configuration_that_keeps_killing_workers_is_set_aside) {
    use_new_home("killer");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "a", "--device", "cpu", "--unconfined", "--verbose");
    succeed("submit", made_kernel(6, false, "if (X == 2) kill(getppid(), SIGKILL)"), "--name", "c");
    wait_for_end("c", 0);
    expect_nothing_lost("c", 6, &worker, 1);
    json_t *killer = row_with(results_of("c"), "{`X`: 2}");
    assert_string_equal(json_text_at(killer, "status"), "crash");
    assert_string_equal(json_text_at(killer, "message"),
                        "its worker died 3 times while it held this trial");
    assert_int_equal(json_array_size(events_of(worker, "worker_died", "{}")), 3);
    assert_int_equal(json_integer_at(campaign_status("c"), "failed"), 1);
    stop_server(server);
}

static int open_own_network(void) {
    return open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
}

static int make_network(void) {
    if (unshare(CLONE_NEWNET) != 0)
        skip_test("this user cannot make network namespaces");
    expect_status(run_program("ip", "link", "set", "lo", "up"), 0);
    return open_own_network();
}

static void bring_up(const char *device, const char *address) {
    expect_status(run_program("ip", "address", "add", address, "dev", device), 0);
    expect_status(run_program("ip", "link", "set", device, "up"), 0);
}

TEST(a_partition_heals) {
    use_new_home("partition");
    AUTO_CLOSE int outside = open_own_network();
    AUTO_CLOSE int far = make_network();
    AUTO_CLOSE int near = make_network();
    expect_status(run_program("ip", "link", "add", "near", "type", "veth", "peer", "name", "far",
                              "netns", format("/proc/%d/fd/%d", getpid(), far)),
                  0);
    bring_up("near", "192.0.2.1/24");
    Server server = start_server("--listen", "tcp://192.0.2.1:*", "--lost-after", "2");
    assert_int_equal(setns(far, CLONE_NEWNET), 0);
    bring_up("far", "192.0.2.2/24");
    Run worker = start_worker(server, "a", "--replay", "2", "--verbose");
    assert_int_equal(setns(near, CLONE_NEWNET), 0);
    wait_for_events(server.run, "worker_joined", "{}", 2);
    submit_paced("c");
    expect_status(run_program("ip", "link", "set", "near", "down"), 0);
    wait_for_events(server.run, "worker_lost", "{`message`: `it fell silent`}", 2);
    wait_for_event(worker, "reconnecting");
    expect_unfinished("c");
    expect_status(run_program("ip", "link", "set", "near", "up"), 0);
    assert_int_equal(setns(outside, CLONE_NEWNET), 0);
    expect_whole("c", &worker, 1);
    stop_server(server);
}

static void mount_small_disk(const char *folder, const char *size) {
    Error error;
    assert_true(folder_make(folder, &error));
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", folder, "tmpfs", 0, size) != 0)
        skip_test("this user cannot mount a file system");
}

static const char *fill_disk(const char *folder) {
    const char *ballast = format("%s/ballast", folder);
    static const char block[4096];
    AUTO_CLOSE int file = open(ballast, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (write(file, block, sizeof block) > 0)
        continue;
    return ballast;
}

TEST(a_full_disk_under_the_database_only_delays_the_campaign) {
    use_new_home("full-database");
    mount_small_disk(sandbox("full-database"), "size=128m");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "a", "--replay", "2", "--verbose");
    submit_paced("c");
    const char *ballast = fill_disk(sandbox("full-database"));
    wait_for_text(server.run.err_path, "No space left");
    clock_sleep(2);
    unlink(ballast);
    expect_whole("c", &worker, 1);
    stop_server(server);
    need_untouched_clusters(); // stops the held one while it can still be found
    umount2(sandbox("full-database"), MNT_DETACH);
}

TEST(a_full_disk_under_a_worker_blames_no_configuration) {
    use_new_home("full-worker");
    mount_small_disk(worker_home("a"), "size=16m");
    Server server = start_server("--lost-after", "2");
    Run worker = start_worker(server, "a", "--device", "cpu", "--jobs", "1", "--verbose");
    succeed("submit", made_kernel(30, false, "usleep(1000 + 100 * X)"), "--name", "c");
    wait_for_trials("c", 2);
    const char *ballast = fill_disk(worker_home("a"));
    wait_for_events(server.run, "worker_fault", "{}", 1);
    query("SELECT progress FROM submissions WHERE progress ->> 'waiting_for' LIKE '%a/cpu: %'");
    unlink(ballast);
    wait_for_end("c", 0);
    expect_nothing_lost("c", 30, &worker, 1);
    assert_int_equal(json_integer_at(campaign_status("c"), "failed"), 0);
    stop_server(server);
    umount2(worker_home("a"), MNT_DETACH);
}

RUN_TESTS(T(a_killed_worker_is_replaced_and_its_leases_go_on),
          T(a_killed_coordinator_resumes_where_it_was),
          T(a_time_budget_carries_on_and_counts_only_time_with_workers),
          T(a_killed_database_is_started_again), T(a_frozen_worker_is_given_up_and_comes_back),
          T(a_second_coordinator_takes_over_only_when_the_owner_is_gone),
          T(a_configuration_that_keeps_killing_workers_is_set_aside), T(a_partition_heals),
          T(a_full_disk_under_the_database_only_delays_the_campaign),
          T(a_full_disk_under_a_worker_blames_no_configuration))
