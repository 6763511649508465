#include "search/point_set.h"

#include <stdlib.h>

static void double_capacity(PointSet *set) {
    PointSet larger = {.capacity = set->capacity ? 2 * set->capacity : 64};
    larger.slots = allocate(larger.capacity, sizeof *larger.slots);
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i])
            point_set_add(&larger, set->slots[i] - 1);
    free(set->slots);
    *set = larger;
}

// The slot that holds the point, or the free one where it belongs.
static Point *find(const PointSet *set, Point point) {
    size_t slot = random_mix(point) & (set->capacity - 1);
    while (set->slots[slot] && set->slots[slot] != point + 1)
        slot = (slot + 1) & (set->capacity - 1);
    return &set->slots[slot];
}

bool point_set_has(const PointSet *set, Point point) {
    return set->count && *find(set, point);
}

bool point_set_add(PointSet *set, Point point) {
    if (2 * set->count >= set->capacity)
        double_capacity(set);
    Point *slot = find(set, point);
    if (*slot)
        return false;
    *slot = point + 1;
    set->count++;
    return true;
}

void point_set_free(PointSet *set) {
    free(set->slots);
    *set = (PointSet){0};
}
