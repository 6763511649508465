// What `results --format cache` writes is read back by tiletune, and by Kernel Tuner.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tests/support/result_files.h"

static const char *cache_of(const char *name) {
    return write_file("written.json", succeed("results", name, "--format=cache").out);
}

static void expect_read_back(const char *name) {
    succeed("import", cache_of(name), "--name=back", "--replace");
    json_t *back = results_of("back"), *rows = results_of(name), *row;
    assert_int_equal(json_array_size(back), json_array_size(rows));
    size_t index;
    json_array_foreach (rows, index, row)
        for (const char *const *key = NAMES("config", "shape", "ms", "error"); *key; key++)
            expect(json_equal(json_object_get(row, *key),
                              json_object_get(row_with(back, keep(json_to_line(
                                                                 json_object_get(row, "config")))),
                                              *key)),
                   "row %zu differs in %s", index, *key);
    succeed("replay", sandbox("written.json"), "--trials=2", "--seeds=1");
}

TEST(parameters_may_have_the_names_of_an_entrys_members) {
    made_start(variant_of("examples/saxpy",
                          "{`parameters`: {`time`: [7], `error`: [3], `status`: [`crash`],"
                          " `compile_time`: [0]}, `default`: {`time`: 7, `error`: 3,"
                          " `status`: `crash`, `compile_time`: 0}}"),
               "names");
    Target *target = made_target("CPU", 0, 1, "");
    made_row(target, "UNROLL=1", 2, 0.01);
    made_row(target, "UNROLL=2", 1, 0.5);
    trial_fail(&made_row(target, "UNROLL=4", 1, NAN)->trial, STATUS_TIMEOUT, "too slow");
    made_store();
    expect_read_back("names");
    assert_string_equal(json_text_at(row_with(results_of("back"), "{`UNROLL`: 4}"), "status"),
                        "timeout");
}

TEST(a_shape_may_have_no_keys_and_values_may_hold_commas) {
    const char *results = "{`configuration`: {`a`: `x,y`, `b`: `z`}, `invalidity`: `correct`,"
                          " `times`: {`runtimes`: [1]}},"
                          "{`configuration`: {`a`: `x`, `b`: `y,z`}, `invalidity`: `correct`,"
                          " `times`: {`runtimes`: [2]}}]}";
    succeed("import", write_file("odd.json", t4_text("{`shape`: {}}", results)), "--kernel=k",
            "--device=d");
    expect_read_back("odd");
}

TEST(no_cache_is_written_without_a_result) {
    made_start("examples/saxpy", "failed");
    trial_fail(&made_row(made_target("CPU", 0, 1, ""), "", 1, 0)->trial, STATUS_CRASH, "fault");
    made_store();
    expect_refusal(tiletune("results", "failed", "--format=cache", "--frontier"), 2,
                   "needs a result");
}

TEST(kernel_tuner_finds_the_same_winner_under_a_time_limit) {
    need_modules("kernel_tuner");
    made_start(variant_of("tests/fixtures/grid",
                          "{`parameters`: {`TILE`: [1, 2, 16, 64], `SPLIT`: [1], `TYPE`: [`float`],"
                          " `on`: [true], `step`: [1e-5]}, `architectures`: null,"
                          " `default`: {`on`: true, `step`: 1e-5}}"),
               "limited");
    Target *target = made_target("NVIDIA H100", 90, 132, "");
    made_row(target, "TILE=1", 3, 0);
    made_row(target, "TILE=2", 2, 0);
    made_row(target, "TILE=16", 1, 0.5);
    trial_fail(&made_row(target, "TILE=64", 1, 0)->trial, STATUS_COMPILE_ERROR, "no");
    made_store();
    const char *path = cache_of("limited");
    expect_text(read_file(path), "\"error_inputs\": \"spec\"");
    Run run = run_program("python3", "-B", "tests/fixtures/kernel_tuner_simulate.py", path);
    assert_int_equal(json_integer_at(output_json(expect_status(run, 0)), "TILE"), 2);
}

RUN_TESTS(T(parameters_may_have_the_names_of_an_entrys_members),
          T(a_shape_may_have_no_keys_and_values_may_hold_commas),
          T(no_cache_is_written_without_a_result),
          T(kernel_tuner_finds_the_same_winner_under_a_time_limit))
