// A campaign's progress on stderr: redrawn in place on a terminal, and a line now and then
// elsewhere.
#pragma once

#include "tuner/coordinator/run.h"

typedef struct {
    double started, deadline, last_shown;
    bool on_terminal;
    int lines_drawn;
} Progress;

Progress progress_start(double deadline);
// It limits its own rate, so it may be called often.
void progress_show(Progress *progress, const CampaignRun *run);
// Clears the terminal's lines, before other output.
void progress_erase(Progress *progress);
