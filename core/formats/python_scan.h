// What a Python module imports, found without Python: so it covers every branch, and misses an
// import whose name is computed.
#pragma once

#include <jansson.h>

// Appends {"path", "relative"} for each file that an import could mean, such as "a/__init__.py" and
// "a/b.py" for `from a import b`. A relative one starts from the module's own folder.
void python_scan(const char *source, json_t *imports);
