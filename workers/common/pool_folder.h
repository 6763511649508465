// The layout of the folder that a pool of compilers shares with its runner.
#pragma once

#include "core/base/files.h"
#include "core/package/package.h"

// Where the package's sources are unpacked. The caller frees it.
static inline char *pool_sources_folder(const Package *package, const char *pool_folder) {
    AUTO_FREE char *root = path_join(pool_folder, "sources");
    return package_unpacked_folder(package, root);
}
