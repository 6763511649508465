// Using a table that `export --format triton` wrote: `run`, `tiletune.apply` and `check`.
#pragma once

#include "tuner/common/findings.h"

// Whether the file claims to be such a table.
bool is_triton_table(const char *path);

// What the hooks need to apply it: {"table", "content", "misses"}. `misses` may be NULL for the
// default, a folder beside the table.
json_t *triton_table_settings(const char *path, const char *misses, Error *error);

// Turns the records in a folder of misses into specs.
bool triton_misses_write(const char *folder, Error *error);

typedef struct {
    const char *table;
    const char *misses; // may be NULL
    bool strict;
    char *const *command;
} RunRequest;

// If the command fails, the error has its exit status.
bool triton_table_run(const RunRequest *request, Error *error);

// Compares the table with the Triton and the sources that Python would find. `folder` is where the
// captured command ran. Returns the kernels' names, which the caller frees.
char *triton_table_check(const char *path, const char *folder, Findings *findings, Error *error);
