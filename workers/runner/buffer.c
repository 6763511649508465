#include "workers/runner/buffer.h"

enum { INPUT_GUARD_BYTE = 0xff, OUTPUT_GUARD_BYTE = 0x3c };

static void *allocation(const Runner *runner, const Buffer *buffer, size_t *bytes) {
    *bytes = buffer->bytes + 2 * runner->guard_bytes;
    return (char *)buffer->data - runner->guard_bytes;
}

bool buffer_allocate(Runner *runner, Buffer *buffer, size_t bytes, bool is_input, Error *error) {
    size_t guard = runner->guard_bytes;
    char *start = runner->backend->allocate(bytes + 2 * guard, error);
    if (!start)
        return false;
    *buffer = (Buffer){start + guard, bytes, is_input ? INPUT_GUARD_BYTE : OUTPUT_GUARD_BYTE};
    return runner->backend->set(start, buffer->guard_byte, guard, error) &&
           runner->backend->set(start + guard + bytes, buffer->guard_byte, guard, error);
}

void buffer_release(Runner *runner, Buffer *buffer) {
    if (!buffer->data)
        return;
    size_t bytes;
    void *start = allocation(runner, buffer, &bytes);
    runner->backend->release(start, bytes);
    *buffer = (Buffer){0};
}

bool buffer_is_input(const Buffer *buffer) {
    return buffer->guard_byte == INPUT_GUARD_BYTE;
}

void buffer_seal(Runner *runner, Buffer *buffer) {
    if (!buffer->data || !runner->backend->seal)
        return;
    size_t bytes;
    void *start = allocation(runner, buffer, &bytes);
    runner->backend->seal(start, bytes);
}

void buffer_regions(const Runner *runner, const Buffer *buffer, Region *regions) {
    const char *data = buffer->data;
    regions[REGION_BEFORE] = (Region){data - runner->guard_bytes, runner->guard_bytes};
    regions[REGION_DATA] = (Region){data, buffer->bytes};
    regions[REGION_AFTER] = (Region){data + buffer->bytes, runner->guard_bytes};
}

Bits buffer_guard_sum(const Buffer *buffer, Region guard) {
    // The checksum depends only on the guard's byte, and on whether the guard starts on a word
    // boundary.
    static Bits known[2][2];
    size_t misaligned = (uintptr_t)guard.start % 8 != 0;
    Bits *sum = &known[buffer->guard_byte == INPUT_GUARD_BYTE][misaligned];
    if (!*sum) {
        AUTO_FREE char *copy = allocate(guard.bytes + 1, 1);
        memset(copy, buffer->guard_byte, guard.bytes + 1);
        *sum = checksum_terms((Region){copy + misaligned, guard.bytes}, 0, 1);
    }
    return *sum;
}

bool buffer_guards_match(const Buffer *buffer, const Region *regions, const Bits *sums) {
    return sums[REGION_BEFORE] == buffer_guard_sum(buffer, regions[REGION_BEFORE]) &&
           sums[REGION_AFTER] == buffer_guard_sum(buffer, regions[REGION_AFTER]);
}

bool buffer_check_guards(Runner *runner, const Buffer *buffer, bool *intact, Error *error) {
    *intact = true;
    if (!buffer->data)
        return true;
    Region regions[REGIONS_PER_BUFFER];
    Bits sums[REGIONS_PER_BUFFER];
    buffer_regions(runner, buffer, regions);
    regions[REGION_DATA].bytes = 0;
    if (!runner->backend->checksum(regions, REGIONS_PER_BUFFER, sums, error))
        return false;
    *intact = buffer_guards_match(buffer, regions, sums);
    return true;
}

int poison_byte(ElementType type) {
    return type_is_float(type) ? 0xff : 0xa5;
}
