// What the API needs from parts of the program that web/ may not include. Any thread may call the
// functions, and each of them may be NULL.
#pragma once

#include "export/table/selection.h"

typedef struct {
    // Gives a selection what its library needs from a compiler: binaries, or `source_facts`.
    bool (*gather_binaries)(Selection *selection, Error *error);
    // Finds the faults of shapes before a worker does. `devices` is as in SubmitOptions.
    bool (*check_shapes)(const Package *package, const json_t *shapes, const json_t *devices,
                         Error *error);
    const char *const *strategy_names; // the default first; ends with NULL
} Hooks;
