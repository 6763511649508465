// Which campaign each worker works for. A higher priority comes first; within one, the workers of
// each device type are divided by share, and take turns where they are too few to divide.
#pragma once

#include "tuner/coordinator/state.h"

// Call it after leasing, so that a device type that still has jobs truly wants more workers.
void schedule(Coordinator *coordinator);
