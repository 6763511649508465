// Lets the pools of several processes share one limit on compilers, so that any of them can use the
// cores that the others leave. A slot is a lock on one byte of a file, so a process that dies gives
// its slots back.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A zeroed one shares nothing.
typedef struct {
    const char *path; // borrowed
    int count;
    int share; // a pool that has this many takes no more while one that has fewer is waiting
} SharedSlots;

typedef struct {
    SharedSlots shared;
    int file; // negative if nothing is shared, and then there is always a slot
    int *held;
    size_t count;
} Slots;

Slots slots_open(SharedSlots shared);
void slots_close(Slots *slots);
bool slots_take(Slots *slots);
// Gives back all but `used`, and tells the others whether this pool could use more.
void slots_keep(Slots *slots, size_t used, bool wants_more);
