#pragma once

#include "core/formats/document.h"

// A string that begins so stands for a value that is not known yet, and goes on to ask for it.
#define GAP_MARK "FILL IN: "

// Fails with the place of each gap. `text` is the document's.
bool spec_has_no_gaps(Node root, const char *text);
