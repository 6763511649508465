// Lets a parameter or a define of the spec replace a constant that the source fixes, with #define,
// constexpr, const or enum. Only the package's copy of the file is rewritten. The copy serves every
// configuration, keeps its line numbers, and means what the original does until a macro is passed.
#pragma once

#include "core/package/package.h"

// Rewrites the files that the package holds so far, which must be the kernel's alone.
void package_open_constants(Package *package);
// The macro that carries the value of a parameter or a define, given package_identifiers. The
// caller frees it.
char *macro_for(const json_t *identifiers, const char *name);
