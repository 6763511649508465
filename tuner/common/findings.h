// What `check` has found so far.
#pragma once

#include "core/base/json.h"

// Each is an array of sentences.
typedef struct {
    json_t *changes;  // these fail a check
    json_t *warnings; // these only under --strict
} Findings;
