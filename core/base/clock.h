#pragma once

// Seconds on a clock that only moves forward, from an arbitrary start.
double clock_now(void);
// The processor time that this process, or this thread, has used.
double clock_process_seconds(void);
double clock_thread_seconds(void);
void clock_sleep(double seconds);
// "45s", "2m05s", "3h10m" or "2d04h". The caller frees it.
char *duration_text(double seconds);
