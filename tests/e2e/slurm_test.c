// `launch slurm`: its script, and its pools on a real Slurm with a real server.
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/fleet.h"
#include "tests/support/slurm_cluster.h"
#include "workers/sandbox/landlock.h"

#define DRY_RUN "launch", "slurm", "--dry-run", "--connect=ipc://socket"

static const char awkward[] = "a \"b\" 'c' $HOME `id` \\ #; é";
enum { GATED_CONFIGURATIONS = 6 };

TEST(bad_options_are_refused_before_anything_is_queued) {
    expect_refusal(tiletune("launch", "pbs"), 2, "unknown scheduler");
    expect_refusal(tiletune("launch", "slurm"), 2, "--connect is missing");
    expect_refusal(tiletune(DRY_RUN, "--connect=tcp://head:1"), 2, "needs --key");
    expect_refusal(tiletune(DRY_RUN, "--key", sandbox("absent")), 2, "could not find the key");
    expect_refusal(tiletune(DRY_RUN, "--connect=head"), 2, "--connect: ");
    expect_refusal(tiletune(DRY_RUN, "--count=0"), 2, "--count");
    expect_refusal(tiletune(DRY_RUN, "--time=90"), 2, "--time must be over 180 s");
    expect_refusal(tiletune(DRY_RUN, "--partition=a\nid"), 2, "--partition: a batch script cannot");
    expect_refusal(tiletune(DRY_RUN, "--name=a,b"), 2, "as a list");
    expect_refusal(tiletune(DRY_RUN, "--", "--jbos=2"), 2, "in the worker's options");
    expect_refusal(tiletune("launch", "slurm", "--stop", "--count=1"), 2,
                   "does not go with --count");
    set_variable("PATH", sandbox("empty"));
    expect_refusal(tiletune("launch", "slurm", "--connect=ipc://socket"), 3,
                   "could not run \"sbatch\"");
}

TEST(a_task_asks_for_a_gpu_only_if_it_needs_one) {
    const char *script = succeed(DRY_RUN, "--count=8", "--time=1h30s", "--cpus=4").out;
    for (const char *const *line =
             NAMES("--gres=gpu:1", "--array=1-8", "--time=61", "--cpus-per-task=4");
         *line; line++)
        expect_text(script, format("\n#SBATCH %s\n", *line));
    expect_text(succeed(DRY_RUN, "--gres=gpu:h100:2").out, "\n#SBATCH --gres=gpu:h100:2\n");
    expect_no_text(succeed(DRY_RUN, "--sbatch=--gpus=2").out, "--gres");
    expect_no_text(succeed(DRY_RUN, "--", "--compile-only").out, "--gres");
    expect_no_text(succeed(DRY_RUN, "--", "--device=cpu").out, "--gres");
}

TEST(users_text_stays_text_and_stop_ends_only_its_pool) {
    slurm_cluster_start();
    const char *program = write_file(awkward, "#!/bin/sh\nprintf '<%s>' \"$@\"\nexec sleep 600\n");
    chmod(program, 0755);
    const char *log = format("--log=%s", sandbox("text %a.log"));
    Run run = succeed("launch", "slurm", "--name", awkward, "--count=3",
                      format("--connect=ipc://%s", awkward), log, "--program", program, "--sbatch",
                      format("--comment=%s", awkward), "--json", "--", "--compile-only",
                      "--allow-read", "line\nbreak");
    long long job = json_integer_at(output_json(run), "job");
    wait_for_text(sandbox("text 2.log"),
                  format("<worker><--connect><ipc://"
                         "%s><--compile-only><--allow-read><line\nbreak><--name><%s-%lld_2>",
                         awkward, awkward, job));
    const char *line = format("tiletune-%s|%s\n", awkward, awkward);
    slurm_wait_for_queue("%j|%k", format("%s%s%s", line, line, line));

    succeed("launch", "slurm", "--connect=ipc://socket", "--sbatch=--hold", "--", "--compile-only");
    run = succeed("launch", "slurm", "--stop", "--name", awkward, "--json");
    assert_int_equal(json_integer_at(output_json(run), "stopped"), 3);
    slurm_wait_for_queue("%j", "tiletune-pool\n");
    expect_refusal(tiletune("launch", "slurm", "--connect=ipc://socket", "--partition=absent"), 3,
                   "sbatch: error");
}

// The kernel leaves a mark, and then stays on the device for as long as the gate is closed.
static const char *gated_kernel(void) {
    const char *kernel = variant_of(
        "tests/fixtures/paced",
        format("{`shapes`: [{`n`: 1}], `parameters`: {`BEST_FOR`: `list(range(1, %d))`}}",
               GATED_CONFIGURATIONS + 1));
    write_file(format("%s/paced.c", kernel),
               format("#include <sys/prctl.h>\n#include <unistd.h>\n"
                      "void copy(float *y, const float *x, int n) { *y = *x; }\n"
                      "void paced(float *y, const float *x, int n) {\n"
                      "    while (BEST_FOR > 2 && access(\"%s\", F_OK) == 0) {\n"
                      "        prctl(PR_SET_NAME, \"at the gate\");\n"
                      "        usleep(10000);\n"
                      "    }\n"
                      "    *y = *x;\n"
                      "}\n",
                      sandbox("gate")));
    return kernel;
}

