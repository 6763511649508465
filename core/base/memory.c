#include "core/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ArenaBlock {
    struct ArenaBlock *next;
    max_align_t bytes[];
};

static void *or_abort(void *memory) {
    if (!memory) {
        fputs("tiletune: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *allocate(size_t count, size_t size) {
    return or_abort(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size) {
    return or_abort(reallocarray(memory, count ? count : 1, size));
}

void *grow_by_one(void *items, size_t count, size_t size) {
    // The capacity is implied: it doubles whenever the count reaches a power of two.
    if ((count & (count - 1)) == 0)
        items = reallocate(items, count ? 2 * count : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    struct ArenaBlock *block = allocate(1, sizeof *block + count * size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

char *arena_copy(Arena *arena, const char *text, size_t length) {
    return memcpy(arena_allocate(arena, length + 1, 1), text, length);
}

void arena_free(Arena *arena) {
    while (arena->blocks) {
        struct ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

void free_pointer_at(void *address) {
    free(*(void **)address);
}
