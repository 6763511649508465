// One line of a tuned table in C: a row or a default.
#pragma once

#include "export/table/selection.h"

typedef struct {
    const Entry *entry; // where it was measured; NULL for the default of a plain header
    const Row *row;     // NULL for a default
    json_t *config;
    double error, scaled_error; // the latter is the worst on any shape; see export/table/reach.h
    ErrorInputs inputs;
    size_t config_index, rule;
} Line;
