#include "workers/supervisor/history.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PROGRAMS = 4096, MOST_SHAPES = 256 };

static void add_rival(Rivals *rivals, Rival added) {
    if (!isfinite(added.ms) || !isfinite(added.error))
        return;
    for (size_t i = rivals->count; i-- > 0;) {
        Rival known = rivals->items[i];
        if (known.ms <= added.ms && known.error <= added.error)
            return;
        if (added.ms <= known.ms && added.error <= known.error)
            rivals->items[i] = rivals->items[--rivals->count];
    }
    *APPEND(rivals->items, rivals->count) = added;
}

static ShapeRivals *find_shape(const History *history, Digest shape) {
    for (size_t i = 0; i < history->shape_count; i++)
        if (string_equal(history->shapes[i].shape.hex, shape.hex))
            return &history->shapes[i];
    return NULL;
}

void history_add(History *history, Digest program, const json_t *shape, const json_t *config,
                 const Trial *trial) {
    if (!status_is_sound(trial->status))
        return;
    if (!history->by_program)
        history->by_program = json_object();
    if (json_object_size(history->by_program) == MOST_PROGRAMS)
        json_object_del(history->by_program,
                        json_object_iter_key(json_object_iter(history->by_program)));
    Trial same = trial_for_same_program(config, trial);
    json_object_set_new(history->by_program, program.hex, trial_to_sparse_json(&same));
    trial_free(&same);

    Digest key = hash_json(shape);
    ShapeRivals *known = find_shape(history, key);
    if (!known && history->shape_count == MOST_SHAPES) { // the oldest has had its turn
        free(history->shapes[0].rivals.items);
        memmove(history->shapes, history->shapes + 1, --history->shape_count * sizeof *known);
    }
    if (!known) {
        known = APPEND(history->shapes, history->shape_count);
        *known = (ShapeRivals){.shape = key};
    }
    add_rival(&known->rivals, (Rival){trial->ms, trial->error});
}

const json_t *history_same_program(const History *history, Digest program) {
    return json_object_get(history->by_program, program.hex);
}

Rivals history_rivals(const History *history, const json_t *shape) {
    const ShapeRivals *known = find_shape(history, hash_json(shape));
    return known ? known->rivals : (Rivals){0};
}

void history_free(History *history) {
    json_decref(history->by_program);
    for (size_t i = 0; i < history->shape_count; i++)
        free(history->shapes[i].rivals.items);
    free(history->shapes);
    *history = (History){0};
}
