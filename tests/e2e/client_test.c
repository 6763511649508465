// The fleet's commands, straight on a database that no coordinator is working on.
#include <signal.h>

#include "core/package/file_store.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/home_database.h"
#include "tests/support/made_results.h"
#include "tests/support/tensor_files.h"

static void expect_json(const json_t *json, const char *wanted) {
    expect(json_equal(json, parse(wanted)), "%s is not %s", keep(json_to_line(json)), wanted);
}

TEST(looking_makes_no_database) {
    use_new_home("empty");
    for (const char *const *list = NAMES("campaigns", "workers", "credentials"); *list; list++)
        assert_string_equal(succeed(*list, "--json").out, "[]\n");
    for (const char *const *verb = NAMES("status", "pause", "resume", "cancel", "delete"); *verb;
         verb++)
        expect_refusal(tiletune(*verb, "absent"), 2, "unknown campaign \"absent\"");
    assert_false(is_folder(sandbox("empty/cluster")));
}

TEST(every_option_reaches_the_stored_campaign_with_no_compiler_here) {
    set_variable("CC", sandbox("no-compiler"));
    Run run =
        succeed("submit", "attention", "--name=all", "--shape=length=512", "--strategy=random",
                "--seed=7", "--max-error=0.25", "--timing=warm-graph", "--trials=9", "--time=2m",
                "--patience=4", "--give-up-after=3", "--frontier", "--no-transfer", "--timeout=5",
                "--compile-timeout=6", "--reference-timeout=7", "--priority=-2", "--share=3",
                "--device=H100", "--device=sm_80", "--deadline=1h");
    assert_string_equal(run.out, "all\n");
    json_t *campaign = campaign_status("all"), *changed = keep_json(json_copy(campaign));
    json_object_update(changed, parse("{`state`: `queued`, `strategy`: `random`, `seed`: 7,"
                                      " `max_error`: 0.25, `timing`: `warm-graph`}"));
    assert_true(json_equal(changed, campaign));
    assert_int_equal(
        json_integer_at(json_array_get(json_object_get(campaign, "shapes"), 0), "length"), 512);
    expect_json(
        json_object_get(campaign, "orders"),
        "{`priority`: -2, `share`: 3, `trials`: 9, `patience`: 4, `give_up_after`: 3,"
        " `seconds`: 120.0, `frontier`: true, `transfer`: false, `devices`: [`H100`, `sm_80`],"
        " `baseline`: null, `drift_percent`: 5.0, `pace`: 0.0, `timeout`: 5.0,"
        " `compile_timeout`: 6.0, `reference_timeout`: 7.0}");
    expect_text(succeed("status", "all").out, "\nDeadline 2");
    expect_text(
        json_text_at(output_json(succeed("submit", "examples/saxpy", "--json")), "campaign"),
        "saxpy-2");
}

TEST(a_t1_files_strategy_reaches_the_fleet_unless_another_is_given) {
    const char *kernel = "tests/fixtures/t1/shift.json";
    assert_string_equal(json_text_at(output_json(succeed("submit", kernel, "--json")), "strategy"),
                        "exhaustive");
    assert_string_equal(
        json_text_at(output_json(succeed("submit", kernel, "--strategy=random", "--json")),
                     "strategy"),
        "random");
}

TEST(bad_input_is_refused_before_anything_is_sent) {
    static const char *const cases[][2] = {{"--priority=1001", "--priority"},
                                           {"--share=0", "--share"},
                                           {"--drift=3", "--drift needs --baseline"},
                                           {"--baseline=none", "unknown release \"none\""},
                                           {"--deadline=soon", "--deadline"},
                                           {"--pace=1", "--pace is for a recording"},
                                           {"--device=", "--device must be"},
                                           {"--shape=m=1", "unknown shape key"},
                                           {"--token-file=x", "--token-file needs --server"}};
    const char *kernel = variant_of("examples/saxpy", "{`description`: `never sent`}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Run run = tiletune("submit", kernel, "--name=bad", cases[i][0]);
        expect_refusal(run, 2, cases[i][1]);
        expect_no_text(run.err, "Sending");
    }
    expect_refusal(
        tiletune("submit", variant_of(kernel, "{`flops`: `1 // (n - 4099)`}"), "--name=bad"), 2,
        "(for n=4099)");
    expect_refusal(tiletune("submit", "attention", "--name=bad", "--device=sm_70"), 2, "not sm_70");
    expect_refusal(tiletune("status", "bad"), 2, "unknown campaign");
}

