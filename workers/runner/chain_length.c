#include "workers/runner/chain_length.h"

#include <math.h>

// As multiples of the cache: what other runs move between two uses of a copy, and inputs so large
// that little of them is left in the cache for the next run.
static const double BETWEEN_USES = 2, EVICTS_ITSELF = 4;

static double copies_wanted(ChainNeeds needs) {
    double moved = (double)needs.moved, cache = (double)needs.cache;
    if (needs.moved < LARGE_INPUT_BYTES || moved >= EVICTS_ITSELF * cache)
        return 1;
    return 1 + ceil(BETWEEN_USES * cache / moved);
}

// Counting the original, which takes no room.
static double most_within(double room, size_t bytes) {
    return bytes ? 1 + floor(room / (double)bytes) : INFINITY;
}

ChainLength chain_length(ChainNeeds needs) {
    size_t own_bytes = needs.inout_bytes + needs.workspace_bytes;
    double room = (double)needs.room, wanted = copies_wanted(needs);
    double most_runs = fmax(1, fmin(MOST_CHAINED_RUNS, floor(needs.longest_ms / needs.run_ms)));
    double copies = fmin(fmin(wanted, most_runs), most_within(room, needs.input_bytes + own_bytes));
    if (needs.inout_bytes)
        most_runs = fmin(most_runs,
                         most_within(room - (copies - 1) * (double)needs.input_bytes, own_bytes));
    double laps = fmin(ceil(needs.wanted_ms / needs.run_ms / copies), floor(most_runs / copies));
    return (ChainLength){(size_t)copies, (size_t)(copies * fmax(1, laps)), copies < wanted};
}
