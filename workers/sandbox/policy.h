// What a confined process may reach.
#pragma once

#include "core/base/json.h"

#define CONFINEMENT_VARIABLE "TILETUNE_CONFINEMENT"

// How a child is confined. The worker passes it to its children in CONFINEMENT_VARIABLE.
typedef struct {
    char *user; // to run as, or NULL
    bool uses_landlock, uses_seccomp;
    json_t *readable, *secrets; // arrays of real paths
} ConfinementPolicy;

char *confinement_policy_encode(const ConfinementPolicy *policy); // the caller frees it
bool confinement_policy_from_environment(ConfinementPolicy *policy, Error *error);
void confinement_policy_free(ConfinementPolicy *policy);
#define AUTO_CONFINEMENT_POLICY __attribute__((cleanup(confinement_policy_free)))

// The paths are absolute.
typedef struct {
    const char *scratch; // the supervisor's folder, to read
    const char *own;     // made within it, and the only one to write: no parent may read from it
    bool runs_kernels;   // and so needs the devices, and the files that came from the server
} ConfinedFolders;
