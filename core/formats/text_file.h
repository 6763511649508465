// Text as people's editors and spreadsheets save it. Every fault is an ERROR_INPUT.
#pragma once

#include "core/base/error.h"

// Fills the empty `text` with the file, decoded. `what` names the file's kind in messages, and
// `largest` is a whole number of MiB.
bool text_file_read(const char *path, const char *what, size_t largest, Text *text, Error *error);
// Turns a file's bytes into UTF-8 with no byte-order mark, no NUL, and "\n" at the ends of lines.
// The mark gives the encoding; without one it is UTF-8. Messages give `name`, line and column.
bool text_decode(const char *name, Text *text, Error *error);
// The same for a file that may be cut off: an incomplete last character is dropped.
bool text_decode_partial(const char *name, Text *text, Error *error);
// The same for text that must be UTF-8 already, such as a stored spec.
bool text_decode_utf8(const char *name, Text *text, Error *error);
// Paths are sent and stored in JSON, so they must be UTF-8. `what` names the file's kind.
bool path_check_utf8(const char *what, const char *path, Error *error);

// Both count from 1, and a column counts characters.
typedef struct {
    int line, column;
} TextPlace;
#define TEXT_START ((TextPlace){1, 1})
// The place of `to`, given that of `from`.
TextPlace text_place(TextPlace place, const char *from, const char *to);
