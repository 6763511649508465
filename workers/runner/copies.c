#include "workers/runner/copies.h"

#include <stdlib.h>

enum { ALIGNMENT = 4096 };

size_t copy_bytes(const Runner *runner, const Buffer *source) {
    return (source->bytes + 2 * runner->guard_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

Copies *copies_take(Runner *runner, const Buffer *source, size_t count, Error *error) {
    Copies *copies = runner->copies;
    while (copies && (copies->source.data != source->data || copies->count < count))
        copies = copies->next;
    if (!copies) {
        char *start = runner->backend->allocate(count * copy_bytes(runner, source), error);
        if (!start)
            return NULL;
        copies = allocate(1, sizeof *copies);
        *copies = (Copies){*source, start, count, .next = runner->copies};
        runner->copies = copies;
    }
    copies->users++;
    return copies;
}

void copies_drop(Runner *runner, Copies *copies) {
    if (!copies || --copies->users)
        return;
    Copies **link = &runner->copies;
    while (*link != copies)
        link = &(*link)->next;
    *link = copies->next;
    runner->backend->release(copies->start, copies->count * copy_bytes(runner, &copies->source));
    free(copies);
}

// Each step doubles the copies, since a device's copy has a fixed cost.
bool copies_fill(const Runner *runner, const Copies *copies, size_t count, Error *error) {
    const Buffer *source = &copies->source;
    size_t guard = runner->guard_bytes, each = copy_bytes(runner, source);
    bool copied = runner->backend->copy(copies->start, (char *)source->data - guard,
                                        source->bytes + 2 * guard, error);
    for (size_t done = 1; copied && done < count; done *= 2)
        copied = runner->backend->copy(copies->start + done * each, copies->start,
                                       (done < count - done ? done : count - done) * each, error);
    return copied;
}

void *copies_address(const Runner *runner, const Copies *copies, size_t index,
                     const void *address) {
    return copies->start + index * copy_bytes(runner, &copies->source) + runner->guard_bytes +
           ((const char *)address - (const char *)copies->source.data);
}
