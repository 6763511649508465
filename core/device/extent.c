#include "core/device/extent.h"

#include <inttypes.h>

json_t *sizes_to_json(const int64_t *sizes, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(sizes[i]));
    return array;
}

char *extent_describe_index(const Extent *shape, uint64_t index) {
    uint64_t position[MOST_DIMENSIONS] = {0};
    for (size_t i = shape->rank; i-- > 0; index /= (uint64_t)shape->sizes[i])
        position[i] = index % (uint64_t)shape->sizes[i];
    Text text = {0};
    for (size_t i = 0; i < shape->rank; i++)
        text_printf(&text, "%s%" PRIu64, i ? ", " : "[", position[i]);
    text_add(&text, "]");
    return text_take(&text);
}
