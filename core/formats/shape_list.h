// Lists of shapes in CSV or JSON; docs/files.md describes them. Every fault is an ERROR_INPUT that
// begins with its place.
#pragma once

#include "core/base/json.h"

enum { MOST_LISTED_SHAPES = 10000, LARGEST_SHAPE_LIST = 8 << 20 };

// Distinct shapes, each with the keys of `defaults` in their order.
typedef struct {
    const json_t *defaults; // borrowed; gives each key's kind, and the values that are left out
    json_t *shapes;
    json_t *given;   // each shape with only the keys that it was given
    json_t *places;  // a shape's text → where it was given
    json_t *by_keys; // for each set of keys that was given: [one such shape, {values' text: true}]
    json_t *ignored; // the headings of columns that mean nothing here
} ShapeList;

ShapeList shape_list_make(const json_t *defaults);
void shape_list_free(ShapeList *list);
#define AUTO_SHAPE_LIST __attribute__((cleanup(shape_list_free)))

// `given` holds some of the keys. Fails if the list has that shape already, or is full.
bool shape_list_add(ShapeList *list, json_t *given, const char *place, Error *error);
// These add at least one shape, or fail. `text` is as text_decode leaves it.
bool shape_list_load(ShapeList *list, const char *path, Error *error);
bool shape_list_parse(ShapeList *list, const char *name, const char *text, Error *error);

// Whether the shape has all the values that were given for one of the list's. An empty list admits
// every shape.
bool shape_list_admits(const ShapeList *list, const json_t *shape);

// For the readers of the formats.

// The shape key that a heading means, or NULL.
const char *shape_list_key(const ShapeList *list, const char *heading);
// Sets a key of `given` to the value, converted to the type of that key's default. Takes the
// reference, which may be NULL. False if the key cannot have the value.
bool shape_list_set(const ShapeList *list, json_t *given, const char *key, json_t *value);
bool shape_list_parse_csv(ShapeList *list, const char *name, const char *text, Error *error);
