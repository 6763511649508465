#include "core/base/json_set.h"

#include "core/base/json.h"
#include "core/base/memory.h"

void json_set_free(JsonSet *set) {
    json_decref(set->items);
    json_decref(set->places);
    *set = (JsonSet){0};
}

size_t json_set_add(JsonSet *set, json_t *item) {
    if (!set->items)
        *set = (JsonSet){json_array(), json_object()};
    json_auto_t *owned = item;
    AUTO_FREE char *line = json_to_canonical_line(owned);
    const json_t *place = json_object_get(set->places, line);
    if (place)
        return (size_t)json_integer_value(place);
    size_t count = json_array_size(set->items);
    json_object_set_new_nocheck(set->places, line, json_integer((json_int_t)count));
    json_array_append(set->items, owned);
    return count;
}

ptrdiff_t json_set_find(const JsonSet *set, const json_t *item) {
    AUTO_FREE char *line = json_to_canonical_line(item);
    const json_t *place = json_object_get(set->places, line);
    return place ? (ptrdiff_t)json_integer_value(place) : -1;
}
