// The parts of the confinement. A plan is what CONFINEMENT_VARIABLE holds:
// {"user" or null, "landlock", "seccomp", "readable": [path], "secrets": [path]}.
#pragma once

#include "workers/sandbox/confinement.h"

// The allowed variables that are set, and those named, as "NAME=value".
json_t *confinement_environment(const json_t *more_names, Error *error);
// The system's folders, and those of the compilers and libraries that the environment names.
// `python` is from python_inspect, or NULL.
json_t *confinement_toolchain_paths(const json_t *python);

bool landlock_is_available(void);
bool landlock_confines_signals(void);
bool landlock_enter(const json_t *plan, ConfinedFolders folders, Error *error);

bool seccomp_is_available(void);
bool seccomp_enter(Error *error);
