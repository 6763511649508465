// What jansson lacks. Getters return a neutral value for a missing or mistyped member.
#pragma once

#include <jansson.h>

#include "core/base/error.h"

const char *json_text_at(const json_t *object, const char *key); // "" if absent
json_int_t json_integer_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key); // NaN if absent or null
json_t *json_number_or_null(double value);                    // null unless finite
json_t *json_printable(const char *string);                   // accepts any bytes

// The key's value. If it is absent, `make` creates it. The key need not be UTF-8.
json_t *json_member_made(json_t *object, const char *key, json_t *(*make)(void));

// The end of the string that starts here, or of its line if it is not closed there.
const char *json_skip_string(const char *next);
// Whether brackets nest at most that deep. It need not be valid JSON.
bool json_nests_within(const char *text, size_t length, int depth);

// The strings of an array, or the keys of an object, ending with NULL. The caller frees the list;
// the strings stay the JSON's.
const char **json_names(const json_t *json);

// The position of the first equal item, or -1.
ptrdiff_t json_array_find(const json_t *array, const json_t *item);
// The same, but it appends an item that is absent. Takes the reference.
size_t json_array_intern(json_t *array, json_t *item);
// Appends a printable string, unless the array has it.
void json_add_note(json_t *notes, const char *format, ...) PRINTF_LIKE(2);
// The parts between separators, without blanks around them. They need not be UTF-8.
json_t *json_split(const char *text, const char *separators);
// Appends the strings of an array, with the separator between them.
void text_add_strings(Text *text, const json_t *strings, const char *separator);

// Appends JSON whose reals have the fewest digits that read back exactly. The members of the first
// `open_levels` levels stand on lines of their own.
void text_add_json(Text *text, const json_t *json, int open_levels);
// The same on one line. The caller frees it.
char *json_to_line(const json_t *json);
// The same, dense, and with large reals written out: jsonb would give 1e30 back as an integer that
// overflows.
char *json_to_storable_line(const json_t *json);
char *json_to_dense_line(const json_t *json); // without spaces
// Without spaces, and with each object's keys in order. Stored digests are of this form, so it
// never changes. The caller frees it.
char *json_to_canonical_line(const json_t *json);

// Appends a sentence for each member that differs between two objects. `what` is their kind.
void list_changed_members(json_t *changes, const char *what, const json_t *before,
                          const json_t *after);
