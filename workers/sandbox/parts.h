// Shared by the files of the confinement.
#pragma once

#include "workers/sandbox/confinement.h"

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

// The allowed variables that are set, and those named, as "NAME=value".
json_t *confinement_environment(const json_t *more_names, Error *error);
// The system's folders, and those of the compilers and libraries that the environment names.
// `python` is from python_inspect, or NULL.
json_t *confinement_toolchain_paths(const json_t *python);

bool landlock_is_available(void);
bool landlock_confines_signals(void);
bool landlock_enter(const ConfinementPolicy *policy, ConfinedFolders folders, Error *error);

bool syscall_filter_is_available(void);
bool syscall_filter_enter(Error *error);
