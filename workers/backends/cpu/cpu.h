// The CPU back end's hooks; workers/backends/backend.h says what each must do.
#pragma once

#include "workers/backends/backend.h"

// For each phase, the binary of a program exports a function that makes all of its calls. It is
// named by this and the phase's key, and takes a pointer to each argument of each call, in order; a
// tensor is its own pointer.
#define CPU_ENTRY_PREFIX "tiletune_entry_"
// Writes those pointers. `tensors` are indexed as in the spec.
void cpu_list_arguments(const LaunchPlans *launches, void *const *tensors, void **arguments);

void cpu_describe_processor(Device *device); // all but its compiler
bool cpu_describe_toolchain(Device *device, Error *error);
bool cpu_compile(const Compilation *compilation, const char *binary, Error *error);

void *cpu_allocate(size_t bytes, Error *error);
void cpu_release(void *memory, size_t bytes);
void cpu_seal(void *memory, size_t bytes);
bool cpu_set(void *memory, int byte, size_t bytes, Error *error);
bool cpu_copy(void *to, const void *from, size_t bytes, Error *error);
bool cpu_fill(void *tensor, ElementType type, size_t count, const Distribution *from, Bits seed,
              Error *error);
bool cpu_move(const Move *move, Error *error);
bool cpu_convert(void *to, ElementType to_type, const void *from, ElementType from_type,
                 size_t count, Error *error);
bool cpu_checksum(const Region *regions, size_t count, Bits *sums, Error *error);
bool cpu_compare(const Comparison *comparison, Tally *tally, Bits histogram[ROW_ERROR_BINS],
                 Error *error);
