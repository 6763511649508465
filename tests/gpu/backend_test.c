// The fault suite on the CUDA back end, and what only a GPU has.
#include <unistd.h>

#include "tests/support/fault_suite.h"
#include "tests/support/needs.h"
#include "workers/backends/cuda/gpu.h"

__attribute__((constructor)) static void choose_the_gpu(void) {
    suite_on_gpu = true;
}

TEST(limits_are_checked_before_launching) {
    succeed("tune",
            faults_kernel(NAMES("too_much_shared", "too_many_threads", "too_many_registers")),
            "--name", "limits");
    json_t *rows = results_of("limits");
    expect_outcome(rows, "too_much_shared", "launch_error",
                   "bytes of shared memory; the GPU allows");
    expect_outcome(rows, "too_many_threads", "launch_error", "1025 threads");
    expect_outcome(rows, "too_many_registers", "launch_error", "registers a thread");
    assert_true(json_integer_value(
                    detail(row_with(rows, "{`FAULT`: `too_many_registers`}"), "registers")) > 64);
    json_t *sound = row_with(rows, "{`FAULT`: `none`}");
    assert_true(json_integer_value(detail(sound, "sm_mhz")) > 0 &&
                json_is_array(detail(sound, "throttled")));
}

TEST(arguments_and_clusters_are_checked_before_launching) {
    const char *launch =
        "{`function`: `%s`, `when`: `CASE == %d`, `grid`: `rows`, `block`: 64, `cluster`: %d,"
        " `arguments`: [`y`, `total`, `x`, `origin`, `scratch`, {`i32`: `rows`}%s]}";
    const char *kernel = variant_of(
        fixture("faults", "{`check_shapes`: []}"),
        format("{`parameters`: {`CASE`: `range(5)`}, `default`: {`CASE`: 0}, `launches`: [%s, %s, "
               "%s, %s, %s]}",
               format(launch, "faults", 0, 2, ", {`i32`: 0}"),
               format(launch, "faults", 1, 1, ", {`i64`: 0}"), format(launch, "faults", 2, 1, ""),
               format(launch, "faults", 3, 3, ", {`i32`: 0}"), format(launch, "absent", 4, 1, "")));
    succeed("tune", kernel, "--name", "arguments");
    const char *table = succeed("results", "arguments").out;
    expect_text(table, "argument 7 takes 4 bytes, but the spec gives 8");
    expect_text(table, "it takes 7 arguments, but the spec gives 6");
    expect_text(table, "the cluster does not divide the grid");
    expect_text(table, "absent: there is no such kernel");
}

// The kernel spins for a known time by the GPU's own clock.
TEST(every_timing_mode_measures_the_kernel_alone) {
    const char *kernel =
        fixture("faults", "{`parameters`: {`DELAY_US`: [300]}, `default`: {`DELAY_US`: 300}}");
    for (const char *const *mode = NAMES("cold", "warm", "cold-graph", "warm-graph"); *mode;
         mode++) {
        Run run = succeed("tune", kernel, "--name", *mode, "--timing", *mode, "--json");
        assert_string_equal(json_text_at(output_json(run), "timing"), *mode);
        assert_float_equal(json_number_at(first_winner(run), "ms"), 0.31, 0.01);
        assert_float_equal(json_number_at(first_winner(run), "sustained_ms"), 0.31, 0.01);
    }
    json_t *chained = first_winner(succeed("tune", kernel, "--timing=rotating", "--json"));
    assert_float_equal(json_number_at(chained, "ms"), 0.305, 0.01);
    expect_refusal(tiletune("tune", kernel, "--name", "cold", "--timing", "warm"), 2,
                   "--timing was cold");
}

TEST(hidden_gpus_are_not_used) {
    set_variable("CUDA_VISIBLE_DEVICES", "");
    expect_refusal(tiletune("tune", fixture("faults", "{}")), 3, "no GPU is visible");
}

TEST(two_campaigns_never_time_at_once) {
    const char *kernel =
        fixture("faults",
                "{`parameters`: {`DELAY_US`: `range(3000, 3012)`}, `default`: {`DELAY_US`: 3000}}");
    Run first = start_tiletune("tune", kernel, "--name", "one");
    use_new_home("other home");
    expect_status(tiletune("tune", kernel, "--name", "two"), 0);
    expect_status(finish(first), 0);
    json_t *rows = results_of("two"), *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        expect(!detail(row, "retimed"), "%s", keep(json_to_line(row)));
        assert_float_equal(json_number_at(row, "ms"), 3.015, 0.02);
    }
}

