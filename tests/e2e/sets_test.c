// `tune FOLDER`: several kernels under one name and one budget.
#include <signal.h>

#include "tests/support/kernel_folders.h"

static const char few[] = "{`parameters`: {`LABEL`: [0, 1, 2]}, `calls`: 3}";

TEST(the_shortlists_come_first_and_the_same_name_searches_on) {
    folder_with_kernel("calls", "often", "{`parameters`: {`LABEL`: [0, 1, 2]}, `calls`: 300}");
    const char *folder = folder_with_kernel("calls", "seldom", few);
    write_file("calls/capture.json", "{}");
    json_t *summary = output_json(succeed("tune", folder, "--name=all", "--trials=1", "--json"));
    json_t *often = summary_of_kernel(summary, "often");
    assert_int_equal(json_array_size(results_of("all")), 6);
    assert_string_equal(json_text_at(often, "campaign"), "all/often");
    assert_true(json_number_at(often, "gain") == 1 && json_number_at(often, "calls") == 300);
    assert_true(json_number_at(often, "share") > 0.8 && json_number_at(often, "ms") >= 600);

    summary = output_json(succeed("tune", folder, "--name=all", "--at-once=2", "--json"));
    assert_int_equal(json_array_size(results_of("all")), 12);
    json_t *key = json_array_get(json_object_get(summary_of_kernel(summary, "seldom"), "keys"), 0);
    assert_int_equal(json_integer_at(json_object_get(key, "config"), "PAUSE"), 200);
    assert_int_equal(json_integer_at(json_object_get(key, "incumbent"), "PAUSE"), 2000);
    assert_true(json_number_at(key, "before_ms") > json_number_at(key, "ms"));

    folder_with_kernel("calls", "added", few);
    expect_text(succeed("tune", folder, "--name=all", "--trials=1").out, "added");
    expect_status(run_program("rm", "-r", sandbox("calls/seldom")), 0);
    expect_refusal(tiletune("tune", folder, "--name=all"), 2, "may be added, but not dropped");
}

TEST(the_costliest_kernel_is_searched_first_and_longest) {
    folder_with_kernel("costs", "a_seldom", "{`calls`: 1}");
    const char *folder = folder_with_kernel("costs", "b_often", "{`calls`: 100000}");
    Run run = start_tiletune("tune", folder, "--name=costs", "--time=1h");
    wait_for_text(run.err_path, "By its cost");
    kill(run.process, SIGINT);
    run = expect_status(finish(run), 130);
    expect_text(run.err, "By its cost, b_often gets 56");
    expect_text(run.err, "the name \"costs\" resumes");
}

TEST(a_kernel_that_fails_does_not_stop_the_others) {
    folder_with_kernel("mixed", "broken",
                       "{`parameters`: {`FAULT`: [2]}, `default`: {`FAULT`: 2}}");
    const char *folder = folder_with_kernel("mixed", "sound", few);
    Run run = expect_status(tiletune("tune", folder, "--name=mixed", "--at-once=2"), 2);
    expect_text(run.err, "1 of 2 campaigns failed");
    expect_text(run.out, "sound");
    assert_int_equal(json_array_size(results_of("mixed/sound")), 6);
}

TEST(faults_of_the_folder_and_the_options_are_named) {
    const char *folder = folder_with_kernel("bad", "one", few);
    expect_refusal(tiletune("tune", folder, "--shape=n=4"), 2, "--shape is for one kernel");
    expect_refusal(tiletune("tune", sandbox("bad/one"), "--at-once=2"), 2, "is for a folder");
    folder_with_kernel("bad", "two", "{`name`: `one`}");
    expect_refusal(tiletune("tune", folder), 2, "both have the name \"one\"");
    folder_with_kernel("bad", "two", "{`calls`: -1}");
    expect_refusal(tiletune("tune", folder), 2, "two/kernel.json");
}

RUN_TESTS(T(the_shortlists_come_first_and_the_same_name_searches_on),
          T(the_costliest_kernel_is_searched_first_and_longest),
          T(a_kernel_that_fails_does_not_stop_the_others),
          T(faults_of_the_folder_and_the_options_are_named))
