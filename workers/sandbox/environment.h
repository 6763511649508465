// The variables and the system's files that confined processes need.
#pragma once

#include "core/base/json.h"

// The allowed variables that are set, and those named, as "NAME=value".
json_t *confinement_environment(const json_t *more_names, Error *error);
// The system's folders, and those of the compilers and libraries that the environment names.
// `python` is from python_inspect, or NULL.
json_t *confinement_toolchain_paths(const json_t *python);