// For a forked child: the test program itself must stay clear of the driver.
static void open_gpu_or_exit(void) {
    Error error;
    size_t memory;
    json_t *devices = json_array();
    alarm(120);
    if (!backend_for(backend_traits_named("cuda"))->find_devices(devices, &error))
        _exit(1);
    Device device = device_from_json(json_array_get(devices, 0));
    if (!gpu_open(&device, &memory, &error))
        _exit(1);
}

_Noreturn static void keep_the_gpu_busy(void) {
    open_gpu_or_exit();
    for (;;)
        gpu_is_shared();
}

static bool fills_like_the_host(ElementType type, const Distribution *from) {
    enum { COUNT = 5000 };
    static double drawn[2 * COUNT], expected[2 * COUNT]; // room for any type
    Error error;
    void *tensor = gpu_allocate(sizeof drawn, &error);
    bool same = tensor && gpu_fill(tensor, type, COUNT, from, 3, &error) &&
                gpu_copy(drawn, tensor, sizeof drawn, &error);
    for (Bits i = 0; same && i < COUNT; i++) {
        random_store(expected, type, i, from, 3);
        double value =
            element_load(expected, type, i); // the two libraries may differ in the last bits
        double imaginary = element_load_imaginary(expected, type, i);
        same = hypot(element_load(drawn, type, i) - value,
                     element_load_imaginary(drawn, type, i) - imaginary) <=
               1e-9 * fmax(1, hypot(value, imaginary));
    }
    return same;
}

TEST(every_distribution_fills_every_type_as_the_host_does) {
    pid_t child = fork();
    if (child == 0) {
        open_gpu_or_exit();
        for (ElementType type = TYPE_F64; type <= TYPE_C128; type++)
            for (DistributionKind kind = DISTRIBUTION_NORMAL; kind <= DISTRIBUTION_CONSTANT; kind++)
                if (!fills_like_the_host(type, &(Distribution){kind, 1, 20, 3}))
                    _exit(10 + (int)type);
        _exit(0);
    }
    int status;
    assert_true(process_wait(child, 120, &status));
    assert_int_equal(status, 0);
}

TEST(a_foreign_process_is_noticed) {
    if (fork() == 0)
        keep_the_gpu_busy();
    succeed("tune", fixture("faults", "{`check_shapes`: []}"), "--name", "shared", "--no-transfer");
    json_t *row = json_array_get(results_of("shared"), 0);
    assert_int_equal(json_integer_value(detail(row, "retimed")), 2);
    assert_string_equal(json_string_value(detail(row, "disturbed")),
                        "another process used the GPU");
}

TEST(a_trial_runs_again_under_the_sanitizer) {
    need_program("compute-sanitizer");
    succeed("tune", faults_kernel(NAMES("overrun")), "--name", "sanitized");
    expect_text(
        succeed("rerun", "sanitized", "--config", "FAULT=none", "--sanitizer", "memcheck").out,
        "0 errors");
    Run run =
        tiletune("rerun", "sanitized", "--config", "FAULT=overrun", "--sanitizer", "memcheck");
    expect_text(expect_status(run, 1).out, "Invalid __global__ write of size 4");

    succeed("tune", fixture("tables", "{`parameters`: {`FAULT`: [`none`, `setup_overrun`]}}"),
            "--name", "set up");
    run = tiletune("rerun", "set up", "--config", "FAULT=setup_overrun", "--sanitizer", "memcheck");
    expect_text(expect_status(run, 1).out, "Invalid __global__ write of size 4");
}

RUN_TESTS(FAULT_SUITE T(limits_are_checked_before_launching),
          T(arguments_and_clusters_are_checked_before_launching),
          T(every_timing_mode_measures_the_kernel_alone), T(hidden_gpus_are_not_used),
          T(two_campaigns_never_time_at_once),
          T(every_distribution_fills_every_type_as_the_host_does), T(a_foreign_process_is_noticed),
          T(a_trial_runs_again_under_the_sanitizer))
