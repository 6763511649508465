// Compilers that each make one build and end. Each has a job folder, where compiler_main finds its
// recipe and leaves its output.
#pragma once

#include "workers/toolchains/toolchain.h"

extern const CompilerProcesses process_per_build;
