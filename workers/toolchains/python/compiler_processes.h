// The long-lived Python children of a pool. Importing PyTorch and Triton takes longer than
// compiling most kernels, so each child compiles recipe after recipe, until one crashes it or takes
// too long. An answer raises SIGCHLD in the pool's process, as the end of any other compiler does.
#pragma once

#include <sys/types.h>

#include "core/base/json.h"

typedef struct PythonCompilers PythonCompilers;

// Borrows the two folders: the pool's, and that of the sources.
PythonCompilers *python_compilers_open(const char *folder, const char *sources, Error *error);
void python_compilers_close(PythonCompilers *python_compilers); // harmless on NULL

// Hands the recipe to an idle child, or else to a new one. Returns the child's id, or -1.
pid_t python_compilers_submit(PythonCompilers *python_compilers, json_t *recipe, Error *error);
// Whether that child has answered or ended. If so, `status` is as from a compiler that had exited.
bool python_compilers_collect(PythonCompilers *python_compilers, pid_t child, int *status,
                              Text *log, Text *binary, json_t **dependencies);
void python_compilers_kill(PythonCompilers *python_compilers, pid_t child);
// Appends the id of each child, busy or idle.
void python_compilers_list(const PythonCompilers *python_compilers, pid_t **children,
                           size_t *count);
