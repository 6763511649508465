// Limits the system calls that a process can make.
#pragma once

#include "core/base/error.h"

bool syscall_filter_is_available(void);
bool syscall_filter_enter(Error *error);
