// A signal ends a command that is waiting for something else. bench/stopping.py shows how soon.
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/fleet_campaigns.h"

TEST(tune_stops_while_it_waits_to_print) {
    const char *pipe = sandbox("full");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    AUTO_CLOSE int end = open(pipe, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    while (write_all(end, "x", 1))
        continue;
    const char *kernel = made_kernel(1, false, "");
    Run run = start_command(NAMES("sh", "-c", "exec \"$0\" tune \"$1\" --name=stuck >\"$2\"",
                                  tiletune_program(), kernel, pipe),
                            NULL);
    wait_for_rows("stuck", 1);
    kill(run.process, SIGTERM);
    expect_text(expect_status(finish(run), 143).err, "stopped");
    succeed("tune", kernel, "--name=stuck");
}

TEST(a_draining_worker_gives_back_a_trial_that_goes_on) {
    use_new_home("draining");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "a", "--device", "cpu", "--jobs=1");
    succeed("submit", made_kernel(2, false, "if (X) sleep(3600)"), "--name=c", "--timeout=3600");
    wait_for_trials("c", 1);
    kill(worker.process, SIGTERM);
    expect_status(finish(worker), 0);
    assert_int_equal(json_integer_at(campaign_status("c"), "failed"), 0);
    stop_server(server);
}

RUN_TESTS(T(tune_stops_while_it_waits_to_print),
          T(a_draining_worker_gives_back_a_trial_that_goes_on))
