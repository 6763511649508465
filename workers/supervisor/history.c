#include "workers/supervisor/history.h"

enum { MOST_PROGRAMS = 4096 };

static double part(const json_t *rival, size_t index) {
    return json_number_value(json_array_get(rival, index));
}

static void add_rival(json_t *rivals, const Trial *trial) {
    for (size_t i = json_array_size(rivals); i-- > 0;) {
        const json_t *rival = json_array_get(rivals, i);
        if (part(rival, 0) <= trial->ms && part(rival, 1) <= trial->error)
            return;
        if (trial->ms <= part(rival, 0) && trial->error <= part(rival, 1))
            json_array_remove(rivals, i);
    }
    json_array_append_new(rivals, json_pack("[ff]", trial->ms, trial->error));
}

void history_add(History *history, Digest program, const json_t *shape, const json_t *config,
                 const Trial *trial) {
    if (!status_is_sound(trial->status))
        return;
    if (!history->by_program)
        *history = (History){json_object(), json_object()};
    if (json_object_size(history->by_program) == MOST_PROGRAMS)
        json_object_del(history->by_program,
                        json_object_iter_key(json_object_iter(history->by_program)));
    Trial same = trial_for_same_program(config, trial);
    json_object_set_new(history->by_program, program.hex, trial_to_sparse_json(&same));
    trial_free(&same);

    Digest key = hash_json(shape);
    add_rival(json_member_made(history->by_shape, key.hex, json_array), trial);
}

const json_t *history_twin(const History *history, Digest program) {
    return json_object_get(history->by_program, program.hex);
}

json_t *history_rivals(const History *history, const json_t *shape) {
    Digest key = hash_json(shape);
    return json_object_get(history->by_shape, key.hex);
}

void history_free(History *history) {
    json_decref(history->by_program);
    json_decref(history->by_shape);
    *history = (History){0};
}
