// The coordinator's loop in `serve`. It survives a database outage. During one it holds no
// campaign, and its workers wait.
#pragma once

#include "tuner/coordinator/coordinator.h"

// Runs until a signal on `signals`, which is from signals_open.
void service_run(Database *database, Link *link, FleetRules rules, int signals);
