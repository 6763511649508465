// Who may be declared a winner, and who is blamed when a final round fails.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/home_database.h"
#include "tests/support/made_results.h"
#include "workers/backends/cpu/cpu.h"

// Four configurations, the first the fastest. The faulty one acts only once runs are interleaved,
// which the process's environment remembers. The search takes 4 turns, and a round of two over 8.
static const char *faulty_in_company(int faulty, const char *fault) {
    return made_kernel(
        4, false,
        format("int turns = setting(\"TURNS\") + (setting(\"LAST\") != X);"
               "setenv(\"TURNS\", (char[]){'0' + turns / 10 %% 10, '0' + turns %% 10, 0}, 1);"
               "setenv(\"LAST\", (char[]){'0' + X, 0}, 1);"
               "if (X == %d && turns > 8) { %s; } usleep(10000 + 3000 * X)",
               faulty, fault));
}

static const char KILL_WORKER[] = "kill(getppid(), SIGKILL); _exit(0)";

static void expect_only_failed(const char *campaign, int faulty) {
    json_t *rows = results_of(campaign);
    for (int x = 0; x < 4; x++) {
        json_t *row = row_with(rows, format("{`X`: %d}", x));
        expect(string_equal(json_text_at(row, "status"), "ok") == (x != faulty), "X=%d is %s: %s",
               x, json_text_at(row, "status"), json_text_at(row, "message"));
        assert_int_equal(json_is_true(json_object_get(row, "finalist")), x != faulty);
    }
}

TEST(a_finalist_that_kills_its_worker_is_blamed_alone) {
    for (int faulty = 0; faulty < 4; faulty += 3) {
        const char *name = format("kills%d", faulty);
        succeed("tune", faulty_in_company(faulty, KILL_WORKER), "--name", name);
        expect_only_failed(name, faulty);
    }
}

TEST(a_finalist_that_spoils_the_shared_input_fails_no_other) {
    succeed("tune", faulty_in_company(2, "((float *)x)[0] += 1"), "--name", "spoils");
    expect_only_failed("spoils", 2);
}

// The second row makes the others crash, so the one that fails is not the one at fault.
TEST(measuring_again_blames_the_faulty_row_alone) {
    const char *kernel = made_kernel(
        3, false,
        "if (X == 1 && setting(\"STORM\") && setting(\"MET\")) setenv(\"SPOILT\", \"1\", 1);"
        "if (X != 1) setenv(\"MET\", \"1\", 1);"
        "if (X != 1 && setting(\"SPOILT\")) abort()");
    made_start(kernel, "victim");
    Target *target = made_target("CPU", 0, 1, "");
    made_row(target, "X=0", 1000, 0.05);
    made_row(target, "X=1", 2000, 0.005);
    made_row(target, "X=2", 3000, 0);
    Error error;
    expect_done(cpu_describe_toolchain(&target->device, &error));
    made_store();
    succeed("export", "victim", "-o", sandbox("victim.h"));
    succeed("check", sandbox("victim.h"), kernel, "--measure");
    set_variable("STORM", "1");
    Run run = tiletune("check", sandbox("victim.h"), kernel, "--measure", "--json");
    set_variable("STORM", NULL);
    json_t *rows = json_object_get(output_json(expect_status(run, 1)), "rows");
    assert_string_equal(json_text_at(row_with(rows, "{`X`: 0}"), "verdict"), "ok");
    assert_string_equal(json_text_at(row_with(rows, "{`X`: 1}"), "verdict"), "failed");
    assert_string_equal(json_text_at(row_with(rows, "{`X`: 2}"), "verdict"), "ok");
}

TEST(a_fleet_blames_the_faulty_finalist_alone) {
    use_new_home("fleet");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "a", "--device", "cpu", "--unconfined");
    succeed("submit", faulty_in_company(3, KILL_WORKER), "--name", "f", "--wait");
    expect_only_failed("f", 3);
    stop_server(server);
}

static json_int_t winning_x(Run run) {
    return json_integer_at(json_object_get(first_winner(run), "config"), "X");
}

TEST(a_trial_that_was_lost_with_its_workers_is_tried_again_on_resuming) {
    const char *in_search = made_kernel(
        4, false,
        format("if (X == 0 && setting(\"STORM\")) { %s; } usleep(10000 + 3000 * X)", KILL_WORKER));
    const char *kernels[] = {
        in_search, faulty_in_company(0, format("if (setting(\"STORM\")) { %s; }", KILL_WORKER))};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        const char *name = format("storm%zu", i);
        set_variable("STORM", "1");
        succeed("tune", kernels[i], "--name", name);
        expect_only_failed(name, 0);
        set_variable("STORM", NULL);
        assert_int_equal(winning_x(succeed("tune", kernels[i], "--name", name, "--json")), 0);
        expect_only_failed(name, -1);
    }
}

static void delay_the_defaults_compile(int seconds) {
    const char *compiler = write_file(
        "slow-cc",
        format("#!/bin/sh\ncase \"$*\" in *-DX=0*) sleep %d;; esac\nexec cc \"$@\"\n", seconds));
    expect_status(run_program("chmod", "+x", compiler), 0);
    set_variable("CC", compiler);
}

TEST(the_default_is_tried_however_slowly_it_compiles) {
    use_new_home("slow default");
    delay_the_defaults_compile(2);
    Run run = succeed("tune", made_kernel(4, false, "usleep(50000 * X)"), "--trials", "2", "--jobs",
                      "2", "--json");
    assert_int_equal(winning_x(run), 0);
    assert_true(json_is_true(json_object_get(first_winner(run), "finalist")));
}

TEST(no_winner_is_chosen_before_the_default_is_tried) {
    use_new_home("no default");
    delay_the_defaults_compile(600);
    Run run = tiletune("tune", made_kernel(4, false, "usleep(1000 + X)"), "--name", "slow",
                       "--time", "2s", "--jobs", "2");
    expect_text(expect_status(run, 1).err, "Not reached: n=1");
}

TEST(a_stored_campaign_that_lacks_its_default_tries_it_beyond_the_budget) {
    use_new_home("lacking");
    const char *kernel = made_kernel(4, false, "usleep(10000 + 3000 * X)");
    succeed("tune", kernel, "--name", "old");
    run_sql("DELETE FROM measurements WHERE config ->> 'X' = '0'");
    assert_int_equal(winning_x(succeed("tune", kernel, "--name", "old", "--trials", "3", "--json")),
                     0);
}

RUN_TESTS(T(a_finalist_that_kills_its_worker_is_blamed_alone),
          T(a_finalist_that_spoils_the_shared_input_fails_no_other),
          T(measuring_again_blames_the_faulty_row_alone),
          T(a_fleet_blames_the_faulty_finalist_alone),
          T(a_trial_that_was_lost_with_its_workers_is_tried_again_on_resuming),
          T(the_default_is_tried_however_slowly_it_compiles),
          T(no_winner_is_chosen_before_the_default_is_tried),
          T(a_stored_campaign_that_lacks_its_default_tries_it_beyond_the_budget))
