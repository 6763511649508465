// `submit FOLDER` and `submit --model`: a set's time is shared in a fleet as it is by `tune`.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/kernel_folders.h"

static const char few[] = "{`parameters`: {`LABEL`: [0, 1, 2]}}";

static Server start_fleet(const char *home) {
    use_new_home(home);
    Server server = start_server(NO_OPTIONS);
    start_worker(server, home, "--device", "cpu");
    return server;
}

TEST(no_search_starts_until_every_first_pass_has_ended) {
    folder_with_kernel("order", "early", few);
    const char *folder = folder_with_kernel("order", "late", few);
    use_new_home("order-home");
    assert_string_equal(succeed("submit", folder, "--name=mine").out, "mine\n");
    expect_refusal(tiletune("submit", sandbox("order/late"), "--name=mine"), 2, "is a set");
    Server server = start_fleet("order-home");
    json_t *summary = output_json(succeed("status", "mine", "--wait", "--json"));
    assert_true(json_number_at(summary_of_kernel(summary, "late"), "gain") > 1);
    assert_int_equal(json_array_size(results_of("mine")), 12);
    assert_true(json_is_true(query("SELECT to_json(max(id) FILTER (WHERE details ? 'shortlisted')"
                                   "    < min(id) FILTER (WHERE NOT details ? 'shortlisted'))"
                                   " FROM measurements WHERE stage = 'search'")));
    assert_int_equal(json_array_size(events_of(server.run, "campaign_done", "{}")), 2);
    expect_text(succeed("status", "mine").out, "Time in all calls on");

    folder_with_kernel("order", "broken",
                       "{`parameters`: {`FAULT`: [2]}, `default`: {`FAULT`: 2}}");
    Run run = expect_status(tiletune("submit", folder, "--name=mine", "--wait"), 2);
    expect_text(run.err, "1 of 3 campaigns failed");
    expect_text(run.out, "early");
    expect_status(run_program("rm", "-r", sandbox("order/early")), 0);
    expect_refusal(tiletune("submit", folder, "--name=mine"), 2, "but not dropped");
    expect_refusal(tiletune("submit", folder, "--baseline=v1"), 2, "is for one kernel");
    stop_server(server);
}

TEST(the_costliest_kernel_gets_most_of_the_time) {
    Server server = start_fleet("costs-home");
    folder_with_kernel("costs", "often", "{`calls`: 100000}");
    succeed("submit", folder_with_kernel("costs", "seldom", "{}"), "--name=costs", "--time=1h");
    json_t *often = wait_for_events(server.run, "search_planned", "{`campaign`: `costs/often`}", 1),
           *seldom =
               wait_for_events(server.run, "search_planned", "{`campaign`: `costs/seldom`}", 1);
    assert_in_range(json_number_at(often, "seconds"), 0.9 * 3600, 0.95 * 3600);
    assert_in_range(json_number_at(seldom, "seconds"), 0.045 * 3600, 0.051 * 3600);
    succeed("cancel", "costs");
    stop_server(server);
}

TEST(a_set_ends_when_its_time_is_too_short_for_any_search) {
    Server server = start_fleet("short-home");
    folder_with_kernel("short", "one", "{}");
    Run run = tiletune("submit", folder_with_kernel("short", "two", "{}"), "--name=short",
                       "--time=0.5s", "--wait");
    assert_in_range(run.status, 0, 1); // a busy machine does not finish the first pass either
    expect(run.status == 0 || strstr(run.err, "uncovered at the end of --time"), "%s", run.err);
    assert_in_range(json_array_size(results_of("short")), 0, 6);
    assert_int_equal(json_array_size(events_of(server.run, "search_planned", "{}")), 0);
    stop_server(server);
}

TEST(a_model_is_submitted_with_its_calls) {
    Server server = start_fleet("model-home");
    const char *config =
        write_file("config.json", "{\"model_type\": \"llama\", \"hidden_size\": "
                                  "64, \"vocab_size\": 99, \"num_hidden_layers\": 20}");
    const char *model = format("--model=%s", config),
               *kernels = "--kernels=tests/fixtures/model_kernels";
    json_t *summary = output_json(succeed("submit", model, kernels, "--tokens=4:7", "--name=m",
                                          "--trials=2", "--wait", "--json"));
    json_t *shapes = json_object_get(
        output_json(succeed("tune", model, kernels, "--tokens=4:7", "--dry-run", "--json")),
        "shapes");
    double calls = 0;
    for (size_t i = 0; i < json_array_size(shapes); i++)
        if (string_equal(json_text_at(json_array_get(shapes, i), "kernel"), "linear"))
            calls += json_number_at(json_array_get(shapes, i), "calls");
    assert_true(calls > 100);
    assert_true(json_number_at(summary_of_kernel(summary, "linear"), "calls") == calls);
    expect_text(succeed("export", "m").out, "norm_lookup");
    stop_server(server);
}

RUN_TESTS(T(no_search_starts_until_every_first_pass_has_ended),
          T(the_costliest_kernel_gets_most_of_the_time),
          T(a_set_ends_when_its_time_is_too_short_for_any_search),
          T(a_model_is_submitted_with_its_calls))
