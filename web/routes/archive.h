// Several files as one download.
#pragma once

#include "core/base/file_set.h"

// Appends a gzipped tar archive. The paths must be relative. The same files give the same bytes.
void archive_write(const Files *files, Text *archive);
