// The seccomp filter's rules. Calls get no valid file, so they do nothing even if let through.
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "workers/sandbox/seccomp.h"

// The call's errno in a filtered child, or 0 if it succeeds.
static int filtered_errno(long number, long first, long second) {
    pid_t child = fork();
    if (child == 0) {
        Error error;
        if (!syscall_filter_enter(&error))
            _exit(255);
        _exit(syscall(number, first, second, 0L, 0L, 0L, 0L) < 0 ? errno : 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(each_rule_refuses_its_calls_and_no_others) {
    enum { FCHMODAT2 = 452, REMOVEXATTRAT = 466 };
    static const long cases[][4] = {{SYS_fchmod, -1, 0, EPERM},
                                    {SYS_linkat, -1, 0, EPERM},
                                    {FCHMODAT2, -1, 0, EPERM},
                                    {REMOVEXATTRAT, -1, 0, EPERM},
                                    {SYS_connect, -1, 0, ENOENT},
                                    {SYS_socket, AF_INET, SOCK_STREAM, EACCES},
                                    {SYS_socket, AF_UNIX, SOCK_STREAM, 0},
                                    {SYS_ioctl, -1, TIOCSTI, EPERM},
                                    {SYS_ioctl, -1, TIOCSTI | 1L << 32, EPERM},
                                    {SYS_ioctl, -1, FIONREAD, EBADF},
                                    {SYS_fsync, -1, 0, EBADF}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int found = filtered_errno(cases[i][0], cases[i][1], cases[i][2]);
        expect(found == cases[i][3], "case %zu gave errno %d", i, found);
    }
}

RUN_TESTS(T(each_rule_refuses_its_calls_and_no_others))
