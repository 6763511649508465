// The names that users give to what is stored.
#pragma once

#include "core/base/error.h"

// `what` stands for it in the message.
bool name_check(const char *what, const char *name, Error *error);
// A name for a campaign that begins now; attempts count from 1. The caller frees it.
char *name_for_campaign(const char *kernel, int attempt);
