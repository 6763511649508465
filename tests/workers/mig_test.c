// MIG slices, with tests/fixtures/sliced_gpu.c in place of the driver.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"
#include "workers/backends/cuda/driver.h"

#define FIRST "MIG-11111111-1111-1111-1111-111111111111"
#define SECOND "MIG-22222222-2222-2222-2222-222222222222"
#define FORBIDDEN "MIG-33333333-3333-3333-3333-333333333333"

static void use_sliced_gpu(void) {
    need_nvrtc();
#define UNSUPPORTED(name, symbol, parameters)                                                      \
    "__attribute__((weak)) int " #symbol "(void) { return 801; }\n"
    const char *rest = write_file("driver/rest.c", DRIVER_FUNCTIONS(UNSUPPORTED));
    for (const char *const *name = NAMES("libcuda.so.1", "libnvidia-ml.so.1"); *name; name++)
        expect_status(run_program("cc", "-shared", "-fPIC", "tests/fixtures/sliced_gpu.c", rest,
                                  "-o", sandbox(format("driver/%s", *name))),
                      0);
    const char *others = getenv("LD_LIBRARY_PATH");
    set_variable("LD_LIBRARY_PATH", format("%s:%s", sandbox("driver"), others ? others : "/lib"));
}

static const char *probed(void) {
    json_t *devices =
        json_object_get(output_json(succeed("internal", "probe", "cuda", "devices")), "answer");
    const char *list = "";
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        list = format("%s%lld %s %lld; ", list, json_integer_at(device, "ordinal"),
                      json_text_at(device, "uuid"), json_integer_at(device, "sm_count"));
    }
    return list;
}

TEST(every_slice_that_may_be_used_is_a_device_of_its_own) {
    use_sliced_gpu();
    assert_string_equal(probed(), "0 " FIRST " 16; 1 " SECOND " 32; ");
    set_variable("WHOLE_GPU", "1");
    assert_string_equal(probed(), "0 GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa 16; ");
}

TEST(only_the_visible_slices_are_used) {
    use_sliced_gpu();
    set_variable("CUDA_VISIBLE_DEVICES", SECOND);
    assert_string_equal(probed(), "0 " SECOND " 32; ");
    set_variable("CUDA_VISIBLE_DEVICES", SECOND "," FORBIDDEN "," FIRST);
    assert_string_equal(probed(), "0 " SECOND " 32; 1 " FIRST " 16; ");
}

TEST(a_worker_runs_on_the_slice_that_it_is_given) {
    use_sliced_gpu();
    Server server = start_server(NO_OPTIONS);
    Run refused = expect_status(finish(start_worker(server, "no", "--device", FORBIDDEN)), 2);
    expect_text(refused.err, SECOND);
    succeed("submit", "tests/fixtures/grid", "--device", "MIG 2g.20gb");
    Run worker = start_worker(server, "w", "--device", SECOND, "--allow-read", sandbox("driver"));
    wait_for_text(worker.err_path, "CUDA error 9001");
    stop_server(server);
}

RUN_TESTS(T(every_slice_that_may_be_used_is_a_device_of_its_own),
          T(only_the_visible_slices_are_used), T(a_worker_runs_on_the_slice_that_it_is_given))
