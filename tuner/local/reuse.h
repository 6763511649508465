// Gives a claimed campaign what earlier ones have measured under the same keys.
#pragma once

#include "tuner/local/local_run.h"

// It takes only from those whose builds read what this machine has now, and pins that too. A run
// whose budget is `alone` takes nothing.
bool reuse_measurements(const LocalRun *run, Error *error);
