#include "workers/compile/slots.h"

#include <fcntl.h>
#include <stdlib.h>

#include "core/base/files.h"
#include "core/base/memory.h"

// Each pool that waits for its share has a read lock on this byte. The slots follow it.
enum { WAITING_BYTE };

static struct flock one_byte(int type, int byte) {
    return (struct flock){.l_type = (short)type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool set_lock(const Slots *slots, int type, int byte) {
    struct flock lock = one_byte(type, byte);
    return fcntl(slots->file, F_OFD_SETLK, &lock) == 0;
}

static bool another_waits(const Slots *slots) {
    struct flock lock = one_byte(F_WRLCK, WAITING_BYTE);
    return fcntl(slots->file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool holds(const Slots *slots, int slot) {
    for (size_t i = 0; i < slots->count; i++)
        if (slots->held[i] == slot)
            return true;
    return false;
}

static bool has_its_share(const Slots *slots) {
    return slots->count >= (size_t)slots->shared.share;
}

Slots slots_open(SharedSlots shared) {
    return (Slots){shared, .file = shared.path ? open(shared.path, O_RDWR | O_CLOEXEC) : -1};
}

void slots_close(Slots *slots) {
    close_descriptor_at(&slots->file);
    free(slots->held);
}

bool slots_take(Slots *slots) {
    if (slots->file < 0)
        return true;
    if (has_its_share(slots) && another_waits(slots))
        return false;
    for (int slot = 1; slot <= slots->shared.count; slot++) {
        if (!holds(slots, slot) && set_lock(slots, F_WRLCK, slot)) {
            *APPEND(slots->held, slots->count) = slot;
            return true;
        }
    }
    return false;
}

void slots_keep(Slots *slots, size_t used, bool wants_more) {
    if (slots->file < 0)
        return;
    while (slots->count > used)
        set_lock(slots, F_UNLCK, slots->held[--slots->count]);
    set_lock(slots, wants_more && !has_its_share(slots) ? F_RDLCK : F_UNLCK, WAITING_BYTE);
}
