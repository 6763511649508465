// The Python that kernels run in: $TILETUNE_PYTHON, or else python3 in PATH. Nothing of it is
// needed to build tiletune.
#pragma once

#include "core/base/json.h"

// {"description": its version and those of the array libraries, "executable", "library": the path
// of its libpython or null, "user_base", "paths": all that it reads} It also sets $TILETUNE_PYTHON
// to that executable, so call it before any thread starts.
json_t *python_inspect(Error *error);
// The description alone, if that Python can run kernels. The caller frees it.
char *python_describe(Error *error);

// Notes the variables that steer what Python and Triton compile, in a record of
// core/package/dependencies.h.
void python_add_variables(json_t *record);
// The record's modules as they are now, as a record.
json_t *python_modules_now(const json_t *record, Error *error);

// Writes tiletune's own modules under a pool's folder, where the two below find them.
bool python_write_support(const char *pool_folder, Error *error);
// Serves as a compiler to the end. `own` is a folder that it may write.
bool python_become_compiler(const char *pool_folder, const char *own, Error *error);
// Runs one of those modules as a script within this process, to its end. Only once in a process.
bool python_run_within(const char *pool_folder, const char *script, const char *argument,
                       Error *error);
// For a process that has an interpreter already. The two above then run their scripts in it.
typedef bool ScriptRunner(const char *path, const char *argument);
void python_use_running(ScriptRunner *run_script);
