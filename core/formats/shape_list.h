// Lists of shapes in CSV, in JSON or as PyTorch's TunableOp records them; docs/files.md describes
// them. Every fault is an ERROR_INPUT that begins with its place.
#pragma once

#include "core/base/json.h"
#include "core/spec/spec.h"

enum { MOST_LISTED_SHAPES = 10000, LARGEST_SHAPE_LIST = 8 << 20 };
enum { UNCOUNTED = -1 }; // as calls: a new shape gets one, and a known one no more

// Distinct shapes, each with the keys of `defaults` in their order.
typedef struct {
    const json_t *defaults; // borrowed; gives each key's kind, and the values that are left out
    json_t *shapes;
    json_t *calls;    // of each shape
    json_t *given;    // each shape with only the keys that it was given
    json_t *places;   // a shape's text → its position
    json_t *by_keys;  // for each set of keys that was given: [one such shape, {values' text: true}]
    json_t *notes;    // what was ignored or set aside, as sentences for the user
    size_t row_count; // the shapes with their repeats
    bool has_calls;   // some shape was repeated, or came with a count
    const Spec *spec; // borrowed, and may be NULL
} ShapeList;

ShapeList shape_list_make(const json_t *defaults);
ShapeList shape_list_for(const Spec *spec); // its first shape gives the defaults
void shape_list_free(ShapeList *list);
#define AUTO_SHAPE_LIST __attribute__((cleanup(shape_list_free)))

// `given` holds some of the keys; the names of types in it are changed to the spec's. A shape that
// the list has already only gains the calls. Fails if the list is full.
bool shape_list_add(ShapeList *list, json_t *given, double calls, const char *place, Error *error);
// These fail if the file has no shape. `text` is as text_decode leaves it.
bool shape_list_load(ShapeList *list, const char *path, Error *error);
bool shape_list_parse(ShapeList *list, const char *name, const char *text, Error *error);

// Whether the shape has all the values that were given for one of the list's. An empty list admits
// every shape.
bool shape_list_admits(const ShapeList *list, const json_t *shape);

// For the readers of the formats.

// The shape key that a heading means, or NULL.
const char *shape_list_key(const ShapeList *list, const char *heading);
// Whether a heading that is no shape key means the number of calls.
bool is_heading_of_calls(const char *heading);
// Notes that a heading means nothing here. Fails if it may be a misspelling of a key that is not
// among those of `present`.
bool shape_list_ignore(ShapeList *list, const char *name, const char *heading,
                       const json_t *present, Error *error);
// Gives each type in the shape the name that the spec would use. Leaves other values alone.
void shape_list_rename_types(const ShapeList *list, json_t *given);
// Sets a key of `given` to the value, converted to the type of that key's default. Takes the
// reference, which may be NULL. False if the key cannot have the value.
bool shape_list_set(const ShapeList *list, json_t *given, const char *key, json_t *value);
bool shape_list_parse_csv(ShapeList *list, const char *name, const char *text, Error *error);
bool is_tunable_op_file(const char *text);
bool shape_list_parse_tunable_op(ShapeList *list, const char *name, const char *text, Error *error);
