// What only a compiler can tell about the source of a C kernel's library.
#pragma once

#include "export/table/selection.h"

// Sets the selection's `source_facts`, and fails if its library would be broken. It does nothing
// for other kernels.
bool library_inspect_source(Selection *selection, Error *error);
// The same, writing only in that folder.
bool library_inspect_source_in(Selection *selection, const char *folder, Error *error);
