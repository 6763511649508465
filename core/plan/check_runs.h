// How much a finalist's check runs. The runner does it, and the coordinator plans time for it.
#pragma once

#include <stdint.h>

#include "core/device/random.h"

enum { FRESH_SEEDS = 2 };
// On each set of inputs, it runs for this long, within these counts.
enum { FEWEST_CHECKED_RUNS = 3, MOST_CHECKED_RUNS = 32 };
static const double CHECKED_SECONDS = 0.015;

static inline int64_t fresh_seed(int64_t campaign_seed, int index) {
    return (int64_t)(random_bits((Bits)campaign_seed, (Bits)index) >> 33);
}
