// Commands that reach a real server from a home of their own.
#include <signal.h>
#include <stdio.h>

#include "tests/support/fleet_campaigns.h"
#include "tests/support/made_results.h"
#include "tests/support/tensor_files.h"

static const char *server_home;

static Server start_in_new_home(const char *name, const char *const *options) {
    use_new_home(name);
    server_home = sandbox(name);
    succeed("grant", "write", "writer", "-o", format("%s.token", server_home));
    return serve_with(options);
}

static Run start_elsewhere(Server server, const char *const *words) {
    json_t *all =
        keep_json(json_pack("[sssss]", "env", format("TILETUNE_HOME=%s-client", server_home),
                            format("TILETUNE_SERVER=%s", server.url),
                            format("TILETUNE_TOKEN=%s", read_file(format("%s.token", server_home))),
                            tiletune_program()));
    while (*words)
        json_array_append_new(all, json_string(*words++));
    AUTO_FREE const char **command = json_names(all);
    return start_command(command, NULL);
}

#define remotely(server, ...) finish(start_elsewhere((server), NAMES(__VA_ARGS__)))
#define expect_same_bytes(server, ...)                                                             \
    assert_string_equal(expect_status(remotely(server, __VA_ARGS__), 0).out,                       \
                        succeed(__VA_ARGS__).out)

static void store_campaign(const char *name, double ms) {
    made_start("examples/saxpy", name);
    for (int n = 1; n <= 2; n++) {
        Target *target = made_target("CPU", 0, 2, format("n=%d", n));
        made_row(target, "UNROLL=4", ms / 3, 0.01);
        made_row(target, "UNROLL=2", ms * n, 1e-7);
        trial_fail(&made_row(target, "UNROLL=8", 1, 0)->trial, STATUS_WRONG, "a \"bad\" one");
    }
    made_store();
}

TEST(a_server_gives_the_same_bytes_as_its_database) {
    Server server = start_in_new_home("same", NAMES(NO_OPTIONS));
    store_campaign("a/b c", 1);
    store_campaign("second", 2);
    for (const char *const *format = NAMES("table", "json", "csv", "t4", "cache"); *format;
         format++)
        expect_same_bytes(server, "results", "a/b c", "--shape=n=2", "--format", *format);
    for (const char *const *format = NAMES("header", "json", "csv", "python"); *format; format++)
        expect_same_bytes(server, "export", "a/b c", "--format", *format);
    expect_same_bytes(server, "export", "second", "--max-configs=1", "--no-measure");
    expect_refusal(remotely(server, "export", "second", "--max-configs=1"), 2,
                   "needs --no-measure");
    succeed("release", "v1", "a/b c");
    expect_text(expect_status(remotely(server, "release", "v2", "second"), 0).out, "Since \"v1\"");
    succeed("release", "v3", "second", "--base=v1");
    assert_int_equal(json_array_size(json_object_get(
                         output_json(succeed("diff", "v2", "v3", "--json")), "rows")),
                     0);
    expect_refusal(remotely(server, "release", "v2", "second"), 2, "never changes");
    expect_same_bytes(server, "releases", "--json");
    expect_same_bytes(server, "diff", "v1", "v2");
    expect_same_bytes(server, "export", "--release=v2", "--max-error=1e-3");
    expect_refusal(remotely(server, "results", "secnd"), 2, "unknown campaign \"secnd\"");
    assert_false(is_folder(format("%s-client/cluster", server_home)));
    stop_server(server);
}

TEST(writing_needs_a_live_write_token_and_https_a_trusted_certificate) {
    const char *certificate = sandbox("server.pem"), *key = sandbox("server-key.pem");
    expect_status(run_program("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                              "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=tests",
                              "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out",
                              certificate),
                  0);
    Server server = start_in_new_home("tls", NAMES("--tls-cert", certificate, "--tls-key", key));
    expect_refusal(remotely(server, "campaigns"), 3, "$TILETUNE_CA_FILE may name");
    set_variable("TILETUNE_CA_FILE", sandbox("absent.pem"));
    expect_refusal(remotely(server, "campaigns"), 2, "$TILETUNE_CA_FILE: ");
    set_variable("TILETUNE_CA_FILE", certificate);
    expect_refusal(tiletune("submit", "examples/saxpy", "--server", server.url), 2,
                   "give --token-file");
    expect_status(remotely(server, "submit", "examples/saxpy", "--name=kept"), 0);
    const char *reader = sandbox("reader.token");
    succeed("grant", "read", "reader", "-o", reader);
    expect_text(remotely(server, "campaigns", "--token-file", reader).out, "\nkept ");
    expect_refusal(remotely(server, "delete", "kept", "--token-file", reader), 2, "token");
    expect_status(remotely(server, "pause", "kept"), 0);
    succeed("revoke", "writer");
    expect_refusal(remotely(server, "delete", "kept"), 2, "token");
    expect_text(succeed("status", "kept").out, "paused");
    stop_server(server);
}

// The file, x.npy, has two pieces.
static const char *kernel_with_a_tensor_file(void) {
    enum { COUNT = 300000 };
    AUTO_FREE float *values = allocate(COUNT, sizeof *values);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (float)(i + 1);
    const char *tensor = write_npy(
        "x.npy", format("{'descr': '<f4', 'fortran_order': False, 'shape': (%d,)}", COUNT), values,
        COUNT * sizeof *values);
    return variant_of(
        "tests/fixtures/paced",
        format("{`tensors`: {`x`: {`fill`: {`file`: `%s`, `repeat`: true}}}}", tensor));
}

