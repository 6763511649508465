#include "workers/runner/repeats.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/plan/check_runs.h"

enum { MOST_THREADED_RUNS = 512 };
// A busy machine hides races and slows each run, so a threaded kernel's limit is on processor time.
// The longer limit on the clock is for a kernel that mostly waits.
static const double THREADED_PROCESSOR_SECONDS = 0.1, THREADED_SECONDS = 2;
// Other threads that use this share of the calling thread's processor time are the kernel's.
static const double THREADED_SHARE = 0.02;
enum { STALL_EVERY_MICROSECONDS = 1000, STALL_NANOSECONDS = 200000 };

static void stall(int signal) {
    (void)signal;
    int saved = errno;
    nanosleep(&(struct timespec){.tv_nsec = STALL_NANOSECONDS}, NULL);
    errno = saved;
}

// Short threads that share a core run one after another and never overlap, unless one is stalled.
// This timer signals a thread that is computing, so it interrupts no system call. 0 stops it.
static void stall_threads_every(int microseconds) {
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = stall, .sa_flags = SA_RESTART}, NULL);
    struct timeval period = {.tv_usec = microseconds};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}

Repeats repeats_begin(bool on_host) {
    Repeats repeats = {
        .on_host = on_host, .began = clock_now(), .thread_began = clock_thread_seconds()};
    repeats.process_began = clock_process_seconds();
    return repeats;
}

bool repeats_continue(Repeats *repeats) {
    int run = repeats->runs++;
    if (run < FEWEST_CHECKED_RUNS)
        return true;
    double used = clock_process_seconds() - repeats->process_began,
           own = clock_thread_seconds() - repeats->thread_began,
           passed = clock_now() - repeats->began;
    if (repeats->on_host && !repeats->is_threaded && used - own > THREADED_SHARE * own) {
        repeats->is_threaded = true;
        stall_threads_every(STALL_EVERY_MICROSECONDS);
    }
    if (!repeats->is_threaded)
        return run < MOST_CHECKED_RUNS && passed < CHECKED_SECONDS;
    return run < MOST_THREADED_RUNS && used < THREADED_PROCESSOR_SECONDS &&
           passed < THREADED_SECONDS;
}

void repeats_end(const Repeats *repeats) {
    if (repeats->is_threaded)
        stall_threads_every(0);
}
