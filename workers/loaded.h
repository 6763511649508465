// One phase of a program, ready to run on the runner's device, whichever toolchain built it.
#pragma once

#include "workers/buffer.h"

typedef struct {
    Runner *runner;
    Work work;
    Buffer workspace; // of host code that asks for one
} Loaded;

// Borrows the recipe; `tensors` is indexed like the spec's. Close it whether or not it opened.
bool loaded_open(Loaded *loaded, Runner *runner, const Recipe *recipe, Phase phase,
                 void *const *tensors, Error *error);
void loaded_close(Loaded *loaded); // harmless on a zeroed one

// Runs once, untimed, and waits.
bool loaded_run(Loaded *loaded, Error *error);
