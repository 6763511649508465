#include "core/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/stop_guard.h"

static bool is_program(const char *path) {
    return is_file(path) && access(path, X_OK) == 0;
}

char *program_find(const char *name, Error *error) {
    bool is_path = strchr(name, '/');
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *folders = string_copy(!is_path && getenv("PATH") ? getenv("PATH") : "");
    for (char *rest = folders; rest;) {
        AUTO_FREE char *folder = path_join(here ? here : "/", strsep(&rest, ":"));
        char *path = path_join(folder, name);
        if (is_program(path))
            return path;
        free(path);
    }
    error_set(error, ERROR_ENVIRONMENT, "there is no program \"%s\"", name);
    return NULL;
}

// Between fork and exec only async-signal-safe calls are allowed: the parent has ZeroMQ's threads.

static bool arrange_descriptors(const Command *command) {
    int nothing = open("/dev/null", O_RDONLY);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
        return false;
    if (command->output &&
        (dup2(command->output, STDOUT_FILENO) < 0 || dup2(command->output, STDERR_FILENO) < 0))
        return false;
    if (close_range(FIRST_PASSED_DESCRIPTOR, ~0U, CLOSE_RANGE_CLOEXEC) != 0) // before Linux 5.11
        for (int descriptor = FIRST_PASSED_DESCRIPTOR; descriptor < 4096; descriptor++)
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);

    // Copy them to high numbers first, since one may have the number that another needs.
    int moved[MOST_PASSED_DESCRIPTORS] = {0};
    for (int i = 0; i < MOST_PASSED_DESCRIPTORS && command->passed[i]; i++)
        moved[i] = fcntl(command->passed[i], F_DUPFD_CLOEXEC, 10);
    for (int i = 0; i < MOST_PASSED_DESCRIPTORS && command->passed[i]; i++)
        if (dup2(moved[i], FIRST_PASSED_DESCRIPTOR + i) < 0)
            return false;
    return true;
}

static bool become(const Account *account) {
    return setgroups(0, NULL) == 0 && setgid(account->gid) == 0 && setuid(account->uid) == 0;
}

// Returns only on failure, with errno set.
static void exec_command(const Command *command, pid_t parent) {
    if (command->detached) {
        pid_t grandchild = setsid() < 0 ? -1 : fork();
        if (grandchild < 0)
            return;
        if (grandchild > 0)
            _exit(0);
    } else if (!command->joins_group) {
        setpgid(0, 0);
    }
    if (!arrange_descriptors(command) || (command->folder && chdir(command->folder) != 0) ||
        (command->account && !become(command->account)))
        return;
    if (!command->detached) { // after the change of user, which would clear it
        // A script's background job ignores SIGINT, and so would a child that is still starting.
        if (command->orphan_signal)
            signal(command->orphan_signal, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, command->orphan_signal ? command->orphan_signal : SIGKILL);
        if (getppid() != parent)
            return;
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGTTOU, SIG_IGN); // its group is in the terminal's background, and may still print
    execvpe(command->arguments[0], (char *const *)command->arguments,
            command->environment ? (char *const *)command->environment : environ);
}

pid_t process_start(const Command *command, Error *error) {
    int report[2] = {-1, -1}; // carries errno if the exec fails, and closes if it succeeds
    pid_t parent = getpid();
    pid_t child = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        int writer = fcntl(report[1], F_DUPFD_CLOEXEC, 10);
        exec_command(command, parent);
        int cause = errno;
        write_all(writer, &cause, sizeof cause);
        _exit(127);
    }
    int cause = errno;
    close_descriptor_at(&report[1]);
    bool started = child > 0 && read(report[0], &cause, sizeof cause) == 0;
    close_descriptor_at(&report[0]);
    if (child > 0 && (command->detached || !started))
        waitpid(child, NULL, 0);
    if (started)
        return child;
    error_set(error, ERROR_ENVIRONMENT, "could not run \"%s\": %s", command->arguments[0],
              strerror(cause));
    return -1;
}

// The group is signalled before the leader is reaped, while its id cannot have been reused.
static void kill_and_reap(pid_t child, int *status) {
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    while (waitpid(child, status, 0) < 0 && errno == EINTR)
        continue;
}

