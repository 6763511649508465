// Tensors in host memory. Each allocation lies between two pages that fault, so a write that jumps
// a guard crashes its own trial and spoils no other.
#include <sys/mman.h>
#include <unistd.h>

#include "workers/backends/cpu/cpu.h"

static size_t whole_pages(size_t bytes) {
    size_t page = (size_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

void *cpu_allocate(size_t bytes, Error *error) {
    size_t page = (size_t)getpagesize(), span = whole_pages(bytes) + 2 * page;
    char *start = mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start != MAP_FAILED &&
        mprotect(start + page, whole_pages(bytes), PROT_READ | PROT_WRITE) == 0)
        return start + page;
    error_from_errno(error, ERROR_INPUT, "could not allocate %zu bytes", bytes);
    if (start != MAP_FAILED)
        munmap(start, span);
    return NULL;
}

void cpu_release(void *memory, size_t bytes) {
    size_t page = (size_t)getpagesize();
    munmap((char *)memory - page, whole_pages(bytes) + 2 * page);
}

void cpu_seal(void *memory, size_t bytes) {
    mprotect(memory, whole_pages(bytes), PROT_READ);
}

bool cpu_set(void *memory, int byte, size_t bytes, Error *error) {
    (void)error;
    memset(memory, byte, bytes);
    return true;
}

bool cpu_copy(void *to, const void *from, size_t bytes, Error *error) {
    (void)error;
    memcpy(to, from, bytes);
    return true;
}

bool cpu_fill(void *tensor, ElementType type, size_t count, const Distribution *from, Bits seed,
              Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++)
        random_store(tensor, type, i, from, seed);
    return true;
}

bool cpu_move(const Move *move, Error *error) {
    (void)error;
    Bits run = move->sizes[move->rank - 1];
    for (Bits first = 0; first < move->words; first += run) {
        Bits place = move_place(move, first);
        for (Bits i = 0; i < run; i++)
            move_word(move, first + i, place + i);
    }
    return true;
}

bool cpu_convert(void *to, ElementType to_type, const void *from, ElementType from_type,
                 size_t count, Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++)
        element_convert(to, to_type, from, from_type, i);
    return true;
}

bool cpu_checksum(const Region *regions, size_t count, Bits *sums, Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++)
        sums[i] = checksum_terms(regions[i], 0, 1);
    return true;
}

bool cpu_compare(const Comparison *comparison, Tally *tally, Bits histogram[ROW_ERROR_BINS],
                 Error *error) {
    (void)error;
    for (Bits row = 0; row * comparison->row_length < comparison->elements; row++) {
        Bits start = row * comparison->row_length, end = start + comparison->row_length;
        end = end < comparison->elements ? end : comparison->elements;
        Sums sums = {0};
        for (Bits i = start; i < end; i++)
            tally_reference(comparison, i, tally, &sums);
        double size = row_size(comparison, sums);
        for (Bits i = start; i < end; i++)
            tally_element(comparison, i, size, tally, &sums);
        int bin = tally_row(row, sums, tally);
        if (bin >= 0)
            histogram[bin]++;
    }
    return true;
}
