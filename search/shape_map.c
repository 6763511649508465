// Taking a shape and listing its neighbours each scan all shapes. At the limit of 10,000 that is
// some tens of microseconds, against tens of milliseconds for measuring even one configuration.
#include "search/shape_map.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/json.h"
#include "core/base/memory.h"

static const double OTHER_CHOICE = 2;
// A size's coordinate is its logarithm. Other values get multiples of this, far from any size.
static const double CHOICE_SPACING = 1e4;

typedef struct {
    double weight, clearance; // the distance to the nearest shape that was taken
    bool has_winner, is_taken;
} Place;

struct ShapeMap {
    const char **keys;
    size_t key_count, count;
    double *coordinates; // [shape][key]
    size_t *varying;     // the keys in which any two shapes differ
    size_t varying_count;
    Place *places;
    size_t *taken;
    size_t taken_count;
};

double shape_distance(const json_t *a, const json_t *b) {
    double distance = 0;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)a, key, value) {
        const json_t *other = json_object_get(b, key);
        double ours = json_number_value(value), theirs = json_number_value(other);
        if (!json_equal(value, other))
            distance += ours > 0 && theirs > 0 ? fabs(log2(ours / theirs)) : OTHER_CHOICE;
    }
    return distance;
}

ShapeMap *shape_map_new(const json_t *like, size_t capacity) {
    size_t keys = json_object_size(like);
    ShapeMap *map = allocate(1, sizeof *map);
    *map = (ShapeMap){json_names(like),
                      keys,
                      .coordinates = allocate(capacity * keys, sizeof(double)),
                      .varying = allocate(keys, sizeof(size_t)),
                      .places = allocate(capacity, sizeof(Place)),
                      .taken = allocate(capacity, sizeof(size_t))};
    return map;
}

void shape_map_free(ShapeMap *map) {
    if (!map)
        return;
    free(map->keys);
    free(map->coordinates);
    free(map->varying);
    free(map->places);
    free(map->taken);
    free(map);
}

static double coordinate_of(const json_t *value) {
    if (json_number_value(value) > 0)
        return log2(json_number_value(value));
    AUTO_FREE char *text = json_to_line(value ? value : json_null());
    return CHOICE_SPACING * (double)(1 + (hash_seed(0, text) >> 32));
}

static double distance_between(const ShapeMap *map, size_t a, size_t b) {
    const double *ours = &map->coordinates[a * map->key_count],
                 *theirs = &map->coordinates[b * map->key_count];
    double distance = 0;
    for (size_t i = 0; i < map->varying_count; i++) {
        double gap = fabs(ours[map->varying[i]] - theirs[map->varying[i]]);
        distance += gap < CHOICE_SPACING / 2 ? gap : OTHER_CHOICE;
    }
    return distance;
}

static void note_varying(ShapeMap *map, size_t key) {
    for (size_t i = 0; i < map->varying_count; i++)
        if (map->varying[i] == key)
            return;
    map->varying[map->varying_count++] = key;
}

void shape_map_add(ShapeMap *map, const json_t *shape, double weight, bool has_winner) {
    size_t added = map->count++;
    double *coordinates = &map->coordinates[added * map->key_count];
    for (size_t key = 0; key < map->key_count; key++) {
        coordinates[key] = coordinate_of(json_object_get(shape, map->keys[key]));
        if (coordinates[key] != map->coordinates[key])
            note_varying(map, key);
    }
    // Finite, so that the weights decide which comes first.
    Place place = {weight, CHOICE_SPACING, .has_winner = has_winner};
    for (size_t i = 0; i < map->taken_count; i++)
        place.clearance = fmin(place.clearance, distance_between(map, added, map->taken[i]));
    map->places[added] = place;
}

static bool goes_before(const Place *a, const Place *b) {
    return a->has_winner != b->has_winner ? b->has_winner
                                          : a->weight * a->clearance > b->weight * b->clearance;
}

size_t shape_map_take(ShapeMap *map) {
    size_t next = SIZE_MAX;
    for (size_t i = 0; i < map->count; i++)
        if (!map->places[i].is_taken &&
            (next == SIZE_MAX || goes_before(&map->places[i], &map->places[next])))
            next = i;
    if (next == SIZE_MAX)
        return next;
    map->places[next].is_taken = true;
    map->taken[map->taken_count++] = next;
    for (size_t i = 0; i < map->count; i++) {
        Place *place = &map->places[i];
        double distance = place->is_taken ? INFINITY : distance_between(map, i, next);
        place->clearance = distance < place->clearance ? distance : place->clearance;
    }
    return next;
}

void shape_map_put_back(ShapeMap *map, size_t shape) {
    map->places[shape] = (Place){map->places[shape].weight, .clearance = CHOICE_SPACING};
    for (size_t i = 0; i < map->taken_count; i++)
        if (map->taken[i] == shape)
            map->taken[i] = map->taken[--map->taken_count];
}

size_t shape_map_nearest(const ShapeMap *map, size_t shape, size_t most, NearShape *nearest) {
    size_t count = 0;
    for (size_t i = 0; i < map->count; i++) {
        if (i == shape || !(map->places[i].is_taken || map->places[i].has_winner))
            continue;
        NearShape other = {i, distance_between(map, shape, i)};
        size_t place = count < most ? count++ : most;
        for (; place && other.distance < nearest[place - 1].distance; place--)
            if (place < most)
                nearest[place] = nearest[place - 1];
        if (place < most)
            nearest[place] = other;
    }
    return count;
}
