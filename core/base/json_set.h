// Distinct JSON values in the order in which they came, for lists too long for json_array_intern.
#pragma once

#include <jansson.h>
#include <stddef.h>

// A zeroed one is empty. Others may read `items`.
typedef struct {
    json_t *items;
    json_t *places; // an item's canonical line → its position
} JsonSet;

void json_set_free(JsonSet *set);
#define AUTO_JSON_SET __attribute__((cleanup(json_set_free)))

// The item's position. It is appended if it is absent. Takes the reference.
size_t json_set_add(JsonSet *set, json_t *item);
ptrdiff_t json_set_find(const JsonSet *set, const json_t *item); // -1 if it is absent
