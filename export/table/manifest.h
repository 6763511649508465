// A Selection as JSON: the `json` format, the record that the other formats carry for `check`, and
// the content of a release. docs/export.md describes it.
#pragma once

#include "export/table/selection.h"

json_t *manifest_make(const Selection *selection);
// With the sources and the binaries.
json_t *manifest_for_release(const Selection *selection);

// Appends a manifest in ASCII that is safe in a C comment and in a Python string within '''.
void manifest_add_safely(Text *text, const json_t *manifest);
// Ends a file of C with a comment that holds the manifest, and a digest of the code before it.
void manifest_seal(Text *text, const Selection *selection);

// Free the selection whether or not this succeeds.
bool manifest_parse(const json_t *manifest, Selection *selection, Error *error);

typedef struct {
    Selection selection;
    bool edited; // the sealed code before its record differs in more than white space
} ExportedTable;

// A header for several kernels has a table for each. Any other file has one.
typedef struct {
    ExportedTable *tables;
    size_t count;
} ExportedFile;

bool exported_file_load(const char *path, ExportedFile *exported,
                        Error *error); // free it either way
void exported_file_free(ExportedFile *exported);
