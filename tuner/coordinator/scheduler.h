// Which campaign each worker works for. A higher priority comes first; within one, the workers of
// each model are divided by share, and take turns where they are too few to divide.
#pragma once

#include "tuner/coordinator/coordinator.h"

// Call it after leasing, so that a model that is not dry truly wants more workers.
void schedule(Coordinator *coordinator);
