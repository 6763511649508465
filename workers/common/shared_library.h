// A candidate's shared library in a runner. Failures are ERROR_INPUT.
#pragma once

#include "core/base/error.h"

void *shared_library_open(const char *binary, Error *error);
// Sets the function pointer at `slot`, to NULL if there is no such function.
bool shared_library_find(void *library, const char *name, void *slot, Error *error);
void shared_library_close(void *library); // harmless on NULL
