// How long the runner measures energy for. The coordinator plans a time budget by the same numbers.
#pragma once

// In seconds. A burst settles, waits for the counter to move, and then covers its window.
#define ENERGY_SETTLING_SECONDS 0.1
#define ENERGY_TICK_SECONDS 0.1
#define ROUGH_ENERGY_SECONDS 0.2
#define PRECISE_ENERGY_SECONDS 0.5

enum { FEWEST_ENERGY_BURSTS = 3 }; // of a finalist that could win, unless time is short

static inline double energy_burst_seconds(double window, double run) {
    return ENERGY_SETTLING_SECONDS + ENERGY_TICK_SECONDS + window + 3 * run;
}
