// The long-lived Python children of a pool. Importing PyTorch and Triton takes longer than
// compiling most kernels, so each child compiles recipe after recipe, until one crashes it or takes
// too long. An answer raises SIGCHLD in the pool's process, as the end of any other compiler does.
#pragma once

#include "workers/toolchains/toolchain.h"

extern const CompilerProcesses python_compiler_processes;
