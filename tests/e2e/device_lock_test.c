// What a runner does while another process has the GPU, on a stand-in.
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/file.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "tests/support/harness.h"
#include "tests/support/specs.h"
#include "tests/support/stand_in_gpu.h"

static bool a_runner_has_loaded(const char *library) {
    for (const pid_t *runner = processes_with("runner"); *runner; runner++)
        if (run_program("grep", "-q", library, format("/proc/%d/maps", *runner)).status == 0)
            return true;
    return false;
}

static int take_the_gpu(void) {
    use_stand_in_gpu();
    succeed("tune", STAND_IN_KERNEL, "--name=first", "--trials=1");
    glob_t found; // the lock's name begins with this program's, in hex
    assert_int_equal(glob("/tmp/tiletune-GPU-64657669-*.lock", 0, NULL, &found), 0);
    int lock = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
    globfree(&found);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    return lock;
}

TEST(a_runner_loads_its_libraries_before_it_has_the_lock) {
    AUTO_CLOSE int lock = take_the_gpu();
    Run run =
        start_tiletune("tune", STAND_IN_KERNEL, "--name=second", "--trials=1", "--timing=warm");
    for (double until = clock_now() + 30; !a_runner_has_loaded("libnvrtc") && clock_now() < until;)
        clock_sleep(0.05);
    bool has_loaded = a_runner_has_loaded("libcuda") && a_runner_has_loaded("libnvrtc");
    flock(lock, LOCK_UN);
    expect_status(finish(run), 0);
    assert_true(has_loaded);
}

static void add_kernel(const char *name, int elements) {
    json_t *spec = spec_json_in(STAND_IN_KERNEL);
    merge_patch(spec, parse(format("{`name`: `%s`, `shapes`: [{`n`: %d}]}", name, elements)));
    write_file(format("calls/%s/kernel.json", name), keep(json_to_line(spec)));
    write_file(format("calls/%s/gather.cu", name), read_file(STAND_IN_KERNEL "/gather.cu"));
}

TEST(two_first_passes_run_at_once_unless_both_have_large_tensors) {
    AUTO_CLOSE int lock = take_the_gpu(); // so that none can end
    add_kernel("a_large", 1 << 26);
    add_kernel("b_large", 1 << 26);
    add_kernel("c_small", 4096);
    add_kernel("d_small", 4096);
    Run run = start_tiletune("tune", sandbox("calls"), "--jobs=16");
    wait_for_text(run.err_path, "Tuning c_small");
    kill(run.process, SIGINT);
    run = expect_status(finish(run), 130);
    expect_text(run.err, "Tuning a_large");
    expect_no_text(run.err, "Tuning b_large");
    expect_no_text(run.err, "Tuning d_small");
}

RUN_TESTS(T(a_runner_loads_its_libraries_before_it_has_the_lock),
          T(two_first_passes_run_at_once_unless_both_have_large_tensors))