bool process_has_exited(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

bool process_ended(pid_t child, int *status) {
    if (!process_has_exited(child))
        return false;
    kill_and_reap(child, status);
    return true;
}

bool process_wait(pid_t child, double seconds, int *status) {
    double deadline = clock_now() + seconds;
    while (!process_ended(child, status)) {
        if (clock_now() > deadline) {
            kill_and_reap(child, status);
            return false;
        }
        clock_sleep(0.001);
    }
    return true;
}

void process_kill(pid_t child) {
    kill_and_reap(child, NULL);
}

bool process_run(Command command, double seconds, Text *output, Error *error) {
    AUTO_CLOSE int capture = memfd_create("output", MFD_CLOEXEC);
    if (capture < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not make a buffer for a child's output");
    command.output = capture;
    pid_t child = process_start(&command, error);
    if (child < 0)
        return false;
    int status = 0;
    bool in_time = process_wait(child, seconds, &status);
    char block[4096];
    ssize_t length;
    lseek(capture, 0, SEEK_SET);
    while (output->length < LARGEST_FILE && (length = read(capture, block, sizeof block)) > 0)
        text_append(output, block, (size_t)length);
    if (in_time && status == 0)
        return true;
    AUTO_FREE char *end =
        in_time ? process_describe_end(status) : string_printf("ran for over %g s", seconds);
    return fail(error, ERROR_ENVIRONMENT, "\"%s\" %s\n%s", command.arguments[0], end,
                text_string(output));
}

char *process_describe_end(int status) {
    if (!WIFSIGNALED(status))
        return string_printf("exited with status %d", WEXITSTATUS(status));
    const char *name = sigabbrev_np(WTERMSIG(status));
    return string_printf("was killed by SIG%s (%s)", name ? name : "?",
                         strsignal(WTERMSIG(status)));
}

// Of all its threads. Ends with 0. The caller frees it.
static pid_t *children_of(pid_t parent) {
    AUTO_FREE char *folder = string_printf("/proc/%d/task", parent);
    json_auto_t *threads = folder_list(folder);
    AUTO_TEXT Text list = {0};
    for (size_t i = 0; i < json_array_size(threads); i++) {
        AUTO_FREE char *path =
            string_printf("%s/%s/children", folder, json_string_value(json_array_get(threads, i)));
        Error ignored;
        file_read(path, "", &list, &ignored);
    }
    pid_t *children = allocate(list.length + 1, sizeof *children), *child = children;
    for (char *next = list.bytes; next && (*child = (pid_t)strtol(next, &next, 10)) > 0;)
        child++;
    return children;
}

// Any living thread has the figure. The first has none if it ended before the others.
static size_t resident_bytes(pid_t process) {
    AUTO_FREE char *folder = string_printf("/proc/%d/task", process);
    json_auto_t *threads = folder_list(folder);
    size_t pages = 0;
    for (size_t i = 0; !pages && i < json_array_size(threads); i++) {
        AUTO_FREE char *path =
            string_printf("%s/%s/statm", folder, json_string_value(json_array_get(threads, i)));
        AUTO_TEXT Text sizes = {0};
        Error ignored;
        const char *resident =
            file_read(path, "", &sizes, &ignored) ? strchr(text_string(&sizes), ' ') : NULL;
        pages = resident ? strtoull(resident, NULL, 10) : 0;
    }
    return pages * (size_t)getpagesize();
}

size_t process_memory(pid_t process) {
    size_t bytes = resident_bytes(process);
    AUTO_FREE pid_t *children = children_of(process);
    for (const pid_t *child = children; *child; child++)
        bytes += process_memory(*child);
    return bytes;
}

// A frozen process neither starts children nor reaps them, so their ids stay theirs.
void process_kill_descendants(pid_t process) {
    kill(process, SIGSTOP);
    AUTO_FREE pid_t *children = children_of(process);
    for (const pid_t *child = children; *child; child++) {
        process_kill_descendants(*child);
        kill(*child, SIGKILL);
    }
}

// Children that existed before process_adopt_orphans: a shell's `> >(tee log)`, or for process 1
// any daemon.
static pid_t *earlier_children;

void process_adopt_orphans(void) {
    if (!earlier_children)
        earlier_children = children_of(getpid());
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static pid_t spared_child;

void process_spare(pid_t child) {
    spared_child = child;
}

static bool is_stray(pid_t child, const pid_t *known, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (known[i] == child)
            return false;
    for (const pid_t *earlier = earlier_children; earlier && *earlier; earlier++)
        if (*earlier == child)
            return false;
    return child != spared_child;
}

size_t process_stray_memory(const pid_t *known, size_t count) {
    size_t bytes = 0;
    AUTO_FREE pid_t *children = children_of(getpid());
    for (const pid_t *child = children; *child; child++)
        bytes += is_stray(*child, known, count) ? process_memory(*child) : 0;
    return bytes;
}

void process_kill_strays(const pid_t *known, size_t count) {
    for (bool found = true; found;) { // killing an orphan makes its children orphans too
        found = false;
        AUTO_FREE pid_t *children = children_of(getpid());
        for (const pid_t *child = children; *child; child++) {
            if (is_stray(*child, known, count)) {
                process_kill(*child);
                found = true;
            }
        }
    }
}

int signals_open(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) // blocking it would undo nohup
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

int signals_take(int descriptor) {
    int stop = 0;
    struct signalfd_siginfo info;
    while (read(descriptor, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD)
            stop = (int)info.ssi_signo;
    if (stop)
        stop_guard_note(stop);
    return stop;
}
