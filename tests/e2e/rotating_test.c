// `--timing rotating`: on the CPU with real kernels, and through the CUDA back end on a stand-in.
#include "tests/support/needs.h"
#include "tests/support/stand_in_gpu.h"

#define CHAINED "tests/fixtures/chained"
// A chain's length depends on the timeout only if that is short, and its copies on the memory.
#define ROTATING "--timing=rotating", "--timeout=1h", "--max-memory=2048"

static json_int_t count_of(const json_t *row, const char *key) {
    return json_integer_value(detail(row, key));
}

// The runs of the last chain, which is the one that a campaign's final round verifies.
static json_t *last_runs(size_t count) {
    json_t *lines = keep_json(json_split(read_file(sandbox("addresses")), "\n")),
           *runs = keep_json(json_array());
    for (size_t i = json_array_size(lines); i-- > 0 && json_array_size(runs) < count;)
        json_array_append_new(runs,
                              json_loads(json_string_value(json_array_get(lines, i)), 0, NULL));
    return runs;
}

static size_t distinct(const json_t *runs, const char *key) {
    json_t *seen = keep_json(json_object());
    for (size_t i = 0; i < json_array_size(runs); i++)
        json_object_set_new(seen, json_text_at(json_array_get(runs, i), key), json_true());
    return json_object_size(seen);
}

static json_t *tune_chained(const char *name, const char *shape) {
    set_variable("CHAINED_LOG", write_file("addresses", ""));
    succeed("tune", CHAINED, "--name", name, "--shape", shape, ROTATING);
    return json_array_get(results_of(name), 0);
}

TEST(large_inputs_rotate_and_each_run_has_fresh_inout_tensors) {
    json_t *row = tune_chained("steps", "adds=false");
    json_int_t copies = count_of(row, "input_copies");
    json_t *runs = last_runs((size_t)count_of(row, "chained_runs"));
    assert_true(copies > 1);
    assert_int_equal(distinct(runs, "packed"), copies);
    assert_int_equal(distinct(runs, "spaced"), copies);
    assert_int_equal(distinct(runs, "x"), 1);
    assert_int_equal(distinct(runs, "y0"), 1);
    assert_int_equal(distinct(runs, "cache"), 1);
}

TEST(a_cache_that_each_run_changes_again_is_not_shared) {
    json_t *row = tune_chained("sums", "adds=true");
    json_int_t count = count_of(row, "chained_runs");
    assert_true(count > 1);
    assert_int_equal(distinct(last_runs((size_t)count), "cache"), count);
}

TEST(a_kernel_that_is_right_only_on_its_first_addresses_fails) {
    set_variable("CHAINED_LOG", write_file("addresses", ""));
    const char *kernel = variant_of(
        CHAINED, "{`parameters`: {`FAULT`: [`remembers`]}, `default`: {`FAULT`: `remembers`}}");
    expect_status(tiletune("tune", kernel, "--name=remembers", ROTATING), 1);
    json_t *row = json_array_get(results_of("remembers"), 0);
    assert_string_equal(json_text_at(row, "status"), "wrong");
    expect_text(json_text_at(row, "message"), "in a chain of runs: \"cache\" differs");
}

TEST(host_code_is_prepared_and_released_for_each_copy) {
    set_variable("STEP_LOG", write_file("steps", ""));
    succeed("tune", "tests/fixtures/host", "--name=host", "--shape=n=32768", ROTATING);
    json_int_t copies = count_of(json_array_get(results_of("host"), 0), "input_copies");
    const char *steps = read_file(sandbox("steps"));
    assert_true(copies > 1);
    expect_text(steps, "((");
    assert_true(occurrences(steps, "(") >= (size_t)copies);
    assert_int_equal(occurrences(steps, "("), occurrences(steps, ")"));
}

TEST(a_python_kernel_rotates_too) {
    need_python("numpy");
    succeed("tune", "tests/fixtures/python", "--name=python", "--trials=1", "--shape=n=131072",
            ROTATING);
    assert_true(count_of(json_array_get(results_of("python"), 0), "input_copies") > 1);
}

static json_t *tune_stand_in(const char *name, const char *timing) {
    Run run = succeed("tune", STAND_IN_KERNEL, "--name", name, "--trials=1", timing, "--json");
    assert_string_equal(json_text_at(output_json(run), "timing"), strchr(timing, '=') + 1);
    return json_array_get(results_of(name), 0);
}

// There a run takes 100 µs, 10 more if its input is not cached, and the events add 4.
TEST(on_a_gpu_the_inputs_are_cold_and_the_events_hardly_count) {
    use_stand_in_gpu();
    assert_float_equal(json_number_at(tune_stand_in("cold", "--timing=cold"), "ms"), 0.114, 1e-6);
    json_t *row = tune_stand_in("rotating", "--timing=rotating");
    assert_int_equal(count_of(row, "input_copies"), 9);
    assert_int_equal(count_of(row, "chained_runs"), 18);
    assert_float_equal(json_number_at(row, "ms"), 0.110 + 0.004 / 18, 1e-6);
    assert_true(json_is_false(detail(row, "partly_cached")));
    assert_null(detail(row, "reused_from"));
    expect_refusal(tiletune("tune", STAND_IN_KERNEL, "--name=cold", "--timing=rotating"), 2,
                   "--timing was cold and is now rotating");
}

TEST(a_row_says_if_memory_was_too_short_for_the_copies) {
    use_stand_in_gpu();
    use_new_home("short");
    set_variable("STAND_IN_MIB", "8");
    json_t *row = tune_stand_in("short", "--timing=rotating");
    assert_int_equal(count_of(row, "input_copies"), 2);
    assert_true(json_is_true(detail(row, "partly_cached")));
}

static const char *timing_of_model(const char *name, const char *option) {
    const char *config =
        write_file("config.json",
                   "{\"model_type\": \"llama\", \"hidden_size\": 64, \"num_hidden_layers\": 2}");
    const char *kernels = sandbox("kernels");
    if (!is_folder(kernels)) {
        expect_status(run_program("mkdir", kernels), 0);
        expect_status(run_program("cp", "-r", STAND_IN_KERNEL, sandbox("kernels/gather")), 0);
        write_file("kernels/gather/model.json",
                   "{\"format\": 1, \"operations\": {\"rms_norm\": {\"n\": \"64 * tokens\"}}}");
    }
    succeed("tune", "--model", config, "--kernels", kernels, "--tokens=1", "--name", name,
            "--trials=1", option);
    return json_text_at(output_json(succeed("status", format("%s/gather", name), "--json")),
                        "timing");
}

TEST(a_new_model_rotates_and_a_stored_one_keeps_its_mode) {
    use_stand_in_gpu();
    assert_string_equal(timing_of_model("new", "--json"), "rotating");
    assert_string_equal(timing_of_model("old", "--timing=cold"), "cold");
    assert_string_equal(timing_of_model("old", "--json"), "cold");
}

RUN_TESTS(T(large_inputs_rotate_and_each_run_has_fresh_inout_tensors),
          T(a_cache_that_each_run_changes_again_is_not_shared),
          T(a_kernel_that_is_right_only_on_its_first_addresses_fails),
          T(host_code_is_prepared_and_released_for_each_copy), T(a_python_kernel_rotates_too),
          T(on_a_gpu_the_inputs_are_cold_and_the_events_hardly_count),
          T(a_row_says_if_memory_was_too_short_for_the_copies),
          T(a_new_model_rotates_and_a_stored_one_keeps_its_mode))
