// `rerun --sanitizer` on a stand-in GPU, with a script in the sanitizer's place. Like the real one,
// the script runs the runner as a grandchild.
#include <signal.h>
#include <sys/stat.h>

#include "core/base/clock.h"
#include "tests/support/harness.h"
#include "tests/support/stand_in_gpu.h"

static Run start_rerun(const char *name, const char *first_commands) {
    use_stand_in_gpu();
    const char *empty =
        "{`tensors`: {`nothing`: {`type`: `f32`, `shape`: [0], `role`: `scratch`}}}";
    succeed("tune", variant_of(STAND_IN_KERNEL, empty), "--name", name, "--trials=1");
    const char *script = format("#!/bin/sh\n"
                                "while [ \"$2\" != internal ]; do shift; done\n"
                                "%s\n"
                                "setsid --fork --wait \"$@\"\n",
                                first_commands);
    chmod(write_file("tools/compute-sanitizer", script), 0755);
    set_variable("PATH", format("%s:%s", sandbox("tools"), getenv("PATH")));
    const char *id = format("%lld", json_integer_at(json_array_get(results_of(name), 0), "id"));
    return start_tiletune("rerun", name, id, "--sanitizer=racecheck");
}

TEST(an_empty_tensor_passes_and_the_report_keeps_its_first_words) {
    expect_text(expect_status(finish(start_rerun("clean", "echo first words")), 0).out,
                "first words");
}

// The runner waits for ever for the GPU's lock, which it has inherited. The lock's name begins with
// this program's, in hex.
TEST(the_runner_does_not_outlive_a_killed_command) {
    const char *hold = format(
        "exec 9<\"$(ls /tmp/tiletune-GPU-73616e69-*.lock)\"; flock 9; touch %s", sandbox("held"));
    Run run = start_rerun("stuck", hold);
    for (double until = clock_now() + 60; !is_file(sandbox("held")) && clock_now() < until;)
        clock_sleep(0.05);
    clock_sleep(1);
    assert_int_not_equal(*processes_with("runner"), 0);
    kill(run.process, SIGKILL);
    finish(run);
    for (double until = clock_now() + 10; *processes_with("runner") && clock_now() < until;)
        clock_sleep(0.05);
    assert_int_equal(*processes_with("runner"), 0);
}

RUN_TESTS(T(an_empty_tensor_passes_and_the_report_keeps_its_first_words),
          T(the_runner_does_not_outlive_a_killed_command))
