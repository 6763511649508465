// The memory that a program sees for tensors that are strided, offset or share a buffer. The rest
// of the runner keeps every tensor dense, so values are moved here before a run and back after it.
#pragma once

#include "workers/runner/buffer.h"

// Programs that are loaded together on the same tensors share one.
typedef struct Storage {
    Buffer buffer;
    const void *owner; // the dense form of its first tensor
    size_t users;
    struct Storage *next;
} Storage;

typedef struct {
    Runner *runner;
    const Plan *plan;
    void *dense[MOST_TENSORS];
    void *addresses[MOST_TENSORS]; // what the program gets
    TensorSet written;             // a bit for each tensor that the program may write
    struct {
        Storage *storage;
        TensorSet tensors;
        Bits sum; // of all that the program may not write
    } buffers[MOST_TENSORS];
    size_t buffer_count;
} Views;

// Borrows the plan and the dense tensors, of which any may be NULL. Also fills the views. Close
// them whether or not this succeeds.
bool views_open(Views *views, Runner *runner, const Plan *plan, void *const *dense, Error *error);
void views_close(Views *views); // harmless on zeroed ones

// Gives the views the dense tensors' values, and fills the gaps as guards are filled.
bool views_fill(Views *views, Error *error);
// Puts back only the inputs that a run may have overwritten.
bool views_restore(const Views *views, Error *error);
// Copies what the program wrote into the dense tensors. If it also wrote elsewhere, sets `damage`
// to the words that follow "wrote", which the caller frees.
bool views_collect(const Views *views, char **damage, Error *error);

// An input's gaps hold the NaN that marks an output as unwritten, so those findings have a second
// cause. Returns the words for it, or "" if no input has gaps. The caller frees them.
char *views_gap_hint(const Plan *plan);

// Makes dense inputs agree wherever their elements share an address. The later tensor wins.
bool views_reconcile(Runner *runner, const Plan *plan, const Buffer *tensors, Error *error);
