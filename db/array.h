// For this folder: one column of many rows, as a PostgreSQL array in binary form. The server reads
// these several times faster than JSON.
#pragma once

#include <stdint.h>

#include "core/base/text.h"

// The values are PostgreSQL's type identifiers.
typedef enum {
    SQL_BIGINT = 20,
    SQL_TEXT = 25,
    SQL_JSON = 114,
    SQL_FLOAT8 = 701,
    SQL_JSONB = 3802,
} SqlType;

// A zeroed one is empty, and takes the type of its first item. Do not send an empty one.
typedef struct {
    Text bytes;
    uint32_t count;
} SqlArray;

void sql_array_add_integer(SqlArray *array, int64_t value);
void sql_array_add_real(SqlArray *array, double value);                   // null unless finite
void sql_array_add_text(SqlArray *array, SqlType type, const char *text); // NULL gives null
void sql_array_free(SqlArray *array);
