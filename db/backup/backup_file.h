// The lines of a gzipped backup.
#pragma once

#include <zlib.h>

#include "core/base/json.h"

enum { BACKUP_FORMAT = 1 };
#define BACKUP_MARK "tiletune_backup"
#define END_OF_ROWS "\\.\n" // COPY doubles each backslash, so no row is this

// A whole line, or as much as fits one read. Fails at the end of the file.
bool backup_read_part(gzFile file, Text *part, Error *error);
json_t *backup_read_object(gzFile file, Error *error);
json_t *backup_read_header(gzFile file, Error *error);
bool backup_read_end(gzFile file, Error *error); // only this checks the checksum

bool backup_add(gzFile file, const char *bytes, size_t length, Error *error);
bool backup_add_object(gzFile file, json_t *object, Error *error); // takes the reference

// `columns` are names. Returns NULL unless each is a plain one. The caller frees it.
char *backup_copy_statement(const char *table, const json_t *columns, const char *direction);
