// Allocation for the program's own bookkeeping. It never returns NULL: a process that cannot get a
// few bytes aborts. Tensors, whose size a user chooses, are allocated by the back ends instead.
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

void *allocate(size_t count, size_t size); // zeroed
void *reallocate(void *memory, size_t count, size_t size);

// Makes room for one more item in an array that only this function has sized, and zeroes it.
void *grow_by_one(void *items, size_t count, size_t size);
// Yields a pointer to the new last item. Earlier pointers into the array become invalid.
#define APPEND(items, count)                                                                       \
    ((items) = grow_by_one((items), (count), sizeof *(items)), &(items)[(count)++])

// Memory that is released all at once. A zeroed Arena is empty and ready.
typedef struct {
    struct ArenaBlock *blocks;
} Arena;

void *arena_allocate(Arena *arena, size_t count, size_t size); // zeroed
char *arena_copy(Arena *arena, const char *text, size_t length);
void arena_free(Arena *arena);

// A variable marked with one of these is released when it leaves its scope.
void free_pointer_at(void *address);
#define AUTO_FREE __attribute__((cleanup(free_pointer_at)))
#define AUTO_ARENA __attribute__((cleanup(arena_free)))
