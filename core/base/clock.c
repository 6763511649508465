#include "core/base/clock.h"

#include <math.h>
#include <time.h>

#include "core/base/text.h"

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double clock_now(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

double clock_process_seconds(void) {
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

double clock_thread_seconds(void) {
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

void clock_sleep(double seconds) {
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)(1e9 * (seconds - (double)span.tv_sec));
    nanosleep(&span, NULL);
}

char *duration_text(double seconds) {
    long whole = lround(fmin(fmax(seconds, 0), 1e9));
    return whole >= 86400  ? string_printf("%ldd%02ldh", whole / 86400, whole / 3600 % 24)
           : whole >= 3600 ? string_printf("%ldh%02ldm", whole / 3600, whole / 60 % 60)
           : whole >= 60   ? string_printf("%ldm%02lds", whole / 60, whole % 60)
                           : string_printf("%lds", whole);
}
