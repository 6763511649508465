// The CUDA driver, NVRTC and NVML must all work within each confinement that the machine has.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fleet.h"
#include "tests/support/needs.h"
#include "workers/sandbox/landlock.h"

static const char source[] = "#include <cuda_fp16.h>\n"
                             "extern \"C\" __global__ void fill(float *y) {\n"
                             "    y[blockIdx.x] = __half2float(__float2half(TILE)) / TILE;\n"
                             "}\n";

// Returns what the worker logged.
static const char *tune_through_worker(const char *name, const char *option) {
    const char *kernel = variant_of(
        "tests/fixtures/grid",
        "{`architectures`: null, `parameters`: {`TILE`: [1, 2], `SPLIT`: [1], `TYPE`: [`float`]}}");
    write_file(format("%s/grid.cu", kernel), source);
    const char *key = sandbox(format("%s.key", name));
    succeed("grant", "worker", name, "-o", key);
    const char *endpoint = start_server(NO_OPTIONS).endpoint;
    Run worker =
        start_command(NAMES("env", format("TILETUNE_HOME=%s", sandbox(name)), tiletune_program(),
                            "worker", "--device=0", "--connect", endpoint, "--key", key, option),
                      NULL);
    Run run = tiletune("submit", kernel, "--name", name, "--deadline=90s", "--wait", "--json");
    kill(worker.process, SIGTERM);
    worker = finish(worker);
    expect(run.status == 0 && worker.status == 0, "%s\nThe worker said:\n%s", run.err, worker.err);
    json_t *rows = results_of(name);
    for (int tile = 1; tile <= 2; tile++)
        assert_string_equal(json_text_at(row_with(rows, format("{`TILE`: %d}", tile)), "status"),
                            "ok");
    return worker.err;
}

static bool has_clock(const char *campaign) {
    json_t *rows = results_of(campaign);
    return detail(row_with(rows, "{`TILE`: 1}"), "sm_mhz") ||
           detail(row_with(rows, "{`TILE`: 2}"), "sm_mhz");
}

// NVML is optional, so it must answer within the confinement only if it does outside.
static void expect_same_as_unconfined(const char *name, const char *option, const char *holds) {
    expect_text(tune_through_worker(name, option), holds);
    const char *control = format("%s-control", name);
    tune_through_worker(control, "--unconfined");
    assert_int_equal(has_clock(name), has_clock(control));
}

TEST(a_campaign_runs_under_landlock) {
    if (!landlock_is_available())
        skip_test("this kernel has no Landlock");
    expect_same_as_unconfined("landlock", NULL, "Landlock");
}

TEST(a_campaign_runs_as_a_separate_user) {
    need_root();
    expect_same_as_unconfined("user", "--run-as=nobody", "the separate user nobody");
}

TEST(a_campaign_runs_unconfined) {
    expect_no_text(tune_through_worker("unconfined", "--unconfined"), "Landlock");
}

RUN_TESTS(T(a_campaign_runs_unconfined), T(a_campaign_runs_under_landlock),
          T(a_campaign_runs_as_a_separate_user))
