#include "core/trial/trial_list.h"

#include <stdlib.h>

TrialList trial_list_make(size_t count) {
    return (TrialList){allocate(count, sizeof(Trial *)), count};
}

void trial_list_set(TrialList *list, size_t index, Trial trial) {
    if (list->items[index])
        trial_free(list->items[index]);
    else
        list->items[index] = allocate(1, sizeof trial);
    *list->items[index] = trial;
}

TrialList trial_list_of(Trial trial) {
    TrialList list = trial_list_make(1);
    trial_list_set(&list, 0, trial);
    return list;
}

TrialList trial_list_take(TrialList *list) {
    TrialList taken = *list;
    *list = (TrialList){0};
    return taken;
}

void trial_list_free(TrialList *list) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i])
            trial_free(list->items[i]);
        free(list->items[i]);
    }
    free(list->items);
    *list = (TrialList){0};
}

bool trial_list_has_trial(const TrialList *list) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i])
            return true;
    return false;
}

bool trial_list_has_failure(const TrialList *list) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] && !status_is_sound(list->items[i]->status))
            return true;
    return false;
}

json_t *trial_list_to_json(const TrialList *list) {
    json_t *json = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(json,
                              list->items[i] ? trial_to_sparse_json(list->items[i]) : json_null());
    return json;
}

TrialList trial_list_from_json(const json_t *json, bool timed) {
    TrialList list = trial_list_make(json_array_size(json));
    for (size_t i = 0; i < list.count; i++)
        if (json_is_object(json_array_get(json, i)))
            trial_list_set(&list, i, trial_from_json(json_array_get(json, i), timed));
    return list;
}
