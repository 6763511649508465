// The files and folders that a compiler's arguments name: search paths, and forced includes.
#pragma once

#include "core/base/json.h"

// Each is an array of strings. Paths are as the arguments give them, so they may be relative.
typedef struct {
    json_t *quote_folders;   // searched first, and only for "name"
    json_t *folders;         // then these, in order
    json_t *forced;          // includes that come before the source
    json_t *library_folders; // -L
    json_t *libraries;       // the names after -l
    json_t *operands;        // the other words that may name a file, response files too
    json_t *macros;          // what follows each -D
} CompilerFlags;

// Response files are looked for from `folder`.
CompilerFlags compiler_flags_read(const json_t *words, const char *folder);
void compiler_flags_free(CompilerFlags *flags);
#define AUTO_COMPILER_FLAGS __attribute__((cleanup(compiler_flags_free)))

// Where an include, as source_scan lists it, is looked for, in order. The compiler's own folders
// are left out.
json_t *compiler_flags_places(const CompilerFlags *flags, const char *includer,
                              const json_t *include);

// $CC as words, since it may be "ccache gcc"; or else "cc".
json_t *c_compiler_words(void);
// The flags that the environment adds to the C compiler's or to nvcc's, CPATH and the like too.
json_t *environment_flags(bool for_nvcc);
