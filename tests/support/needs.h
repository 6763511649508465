// What a test may need of the machine. Each skips the test if that is absent, and CI fails on a
// skip that .ci/allowed-skips.txt does not list.
#pragma once

#include "tests/support/harness.h"

void need_program(const char *name);
void need_modules(const char *modules); // of python3, as in "torch, triton"
void need_python(const char *modules);  // the same, for tests in which tiletune itself loads them
// For a test whose verdict depends on how long something takes. Call it first: while other programs
// are running it ends the test, which tests/run.sh then runs alone.
void need_quiet_machine(void);
void need_nvcc(void);
void need_nvrtc(void);
// For a test of a kernel that is slow to compile, not of compiling itself. Its home takes the
// compile cache that $TILETUNE_TEST_COMPILE_CACHE names, which outlives the run.
void use_lasting_compile_cache(void);
// Also lets other users into the sandbox.
void need_root(void);
const char *cuda_include(void);      // the toolkit's headers, and NVRTC with them
const char *cuda_stubs_option(void); // lets a linker find -lcuda with no driver installed
// A file of the data that is not in the repository ($TILETUNE_TEST_DATA).
const char *outside_data(const char *name);
