// Text as people's editors and spreadsheets save it. Every fault is an ERROR_INPUT.
#pragma once

#include "core/base/error.h"

// Fills the empty `text` with the file, decoded. `what` names the file's kind in messages, and
// `largest` is a whole number of MiB.
bool text_file_read(const char *path, const char *what, size_t largest, Text *text, Error *error);
// Turns a file's bytes, which are UTF-8, UTF-16 or UTF-32, into UTF-8 that has no byte-order mark
// and no NUL, and whose lines end with "\n". `name` is for messages.
bool text_decode(const char *name, Text *text, Error *error);
// Fails, with the line and column, unless the text is UTF-8 without a NUL.
bool text_check_utf8(const char *name, const char *text, size_t length, Error *error);

// Both count from 1, and a column counts characters.
typedef struct {
    int line, column;
} TextPlace;
#define TEXT_START ((TextPlace){1, 1})
// The place of `to`, given that of `from`.
TextPlace text_place(TextPlace place, const char *from, const char *to);
