#pragma once

// Seconds on a clock that only moves forward, from an arbitrary start.
double clock_now(void);
void clock_sleep(double seconds);
