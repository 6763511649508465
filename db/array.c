#include "db/array.h"

#include <endian.h>
#include <math.h>
#include <string.h>

enum { NULL_LENGTH = -1, JSONB_VERSION = 1 };

// Big-endian, like every number that follows it.
typedef struct {
    uint32_t dimensions, may_have_nulls, type, count, first_index;
} Header;

static void begin_item(SqlArray *array, SqlType type, int32_t length) {
    Header header = {htobe32(1), htobe32(1), htobe32(type), htobe32(++array->count), htobe32(1)};
    if (array->bytes.length)
        memcpy(array->bytes.bytes, &header, sizeof header);
    else
        text_append(&array->bytes, &header, sizeof header);
    text_append(&array->bytes, &(uint32_t){htobe32((uint32_t)length)}, sizeof(uint32_t));
}

static void add_bits(SqlArray *array, SqlType type, uint64_t bits) {
    begin_item(array, type, sizeof bits);
    text_append(&array->bytes, &(uint64_t){htobe64(bits)}, sizeof bits);
}

void sql_array_add_integer(SqlArray *array, int64_t value) {
    add_bits(array, SQL_BIGINT, (uint64_t)value);
}

void sql_array_add_real(SqlArray *array, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (isfinite(value))
        add_bits(array, SQL_FLOAT8, bits);
    else
        begin_item(array, SQL_FLOAT8, NULL_LENGTH);
}

void sql_array_add_text(SqlArray *array, SqlType type, const char *text) {
    begin_item(array, type, text ? (int32_t)strlen(text) + (type == SQL_JSONB) : NULL_LENGTH);
    if (text && type == SQL_JSONB)
        text_append(&array->bytes, &(char){JSONB_VERSION}, 1);
    if (text)
        text_add(&array->bytes, text);
}

void sql_array_free(SqlArray *array) {
    text_free(&array->bytes);
    array->count = 0;
}