static bool a_kernel_is_at_the_gate(void) {
    for (const pid_t *runner = processes_with("runner"); *runner; runner++)
        if (strstr(read_file(format("/proc/%d/comm", *runner)), "at the gate"))
            return true;
    return false;
}

static void hold_campaign_at_the_gate(const char *name) {
    write_file("gate", "");
    succeed("submit", gated_kernel(), "--name", name, "--strategy=exhaustive", "--timeout=5m",
            "--deadline=5m", "--no-transfer");
    for (double until = clock_now() + 180; !a_kernel_is_at_the_gate(); clock_sleep(0.1))
        expect(clock_now() < until, "no kernel ran:\n%s",
               read_file(sandbox(format("%s-1.log", name))));
}

static long long launch_pool(const char *name, const char *count) {
    const char *key = sandbox(format("%s.key", name));
    succeed("grant", "pool", name, "-o", key);
    Run run = succeed("launch", "slurm", "--name", name, count, "--connect",
                      start_server(NO_OPTIONS).endpoint, "--key", key, "--time=1h",
                      format("--log=%s-%%a.log", sandbox(name)), "--json", "--", "--device=cpu",
                      landlock_is_available() ? NULL : "--unconfined");
    return json_integer_at(output_json(run), "job");
}

// The trial that was on the device must be among the results, and not as a crash.
static void expect_campaign_finishes(const char *name) {
    succeed("status", name, "--wait");
    json_t *rows = results_of(name);
    assert_int_equal(json_array_size(rows), GATED_CONFIGURATIONS);
    for (int value = 1; value <= GATED_CONFIGURATIONS; value++) {
        json_t *row = row_with(rows, format("{`BEST_FOR`: %d}", value));
        expect(string_equal(json_text_at(row, "status"), "ok"), "%s", json_text_at(row, "message"));
    }
    succeed("launch", "slurm", "--stop", "--name", name);
    slurm_wait_for_queue("%i", "");
}

TEST(a_pool_survives_pre_emption_in_mid_campaign) {
    slurm_cluster_start();
    launch_pool("preempted", "--count=1");
    hold_campaign_at_the_gate("preempted");
    const char *mark = sandbox("urgent.log");
    expect_status(run_program("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output", mark,
                              "--wrap=echo ran"),
                  0);
    wait_for_text(sandbox("preempted-1.log"), "\"draining\"");
    assert_true(a_kernel_is_at_the_gate());
    unlink(sandbox("gate"));
    wait_for_text(mark, "ran");
    expect_campaign_finishes("preempted");
}

TEST(a_compiler_outlives_the_signal_that_slurm_sends_to_a_whole_job) {
    const char *compiler = write_file(
        "cc", "#!/bin/sh\n[ \"$1\" = --version ] || kill -TERM $PPID $$\nexec cc \"$@\"\n");
    chmod(compiler, 0755);
    set_variable("CC", compiler);
    succeed("compile", "examples/saxpy");
}

static const char *describe_task(long long job, int task) {
    return expect_status(run_program("scontrol", "show", "job", format("%lld_%d", job, task)), 0)
        .out;
}

// Slurm's own warning would take minutes to come, so the test sends the same signal.
TEST(a_task_that_is_warned_of_its_time_limit_drains_and_requeues_itself_alone) {
    slurm_cluster_start();
    long long job = launch_pool("warned", "--count=2");
    hold_campaign_at_the_gate("warned");
    wait_for_text(sandbox("warned-2.log"), "\"confinement\"");
    expect_status(run_program("scancel", "--batch", "--signal=USR1", format("%lld_2", job)), 0);
    wait_for_text(sandbox("warned-2.log"), "\"draining\"");
    unlink(sandbox("gate"));
    slurm_wait_for_output(NAMES("grep", "--count", "\"confinement\"", sandbox("warned-2.log")),
                          "2\n");
    slurm_wait_for_queue("%K %T", "1 RUNNING\n2 RUNNING\n");
    expect_text(describe_task(job, 1), "Restarts=0");
    expect_text(describe_task(job, 2), "Restarts=1");
    expect_campaign_finishes("warned");
}

RUN_TESTS(T(bad_options_are_refused_before_anything_is_queued),
          T(a_task_asks_for_a_gpu_only_if_it_needs_one),
          T(users_text_stays_text_and_stop_ends_only_its_pool),
          T(a_pool_survives_pre_emption_in_mid_campaign),
          T(a_compiler_outlives_the_signal_that_slurm_sends_to_a_whole_job),
          T(a_task_that_is_warned_of_its_time_limit_drains_and_requeues_itself_alone))
