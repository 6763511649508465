// Files that belong together, held in memory until all are ready. A zeroed set is empty.
#pragma once

#include "core/base/error.h"

typedef struct {
    char *path; // NULL for stdout
    Text content;
} File;

typedef struct {
    File *items;
    size_t count;
} Files;

// The content, which is empty, stays at this address until the next file is added.
Text *files_add(Files *files, const char *path);
// Replaces each atomically, and none until all have been written out in full.
bool files_replace(const Files *files, Error *error);
void files_free(Files *files);
