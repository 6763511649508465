// Texts as editors save them.
#pragma once

#include "tests/support/harness.h"

enum { WAYS_TO_SAVE = 9 };

// Writes UTF-8 text into the sandbox with another encoding, mark or line end, and returns its path.
const char *save_text(const char *name, const char *text, size_t way);
const char *repeated(const char *piece, size_t count);
