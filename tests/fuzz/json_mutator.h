// For a target whose input is JSON. Most changes of bytes break the syntax, so most of these change
// one value of the tree. Include it in one file only: libFuzzer finds the function by its name.
#pragma once

#include <string.h>

#include "core/base/json.h"
#include "core/device/random.h"
#include "tests/fuzz/target.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed);

// Appends [container, key or index, value] for every value below.
static void list_slots(json_t *container, json_t *slots) {
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach (container, key, value) {
        json_array_append_new(slots, json_pack("[OsO]", container, key, value));
        list_slots(value, slots);
    }
    json_array_foreach (container, index, value) {
        json_array_append_new(slots, json_pack("[OIO]", container, (json_int_t)index, value));
        list_slots(value, slots);
    }
}

static json_t *mutated_string(const json_t *old) {
    char text[512];
    string_copy_into(text, sizeof text, json_is_string(old) ? json_string_value(old) : "1");
    size_t length = LLVMFuzzerMutate((uint8_t *)text, strlen(text), sizeof text - 1);
    text[length] = '\0';
    return json_printable(text);
}

static json_t *odd_value(uint64_t choice) {
    static const char *const values[] = {"0",     "-1",  "0.5", "1e308", "9223372036854775807",
                                         "65537", "[]",  "{}",  "null",  "true",
                                         "\"\"",  "[[]]"};
    return json_loads(values[choice % COUNT_OF(values)], JSON_DECODE_ANY, NULL);
}

static void mutate_tree(json_t *root, unsigned seed) {
    json_auto_t *slots = json_array();
    list_slots(root, slots);
    size_t count = json_array_size(slots);
    if (!count)
        return;
    json_t *slot = json_array_get(slots, random_bits(seed, 0) % count);
    json_t *other = json_array_get(slots, random_bits(seed, 1) % count);
    json_t *container = json_array_get(slot, 0), *place = json_array_get(slot, 1);
    const char *key = json_string_value(place);
    size_t index = (size_t)json_integer_value(place);
    enum { REMOVE, ADD, COPY, NAME, ODD, EDIT, CHOICES = EDIT + 2 };
    uint64_t choice = random_bits(seed, 2) % CHOICES;
    json_t *value = choice == REMOVE ? NULL
                    : choice <= NAME ? json_deep_copy(json_array_get(other, choice == NAME ? 1 : 2))
                    : choice == ODD  ? odd_value(random_bits(seed, 3))
                                     : mutated_string(json_array_get(slot, 2));
    const char *other_key = json_string_value(json_array_get(other, 1));
    if (!key)
        (void)(!value          ? json_array_remove(container, index)
               : choice == ADD ? json_array_insert_new(container, index, value)
                               : json_array_set_new(container, index, value));
    else if (!value)
        json_object_del(container, key);
    else
        json_object_set_new(container, choice == ADD && other_key ? other_key : key, value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed) {
    json_auto_t *root = seed % 4 ? json_loadb((const char *)bytes, length, 0, NULL) : NULL;
    if (root)
        mutate_tree(root, seed);
    AUTO_FREE char *text = root ? json_dumps(root, JSON_COMPACT) : NULL;
    if (!text || strlen(text) > room)
        return LLVMFuzzerMutate(bytes, length, room);
    length = strlen(text);
    memcpy(bytes, text, length);
    return length;
}
