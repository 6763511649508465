// One phase of a program, ready to run on the runner's device, whichever toolchain built it.
#pragma once

#include <fenv.h>

#include "workers/runner/views.h"

typedef struct Loaded {
    Runner *runner;
    Digest key; // of the binary
    Work work;
    Views views;
    Buffer workspace;  // of host code that asks for one
    fenv_t arithmetic; // the binary's rounding and flush modes; others must not inherit them
} Loaded;

// Borrows the recipe. `tensors` are dense, and indexed like the spec's. Close it whether or not it
// opened.
bool loaded_open(Loaded *loaded, Runner *runner, const Recipe *recipe, Phase phase,
                 void *const *tensors, Error *error);
// The same runs on other addresses, which lie as the original's do. The original must outlast it.
bool loaded_open_beside(Loaded *loaded, const Loaded *original, const Recipe *recipe,
                        void *const *addresses, Error *error);
void loaded_close(Loaded *loaded); // harmless on a zeroed one

// Frees what a prepare step made. The binary stays loaded. Harmless on a zeroed one.
void loaded_release(Loaded *loaded);
// Call this after the inputs' values have changed.
bool loaded_refresh(Loaded *loaded, Error *error);
// Runs once and waits. Without `ms` the run is not timed. A result that is a view reaches its dense
// tensor only through views_collect.
bool loaded_run(Loaded *loaded, TimingMode mode, double *ms, Error *error);
// The same for work that uses its binary. This restores no view.
bool loaded_run_work(Loaded *loaded, Work *work, TimingMode mode, double *ms, Error *error);