TEST(a_submitted_campaign_is_followed_and_its_trials_run_again_anywhere) {
    Server server = start_in_new_home("carried", NAMES(NO_OPTIONS));
    expect_status(
        remotely(server, "submit", kernel_with_a_tensor_file(), "--name=far", "--shape=n=2"), 0);
    assert_int_equal(remove(sandbox("x.npy")), 0);
    start_worker(server, "one", "--device", "cpu");
    Run run = expect_status(remotely(server, "status", "far", "--wait", "--json"), 0);
    json_t *winner = first_winner(run), *best = json_array_get(results_of("far"), 0);
    assert_true(json_equal(json_object_get(winner, "config"), json_object_get(best, "config")));
    assert_true(json_number_at(winner, "ms") == json_number_at(best, "ms"));
    expect_text(expect_status(remotely(server, "status", "far", "--wait"), 0).out, "Winners on ");
    expect_text(remotely(server, "status", "far").out, "done: 2 trials done, 0 failed");
    query("SELECT workers FROM coordinators WHERE json_array_length(workers) > 0");
    expect_text(remotely(server, "workers").out, "\none");
    expect_same_bytes(server, "results", "far", "--json");
    const Run reruns[] = {remotely(server, "rerun", "far", "--config=BEST_FOR=2", "--json"),
                          tiletune("rerun", "far", "--config=BEST_FOR=2", "--json")};
    for (size_t i = 0; i < COUNT_OF(reruns); i++)
        assert_string_equal(json_text_at(output_json(expect_status(reruns[i], 0)), "status"), "ok");
    stop_server(server);
}

TEST(a_wait_outlasts_the_server) {
    Server server = start_in_new_home("away", NAMES(NO_OPTIONS));
    Run waiting =
        start_elsewhere(server, NAMES("submit", "tests/fixtures/paced", "--shape=n=1", "--wait"));
    wait_for_text(waiting.err_path, "trials done");
    stop_server(server);
    wait_for_text(waiting.err_path, "Still waiting");
    server = start_server("--http", server.url + strlen("http://"));
    start_worker(server, "late", "--device", "cpu");
    Run run = expect_status(finish(waiting), 0);
    expect_text(run.err, "In touch again");
    expect_text(run.out, "Winners on ");
    stop_server(server);
}

TEST(a_wait_reports_drift_and_what_is_uncovered) {
    Server server = start_in_new_home("nightly", NAMES(NO_OPTIONS));
    start_worker(server, "one", "--device", "cpu");
    expect_status(
        remotely(server, "submit", "tests/fixtures/paced", "--name=first", "--shape=n=1", "--wait"),
        0);
    expect_status(remotely(server, "release", "v1", "first"), 0);
    Run run = expect_status(remotely(server, "submit", "tests/fixtures/paced", "--name=night",
                                     "--baseline=v1", "--wait"),
                            0);
    expect_text(run.out, "\nDrift since release \"v1\":\n");
    expect_text(run.out, "  new");
    json_t *drift = json_object_get(
        output_json(remotely(server, "status", "night", "--wait", "--json")), "drift");
    assert_int_equal(json_array_size(drift), 2);
    run = expect_status(remotely(server, "submit", "tests/fixtures/paced", "--device=Absent",
                                 "--deadline=1", "--wait", "--json"),
                        1);
    expect_text(run.err, "Uncovered: ");
    expect_text(run.err, " on Absent: ");
    assert_true(json_array_size(json_object_get(output_json(run), "uncovered")) > 0);
    stop_server(server);
}

TEST(a_limit_on_configurations_adds_to_a_fleets_campaign_only_once_it_has_ended) {
    Server server = start_in_new_home("limit", NAMES(NO_OPTIONS));
    Run worker = start_worker(server, "one", "--device", "cpu");
    const char *kernel = kernel_with_a_tensor_file();
    succeed("submit", kernel, "--name=fleet", "--shape=n=1", "--trials=1", "--wait");
    kill(worker.process, SIGTERM);
    expect_status(finish(worker), 0);
    // Another campaign's winner, which the fleet's has not tried.
    made_start(kernel, "made");
    Target *target = made_target("", 0, 0, "n=2");
    json_t *targets = json_object_get(output_json(succeed("status", "fleet", "--json")), "targets");
    target->device = device_from_json(json_object_get(json_array_get(targets, 0), "device"));
    made_row(target, "BEST_FOR=2", 3, 0);
    made_store();
    succeed("submit", kernel, "--name=fleet");
    expect_refusal(tiletune("export", "fleet", "made", "--max-configs=1"), 2,
                   "the fleet has not finished");
    succeed("cancel", "fleet");
    stop_server(server);
    expect_text(succeed("export", "fleet", "made", "--max-configs=1").err, "Measuring 1 more pair");
    assert_int_equal(json_array_size(results_of("fleet")), 2);
}

RUN_TESTS(T(a_server_gives_the_same_bytes_as_its_database),
          T(writing_needs_a_live_write_token_and_https_a_trusted_certificate),
          T(a_submitted_campaign_is_followed_and_its_trials_run_again_anywhere),
          T(a_wait_outlasts_the_server), T(a_wait_reports_drift_and_what_is_uncovered),
          T(a_limit_on_configurations_adds_to_a_fleets_campaign_only_once_it_has_ended))
