// A tensor's memory on the device, with a guard of known bytes before and after it.
#pragma once

#include "workers/runner/runner.h"

typedef struct {
    void *data; // NULL if not allocated
    size_t bytes;
    int guard_byte;
} Buffer;

// An input's guards hold NaN, so a read past its end makes the result NaN. Other guards hold an
// ordinary number, because a stray addition to a NaN would not change it.
bool buffer_allocate(Runner *runner, Buffer *buffer, size_t bytes, bool is_input, Error *error);
void buffer_release(Runner *runner, Buffer *buffer); // harmless on an unallocated one
bool buffer_is_input(const Buffer *buffer);
void buffer_seal(Runner *runner, Buffer *buffer);

// The three regions of a buffer, in this order.
enum { REGION_BEFORE, REGION_DATA, REGION_AFTER, REGIONS_PER_BUFFER };
void buffer_regions(const Runner *runner, const Buffer *buffer, Region *regions);
// The checksum of an intact guard.
Bits buffer_guard_sum(const Buffer *buffer, Region guard);
// Whether the checksums of its three regions show both guards intact.
bool buffer_guards_match(const Buffer *buffer, const Region *regions, const Bits *sums);
// Fails only if the device does. An unallocated buffer is intact.
bool buffer_check_guards(Runner *runner, const Buffer *buffer, bool *intact, Error *error);

// What an output holds before a run: NaN in every floating-point type, and a rare integer.
int poison_byte(ElementType type);
