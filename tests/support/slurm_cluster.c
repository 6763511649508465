#include "tests/support/slurm_cluster.h"

#include <sched.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/needs.h"

static const double PATIENCE_SECONDS = 180;

// A requeued job waits for its old credential to expire, hence the short cred_expire.
static const char settings[] =
    "ClusterName=test\nSlurmctldHost=localhost\nSlurmUser=root\nSlurmdUser=root\n"
    "AuthType=auth/munge\nAuthInfo=socket=%1$s/munge.socket,cred_expire=10\n"
    "StateSaveLocation=%1$s\nSlurmdSpoolDir=%1$s/spool\nMailProg=/bin/true\n"
    "SlurmctldPidFile=%1$s/slurmctld.pid\nSlurmdPidFile=%1$s/slurmd.pid\n"
    "SlurmctldLogFile=%1$s/slurmctld.log\nSlurmdLogFile=%1$s/slurmd.log\n"
    "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\n"
    "SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nSlurmdParameters=config_overrides\n"
    "SchedulerParameters=batch_sched_delay=0,sched_interval=1\nMessageTimeout=30\nKillWait=120\n"
    "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nReturnToService=2\n"
    "NodeName=localhost CPUs=2\n"
    "PartitionName=usual Nodes=localhost Default=YES PriorityTier=1\n"
    "PartitionName=urgent Nodes=localhost PriorityTier=2 PreemptMode=OFF\n";

static void enter_namespaces(void) {
    set_variable("PATH", format("%s:/usr/sbin:/sbin", getenv("PATH")));
    for (const char *const *name = NAMES("munged", "slurmctld", "slurmd", "sbatch", "ip"); *name;
         name++)
        need_program(*name);
    if (unshare(CLONE_NEWNET | CLONE_NEWUTS) != 0)
        skip_test("only root can make the namespaces for a Slurm cluster");
    assert_int_equal(sethostname("localhost", strlen("localhost")), 0);
    expect_status(run_program("ip", "link", "set", "lo", "up"), 0);
    // With 127.0.0.1 alone, getaddrinfo takes the machine to have no IPv4.
    expect_status(run_program("ip", "address", "add", "127.0.0.2/8", "dev", "lo"), 0);
}

static void start_munge(const char *folder) {
    unsigned char bytes[32];
    char key[2 * sizeof bytes + 1];
    randombytes_buf(bytes, sizeof bytes);
    const char *path = format("%s/munge.key", folder), *socket = format("%s/munge.socket", folder);
    chmod(write_file(path, sodium_bin2hex(key, sizeof key, bytes, sizeof bytes)), 0600);
    Run run = start_command(NAMES("munged", "--foreground", "--force", "--key-file", path,
                                  "--socket", socket, "--pid-file", format("%s/munge.pid", folder),
                                  "--seed-file", format("%s/munge.seed", folder)),
                            NULL);
    for (double until = clock_now() + PATIENCE_SECONDS; access(socket, F_OK) != 0;
         clock_sleep(0.02))
        expect(clock_now() < until && !process_has_exited(run.process), "munged did not start:\n%s",
               read_file(run.err_path));
}

void slurm_wait_for_output(const char *const *command, const char *wanted) {
    for (double until = clock_now() + PATIENCE_SECONDS;; clock_sleep(0.2)) {
        Run run = finish(start_command(command, NULL));
        if (run.status == 0 && string_equal(run.out, wanted))
            return;
        expect(clock_now() < until, "%s never printed:\n%sbut:\n%s%s\n%s", command[0], wanted,
               run.out, run.err,
               read_file(format("%s/slurmctld.log", keep(path_folder(getenv("SLURM_CONF"))))));
    }
}

void slurm_cluster_start(void) {
    static int clusters;
    enter_namespaces();
    process_adopt_orphans(); // slurmstepd detaches, and must end with the test
    const char *folder = sandbox(format("slurm-%d", ++clusters));
    set_variable("SLURM_CONF",
                 write_file(format("%s/slurm.conf", folder), format(settings, folder)));
    start_munge(folder);
    start_command(NAMES("slurmctld", "-D"), NULL);
    start_command(NAMES("slurmd", "-D"), NULL);
    slurm_wait_for_output(NAMES("sinfo", "--noheader", "--partition=usual", "--format=%T"),
                          "idle\n");
}

void slurm_wait_for_queue(const char *columns, const char *lines) {
    slurm_wait_for_output(NAMES("squeue", "--noheader", "--array", "--sort=i", "--format", columns),
                          lines);
}
