#include "core/base/stop_guard.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"

// For an orderly end. A sanitizer slows that several times over, and reports only after it.
#ifdef __SANITIZE_ADDRESS__
static const double PATIENCE_SECONDS = 10;
#else
static const double PATIENCE_SECONDS = 1.6;
#endif

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static int pending_signals = -1, taken_signals = -1;
static atomic_int taken;
static atomic_bool is_expected[NSIG];

// 0 if there is none.
static int received_signal(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigismember(&pending, stop_signals[i]))
            return stop_signals[i];
    return taken;
}

static void *guard(void *unused) {
    (void)unused;
    struct pollfd waits[] = {{.fd = pending_signals, .events = POLLIN},
                             {.fd = taken_signals, .events = POLLIN}};
    int signal_number;
    while (!(signal_number = received_signal()))
        poll(waits, COUNT_OF(waits), -1);
    clock_sleep(PATIENCE_SECONDS);
    if (is_expected[signal_number])
        _exit(0);
    static const char message[] = "tiletune: stopped; all that was stored is kept\n";
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1)
        write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(ERROR_SIGNAL + signal_number);
}

void stop_guard_start(void) {
    sigset_t stops, all, before;
    sigemptyset(&stops);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaddset(&stops, stop_signals[i]);
    pending_signals = signalfd(-1, &stops, SFD_CLOEXEC);
    taken_signals = eventfd(0, EFD_CLOEXEC);
    // The thread inherits this mask, so that no signal is delivered to it.
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, guard, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void stop_guard_expect(int signal_number) {
    is_expected[signal_number] = true;
}

void stop_guard_note(int signal_number) {
    taken = signal_number;
    eventfd_write(taken_signals, 1);
}
