// A seccomp filter for what Landlock and a separate user leave open.
#include "workers/sandbox/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

// These are newer than some versions of libseccomp. x86-64 and AArch64 number them alike.
enum { FCHMODAT2 = 452, SETXATTRAT = 463, REMOVEXATTRAT = 466 };

// clang-format off
static const int refused_calls[] = {
    // Its operations would bypass this filter.
    SCMP_SYS(io_uring_setup),
    // The user's keyrings.
    SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key),
    // The worker could follow a link as it removes the child's files.
    SCMP_SYS(link), SCMP_SYS(linkat), SCMP_SYS(symlink), SCMP_SYS(symlinkat),
    // Landlock lets a file's owner open it to others, and its early versions let them empty it.
    SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(fchmodat), FCHMODAT2,
    SCMP_SYS(chown), SCMP_SYS(lchown), SCMP_SYS(fchown), SCMP_SYS(fchownat), SCMP_SYS(truncate),
    SCMP_SYS(setxattr), SCMP_SYS(lsetxattr), SCMP_SYS(fsetxattr), SETXATTRAT,
    SCMP_SYS(removexattr), SCMP_SYS(lremovexattr), SCMP_SYS(fremovexattr), REMOVEXATTRAT,
};
// clang-format on

bool syscall_filter_is_available(void) {
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
}

// Returns 0, or a negative errno.
static int add_rules(scmp_filter_ctx filter) {
    // Other calling conventions, such as x32, number the calls differently.
    int status = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    for (size_t i = 0; !status && i < COUNT_OF(refused_calls); i++)
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_calls[i], 0);
    // The CUDA driver needs a unix socket of its own, and goes on if its daemons seem absent.
    if (!status)
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOENT), SCMP_SYS(connect), 0);
    if (!status)
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 1,
                                  SCMP_A0(SCMP_CMP_NE, AF_UNIX, 0));
    // TIOCSTI types into the worker's terminal. Linux ignores a request's upper 32 bits.
    if (!status)
        status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                                  SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI));
    return status;
}

bool syscall_filter_enter(Error *error) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = filter ? add_rules(filter) : -ENOMEM;
    if (!status)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return !status || fail(error, ERROR_ENVIRONMENT, "could not install the seccomp filter: %s",
                           strerror(-status));
}
