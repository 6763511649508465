// A queued campaign says what it waits for.
#include "core/base/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"
#include "tests/support/played_worker.h"

enum { PATIENCE_SECONDS = 120 };

static void expect_wait(const char *name, const char *reason) {
    for (double until = clock_now() + PATIENCE_SECONDS;; clock_sleep(0.1)) {
        const json_t *progress = json_object_get(campaign_status(name), "progress");
        const char *given = json_text_at(progress, "waiting_for");
        if (strstr(given, reason))
            return;
        expect(clock_now() < until, "%s waits for \"%s\", not for \"%s\"", name, given, reason);
    }
}

static const char *overview_from(Server server) {
    const char *header =
        write_file("header", format("Authorization: Bearer %s", read_file(read_token_file())));
    return run_program("curl", "-sS", "--noproxy", "*", "-H", format("@%s", header),
                       format("%s/api/v1/overview", server.url))
        .out;
}

TEST(the_reason_follows_the_servers_and_their_workers) {
    const char *kernel = made_kernel(2, false, "(void)X");
    succeed("submit", kernel, "--name", "choosy", "--device", "Rare");
    succeed("submit", made_recording(2), "--name", "replayed");
    expect_text(succeed("status", "choosy").out, "waiting for a server: no `tiletune serve`");
    Run follower = start_tiletune("status", "choosy", "--wait");
    Server first = start_server("--lost-after", "10m"),
           second = start_server("--lost-after", "10m");
    expect_wait("choosy", "no worker offers its CPU");
    expect_wait("replayed", "no worker was started with --replay");
    Player player = player_join(second, "p", "{`device`: {`name`: `Common`}}", 1);
    const char *reason = "a worker: no worker has a device that matches --device Rare";
    expect_wait("choosy", reason); // the server that comes nearer is the one that is heard
    expect_text(succeed("campaigns").out, reason);
    expect_text(overview_from(first), reason);
    wait_for_text(follower.err_path, reason);
    succeed("pause", "choosy");
    expect_no_text(succeed("campaigns").out, reason);
    players_leave(&player, 1);
    stop_server(first);
    stop_server(second);
    expect_wait("replayed", "no `tiletune serve` is running");
}

TEST(a_cuda_kernel_names_the_device_or_architecture_that_it_lacks) {
    need_nvrtc();
    use_new_home("cuda");
    Server server = start_server("--lost-after", "10m");
    succeed("submit", "tests/fixtures/grid", "--name", "gpu");
    expect_wait("gpu", "a worker: no worker has a CUDA device");
    Player player = player_join(
        server, "old", "{`language`: `cuda`, `device`: {`arch`: `sm_75`, `capability`: 75}}", 1);
    expect_wait("gpu",
                "old cannot run it, since kernel \"grid\" needs sm_90a or sm_80+, not sm_75");
    players_leave(&player, 1);
    stop_server(server);
}

RUN_TESTS(T(the_reason_follows_the_servers_and_their_workers),
          T(a_cuda_kernel_names_the_device_or_architecture_that_it_lacks))
