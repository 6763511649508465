// --time holds, whatever the kernel does. bench/time_budget.py shows how closely.
#include "core/base/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"

static const char *hanging_on_second_shape(void) {
    return made_kernel(2, true, "if (n == 2 && setting(\"HANG\")) sleep(3600)");
}

static size_t count_finalists(const json_t *summary) {
    const json_t *best = json_object_get(summary, "best");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(best); i++)
        count += json_is_true(json_object_get(json_array_get(best, i), "finalist"));
    return count;
}

TEST(too_small_a_budget_stops_lists_the_shapes_and_resumes) {
    const char *kernel = hanging_on_second_shape();
    set_variable("HANG", "1");
    Run run = expect_status(tiletune("tune", kernel, "--name=short", "--time=1s", "--timeout=3600",
                                     "-o", sandbox("short.h")),
                            1);
    expect_text(run.err, "Not reached: n=2");
    expect_text(run.err, "the name \"short\" resumes");
    assert_string_equal(read_file(sandbox("short.h")), "");
    set_variable("HANG", NULL);
    assert_int_equal(
        count_finalists(output_json(succeed("tune", kernel, "--name=short", "--json"))), 2);
}

TEST(a_submitted_campaign_stops_on_time_too) {
    use_new_home("fleet");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "a", "--device", "cpu");
    const char *kernel = made_kernel(2, true, "if (n == 2) sleep(3600)");
    Run run = expect_status(
        tiletune("submit", kernel, "--name=short", "--time=1s", "--timeout=3600", "--wait"), 1);
    expect_text(run.err, "Uncovered: n=2");
    expect_text(run.err, "the same name resumes");
    stop_server(server);
}

// Twenty shapes would take 15 s, and the second configuration would hang for the rest.
TEST(the_shapes_that_fit_get_checked_winners_on_time) {
    need_quiet_machine();
    Text shapes = {0};
    for (int n = 100; n < 120; n++)
        text_printf(&shapes, "%s%d\n", n == 100 ? "n\n" : "", n);
    const char *list = write_file("shapes.csv", keep(text_take(&shapes)));
    succeed("campaigns");
    double began = clock_now();
    Run run = tiletune("tune", made_kernel(2, false, "usleep(20000); if (X) sleep(3600)"),
                       "--shapes", list, "--time=4s", "--json");
    expect(clock_now() - began < 6, "it took %.1f s", clock_now() - began);
    size_t checked = count_finalists(output_json(expect_status(run, 1)));
    assert_in_range(checked, 2, 19);
    assert_true(checked + occurrences(run.err, "Not reached: ") >= 19);
}

TEST(a_configuration_many_times_slower_is_no_finalist) {
    succeed("tune", made_kernel(2, false, "if (X == 0) usleep(200000)"), "--name=slow");
    json_t *rows = results_of("slow");
    assert_false(json_is_true(json_object_get(row_with(rows, "{`X`: 0}"), "finalist")));
    assert_true(json_is_true(json_object_get(row_with(rows, "{`X`: 1}"), "finalist")));
}

RUN_TESTS(T(too_small_a_budget_stops_lists_the_shapes_and_resumes),
          T(a_submitted_campaign_stops_on_time_too),
          T(the_shapes_that_fit_get_checked_winners_on_time),
          T(a_configuration_many_times_slower_is_no_finalist))
