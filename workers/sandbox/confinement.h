// Keeps a fleet worker's compilers and kernels from its secrets. The worker starts its children
// with a clean environment that names the confinement, and each compiler and runner enters it
// before it reads any submitted code.
#pragma once

#include "workers/sandbox/policy.h"

#define CONFINEMENT_PROOF "--prove-confinement" // stands in for a compiler's job folder

// Borrowed. NULL means none.
typedef struct {
    const char *user;        // to run them as; otherwise Landlock must hold
    bool waived;             // go on with neither
    const json_t *variables; // names of more environment variables to pass on
    const json_t *readable;  // more files and folders that they may read
    const char *secret;      // a file that must be out of their reach
} ConfinementRequest;

// Chooses the confinement, and tests with a child that it hides the secret. Returns the environment
// for the worker's children as an array of "NAME=value", and in `description` what holds, which the
// caller frees. Fails if nothing holds and that was not waived. With a user it sets the umask, so
// that they can read what the worker writes for them.
json_t *confinement_prepare(const ConfinementRequest *request, char **description, Error *error);

// Whether this process's environment names a confinement.
bool confinement_is_named(void);

// Enters the named confinement permanently. Call it before any thread starts.
bool confinement_enter(ConfinedFolders folders, Error *error);

// The child of confinement_prepare: enters, and tries to reach what it must not.
bool confinement_prove(Error *error);
