// How many runs a chain has, and over how many copies of the large inputs they rotate.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    MOST_CHAINED_RUNS = 256,
    // A smaller input is likely to be an activation, which the kernel before leaves in the cache.
    LARGE_INPUT_BYTES = 256 << 10,
};

typedef struct {
    double run_ms, wanted_ms, longest_ms; // of one run, and of the whole chain
    size_t cache, room;                   // bytes: the device's last cache, and memory for copies
    size_t moved;                         // by one run, in its large inputs
    size_t input_bytes;                   // of one copy of those that it only reads
    size_t inout_bytes;                   // of one copy of what each run must have for itself
    size_t workspace_bytes;               // of host code, for each set of addresses
} ChainNeeds;

typedef struct {
    size_t copies, runs;   // the first counts the original, and divides the second
    bool is_partly_cached; // the copies are too few to push each other out of the cache
} ChainLength;

ChainLength chain_length(ChainNeeds needs);
