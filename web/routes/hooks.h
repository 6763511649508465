// Work that the server needs done, and that only the rest of the program can do. Any thread may
// call these, and each may be NULL.
#pragma once

#include "export/table/selection.h"

typedef struct {
    // Gives a selection what its library needs from a compiler: binaries, or `source_facts`.
    bool (*gather_binaries)(Selection *selection, Error *error);
    // Finds the faults of shapes before a worker does. `devices` is as in SubmitOptions.
    bool (*check_shapes)(const Package *package, const json_t *shapes, const json_t *devices,
                         Error *error);
} Hooks;
