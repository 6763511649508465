// A campaign's progress on stderr: redrawn in place on a terminal, and a line now and then
// elsewhere.
#pragma once

#include "tuner/coordinator/target_tuner.h"

typedef struct {
    double started, deadline, last_shown;
    uint64_t resumed_from; // trials that were stored before this run
    bool on_terminal;
    int lines_drawn;
} Progress;

Progress progress_start(TargetTuner *const *tuners, size_t count, double deadline);
// It limits its own rate, so it may be called often.
void progress_show(Progress *progress, TargetTuner *const *tuners, size_t count);
// Clears the terminal's lines, before other output.
void progress_erase(Progress *progress);
