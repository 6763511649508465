// How often a finalist is run on one set of inputs, so that a race has the chance to show.
#pragma once

#include <stdbool.h>

typedef struct {
    bool on_host;
    int runs;
    double began, process_began, thread_began;
    bool is_threaded;
} Repeats;

Repeats repeats_begin(bool on_host);
// Whether to run it once more. Call it before each run.
bool repeats_continue(Repeats *repeats);
void repeats_end(const Repeats *repeats);
