// The names that users give to what is stored.
#pragma once

#include "core/base/error.h"

// `what` stands for it in the message.
// Stands for the newest release, and with ":KERNEL" after it for that kernel's newest.
#define LATEST_RELEASE "latest"
// NULL for any other name. Otherwise the kernel, which is "" if it names none.
const char *name_latest_kernel(const char *name);
bool name_check_new_release(const char *name, Error *error);

bool name_check(const char *what, const char *name, Error *error);
// A name for a campaign that begins now; attempts count from 1. The caller frees it.
char *name_for_campaign(const char *kernel, int attempt);
