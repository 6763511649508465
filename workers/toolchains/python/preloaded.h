// A worker's process that has imported PyTorch, and on a GPU Triton too. Compilers and runners
// start as copies of it, so the worker pays for those imports once, however many campaigns and
// crashes follow. It runs no submitted code and never opens a GPU. Each copy enters its own
// confinement, as a new process would. tiletune_preloaded.py is the other end.
#pragma once

#include "core/base/process.h"
#include "core/plan/recipe.h"

// In the worker, which has at most one, and ends it on exit.

// Starts it if the project can use it, and it is not running yet. Without it, children start anew.
void preloaded_request(const Project *project, const char *pool_folder);
// While it imports, a new child would only do the same beside it.
bool preloaded_is_awaited(void);
// As process_start, for a command of the form THIS_PROGRAM internal ..., which inherits the
// environment and names its folder, its output and a descriptor to pass.
pid_t preloaded_start(const Command *command, Error *error);

// In the process itself. Each copy calls `run` with the words that follow "internal".
typedef bool InternalCommand(int count, char *const *words, Error *error);
bool preloaded_main(const char *pool_folder, const char *libraries, InternalCommand *run,
                    Error *error);
