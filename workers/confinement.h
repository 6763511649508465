// Keeps a fleet worker's compilers and kernels from its secrets. The worker starts its children
// with a clean environment that names the confinement, and each compiler and runner enters it
// before it reads any submitted code.
#pragma once

#include "core/json.h"

// Borrowed. NULL means none.
typedef struct {
    const char *user;        // to run them as; otherwise Landlock must hold
    bool waived;             // go on with neither
    const json_t *variables; // names of more environment variables to pass on
    const json_t *readable;  // more files and folders that they may read
    const char *secret;      // a file that must be out of their reach
} ConfinementRequest;

// Chooses the confinement, and proves with a child that it keeps the secret. Gives the environment
// for the worker's children as an array of "NAME=value", and in `description` what holds, which the
// caller frees. Fails if nothing holds and that was not waived.
json_t *confinement_prepare(const ConfinementRequest *request, char **description, Error *error);
