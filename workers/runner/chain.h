// Many runs of one kernel back to back, as a program makes them; on a GPU they are one graph. They
// rotate over copies of the large inputs, and each has inout tensors of its own. The last run takes
// the original tensors, so the usual checks see what it did.
#pragma once

#include "workers/runner/chain_length.h"
#include "workers/runner/copies.h"
#include "workers/runner/loaded.h"

typedef struct {
    const Recipe *recipe;
    Loaded *loaded;                    // its runs
    const Buffer *dense[MOST_TENSORS]; // those that it was loaded on
    double run_ms, wanted_ms;          // roughly one run, and the whole chain
    double moved_bytes;                // by one run, as the spec says; or NaN
    bool rotates;                      // if not, all runs read the same inputs
    bool shares_caches;                // see chain_check_sharing
} ChainRequest;

// A buffer that some runs get copies of.
typedef struct {
    Buffer source;
    TensorSet tensors;
    bool is_inout;
    size_t count; // with the original
    Copies *copies;
} ChainBuffer;

typedef struct {
    Loaded *original; // NULL unless it is open
    ChainLength length;
    ChainBuffer buffers[MOST_TENSORS];
    size_t buffer_count;
    Buffer caches[MOST_TENSORS];
    size_t cache_count;
    Loaded *others; // bound to the copies
    size_t other_count;
    Work work;
} Chain;

// The chain must stay where it is. Close it whether or not this succeeds.
bool chain_open(Chain *chain, const ChainRequest *request, Error *error);
void chain_close(Chain *chain); // harmless on a zeroed one

// The dense inout tensors must hold their first values when these two are called.

// A cache is an inout tensor of which a run touches only a small part. Copying it for each run
// would cost more than the runs, so they share it. That is right only if a second run changes
// nothing more, which this finds out.
bool chain_check_sharing(Chain *chain, bool *is_right, Error *error);
// Makes all the runs and waits. `ms` is their whole time; without it they are not timed.
bool chain_run(Chain *chain, double *ms, Error *error);