TEST(files_travel_once) {
    enum { COUNT = PIECE_BYTES / 2 + 5 };
    AUTO_FREE float *values = allocate(COUNT, sizeof *values);
    const char *tensor = write_npy(
        "x.npy", format("{'descr': '<f4', 'fortran_order': False, 'shape': (%d,)}", COUNT), values,
        COUNT * sizeof *values);
    succeed("submit", "examples/saxpy");
    const char *kernel =
        variant_of("examples/saxpy",
                   format("{`tensors`: {`x`: {`fill`: {`file`: `%s`, `repeat`: true}}}}", tensor));
    expect_text(succeed("submit", kernel).err, "Sending 2 of 4 files, 2.0 MiB");
    assert_string_equal(succeed("submit", kernel).err, "");
}

TEST(a_campaign_is_paused_resumed_cancelled_and_deleted_whatever_its_name) {
    for (const char *const *name = NAMES("../.", "a/b?c=%41&d#'\xc3\xa9"); *name; name++) {
        succeed("submit", "examples/saxpy", "--name", *name);
        expect_text(succeed("campaigns").out, format("\n%s  ", *name));
        succeed("pause", *name);
        assert_string_equal(json_text_at(campaign_status(*name), "state"), "paused");
        assert_string_equal(json_text_at(output_json(succeed("resume", *name, "--json")), "state"),
                            "queued");
        Run waiting = start_tiletune("status", *name, "--wait", "--json");
        wait_for_text(waiting.err_path, "queued: 0 trials done");
        succeed("cancel", *name);
        json_t *outcome = output_json(expect_status(finish(waiting), 1));
        assert_string_equal(json_text_at(outcome, "state"), "cancelled");
        expect_json(json_object_get(outcome, "best"), "[]");
        expect_text(succeed("campaigns").out, "cancelled (exit 1)");
        succeed("delete", *name);
        expect_refusal(tiletune("status", *name), 2, "unknown campaign");
    }
}

TEST(a_baseline_adds_its_shapes_to_the_specs) {
    made_start("examples/saxpy", "old");
    made_row(made_target("CPU", 0, 2, "n=4099"), "", 1, 0);
    made_row(made_target("CPU", 0, 2, "n=7"), "", 1, 0);
    made_store();
    succeed("release", "v1", "old");
    json_t *campaign =
        output_json(succeed("submit", "examples/saxpy", "--baseline=v1", "--drift=2.5%", "--json"));
    expect_json(json_object_get(campaign, "shapes"), "[{`n`: 1000000}, {`n`: 4099}, {`n`: 7}]");
    assert_true(json_number_at(json_object_get(campaign, "orders"), "drift_percent") == 2.5);
    campaign =
        output_json(succeed("submit", "examples/saxpy", "--baseline=v1", "--shape=n=9", "--json"));
    expect_json(json_object_get(campaign, "shapes"), "[{`n`: 9}]");
    expect_refusal(tiletune("submit", "attention", "--baseline=v1"), 2, "a release of saxpy");
    assert_string_equal(json_text_at(campaign_status("old"), "state"), "local");
    expect_refusal(tiletune("status", "old", "--wait"), 2, "not a fleet's");
}

TEST(an_interrupted_wait_leaves_the_campaign_running) {
    Run run = start_tiletune("submit", "examples/saxpy", "--name=left", "--wait");
    wait_for_text(run.err_path, "queued:");
    kill(run.process, SIGINT);
    expect_refusal(finish(run), 130, "campaign \"left\" goes on");
    assert_string_equal(json_text_at(campaign_status("left"), "state"), "queued");
}

TEST(a_wait_ends_when_the_deadline_is_long_past_and_no_coordinator_is_alive) {
    Run run = start_tiletune("submit", "examples/saxpy", "--name=late", "--deadline=1h", "--wait");
    wait_for_text(run.err_path, "queued:");
    run_sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'");
    wait_for_text(run.err_path, "In touch again");
    run_sql("UPDATE submissions SET deadline = deadline - interval '2 hours',"
            " updated_at = updated_at - interval '2 hours'");
    expect_refusal(finish(run), 1, "no coordinator is alive");
}

RUN_TESTS(T(looking_makes_no_database),
          T(every_option_reaches_the_stored_campaign_with_no_compiler_here),
          T(bad_input_is_refused_before_anything_is_sent), T(files_travel_once),
          T(a_t1_files_strategy_reaches_the_fleet_unless_another_is_given),
          T(a_campaign_is_paused_resumed_cancelled_and_deleted_whatever_its_name),
          T(a_baseline_adds_its_shapes_to_the_specs),
          T(an_interrupted_wait_leaves_the_campaign_running),
          T(a_wait_ends_when_the_deadline_is_long_past_and_no_coordinator_is_alive))
