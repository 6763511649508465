// A seccomp filter for what Landlock and a separate user leave open.
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "workers/sandbox/parts.h"

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE 0 // the filter does not know this one's calls
#endif

// Newer than some headers, and the same on both architectures.
enum { FCHMODAT2 = 452, SETXATTRAT = 463, REMOVEXATTRAT = 466, FIRST_X32_CALL = 0x40000000 };

// clang-format off
static const int refused_calls[] = {
    // Its operations would pass by this filter.
    SYS_io_uring_setup,
    // The user's keyrings.
    SYS_add_key, SYS_keyctl, SYS_request_key,
    // Links, which could lead the worker astray as it clears up.
    SYS_linkat, SYS_symlinkat,
    // Landlock lets a file's owner open it to others, and its early versions let them empty it.
    SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_truncate,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SETXATTRAT,
    SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, REMOVEXATTRAT,
#ifdef SYS_link
    SYS_link, SYS_symlink, SYS_chmod, SYS_chown, SYS_lchown,
#endif
};

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define SKIP_IF(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, (value), (count), 0)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, (value), 0, (count))
#define REFUSE(cause) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (cause))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static const struct sock_filter opening[] = {
    // Other calling conventions number the calls differently.
    LOAD(arch), SKIP_IF(BPF_JEQ, ARCHITECTURE, 1), REFUSE(ENOSYS),
    LOAD(nr), SKIP_UNLESS(BPF_JGE, FIRST_X32_CALL, 1), REFUSE(ENOSYS),
    // The CUDA driver needs a unix socket of its own, and goes on if its daemons seem absent.
    SKIP_UNLESS(BPF_JEQ, SYS_connect, 1), REFUSE(ENOENT),
    SKIP_UNLESS(BPF_JEQ, SYS_socket, 4),
        LOAD(args[0]), SKIP_IF(BPF_JEQ, AF_UNIX, 1), REFUSE(EACCES), ALLOW,
    // Typing into the terminal that the worker was started from.
    SKIP_UNLESS(BPF_JEQ, SYS_ioctl, 4),
        LOAD(args[1]), SKIP_UNLESS(BPF_JEQ, TIOCSTI, 1), REFUSE(EPERM), ALLOW,
};
// clang-format on

bool seccomp_is_available(void) {
    return ARCHITECTURE && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
}

bool seccomp_enter(Error *error) {
    struct sock_filter filter[COUNT_OF(opening) + 2 * COUNT_OF(refused_calls) + 1];
    memcpy(filter, opening, sizeof opening);
    struct sock_filter *next = filter + COUNT_OF(opening);
    for (size_t i = 0; i < COUNT_OF(refused_calls); i++) {
        *next++ = (struct sock_filter)SKIP_UNLESS(BPF_JEQ, refused_calls[i], 1);
        *next++ = (struct sock_filter)REFUSE(EPERM);
    }
    *next = (struct sock_filter)ALLOW;
    struct sock_fprog program = {COUNT_OF(filter), filter};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not install the seccomp filter");
}
