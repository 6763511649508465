// The runner's one GPU: its context and stream, and the hooks that move and check its memory. All
// work goes through the one stream, in order.
#pragma once

#include "workers/backends/backend.h"
#include "workers/backends/cuda/driver.h"

typedef struct {
    Device device;
    DriverHandle stream;
    size_t total_memory;
} Gpu;

extern Gpu gpu;

bool gpu_open(const Device *device, size_t *memory, Error *error);
size_t gpu_cache_bytes(void);
void *gpu_allocate(size_t bytes, Error *error);
void gpu_release(void *memory, size_t bytes);
bool gpu_set(void *memory, int byte, size_t bytes, Error *error);
bool gpu_copy(void *to, const void *from, size_t bytes, Error *error);
bool gpu_fill(void *tensor, ElementType type, size_t count, const Distribution *from, Bits seed,
              Error *error);
bool gpu_move(const Move *move, Error *error);
bool gpu_convert(void *to, ElementType to_type, const void *from, ElementType from_type,
                 size_t count, Error *error);
bool gpu_checksum(const Region *regions, size_t count, Bits *sums, Error *error);
bool gpu_compare(const Comparison *comparison, Tally *tally, Bits histogram[ROW_ERROR_BINS],
                 Error *error);

// Queues `enqueue`'s work and waits for it.
bool gpu_run(bool (*enqueue)(void *context, Error *error), void *context, Error *error);
// Queues `enqueue`'s work between two events behind a gate, so that the time it takes the host to
// launch is not measured, and waits for it.
bool gpu_time(bool (*enqueue)(void *context, Error *error), void *context, bool flush_cache,
              double *ms, Error *error);
// Whether another process is running kernels on the GPU just now. Takes a few milliseconds.
bool gpu_is_shared(void);

// The source of the kernels behind these. The caller frees it.
char *gpu_helper_source(void);
