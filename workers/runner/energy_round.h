// The finalists' energy, once they are timed. Each gets one burst, and those that could win get
// more.
#pragma once

#include "workers/runner/energy.h"

typedef struct {
    Candidate *candidate;
    double ms;
    Energy energy;
} EnergyFinalist;

typedef struct {
    EnergyFinalist *finalists;
    size_t count;
    double max_error;
    double deadline; // by clock_now. Only each finalist's first burst may pass it
    Error fault;     // of the counter; its kind is ERROR_NONE if there is none
} EnergyRound;

// For measure_undisturbed. False if a finalist or the counter fails.
bool energy_round_measure(void *round);
