// Models by their names on the Hugging Face hub.
#pragma once

#include "core/base/error.h"

// A path stays as it is. For OWNER/NAME, it downloads the config and gives its folder. The caller
// frees it. NULL on failure.
char *hub_find_config(const char *given, Error *error);
