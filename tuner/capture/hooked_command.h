// Running a user's command so that each Python process in it loads python/tiletune/_triton/.
#pragma once

#include "core/base/json.h"

// A temporary folder with those modules, as the package _tiletune. The caller removes the folder
// and frees its path.
char *hooks_write(Error *error);

// `settings` are for the hooks: see startup.py. The command shares this process's terminal and gets
// its signals. Fails only if it cannot start; `status` is as a shell would give it.
bool hooked_command_run(const char *hooks, const json_t *settings, char *const *command,
                        int *status, Error *error);

// For a status other than 0, fails without a message, so that tiletune exits with it.
bool pass_on_status(int status, Error *error);
