// From a path to a Spec.
#pragma once

#include "core/spec/spec.h"

enum { LARGEST_SPEC = 8 << 20 };

// `path` names the file in messages. Opens no file.
Spec *spec_parse(const char *path, const char *text, size_t length, Error *error);
// Also takes a T1 file, which gives a Spec with nothing but parameters and constraints.
Spec *spec_parse_space(const char *path, const char *text, size_t length, Error *error);
// Also takes a T1 file, and translates it whole.
Spec *spec_parse_or_translate(const char *path, const char *text, size_t length, Error *error);

typedef Spec *SpecParser(const char *path, const char *text, size_t length, Error *error);
// Reads a recording, or else a file that the parser takes, and nothing that it refers to. The
// parser gets UTF-8, however the file was saved.
Spec *spec_load(const char *path, SpecParser *parser, Error *error);
