#include "core/formats/text_file.h"

#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>

#include "core/base/files.h"

TextPlace text_place(TextPlace place, const char *from, const char *to) {
    for (; from < to; from++) {
        place.line += *from == '\n';
        place.column = *from == '\n' ? 1 : place.column + ((*from & 0xc0) != 0x80);
    }
    return place;
}

// Appends the UTF-8 of the bytes up to the first invalid one, and returns ICU's status.
static UErrorCode convert(const char *encoding, const char *bytes, size_t length, Text *text) {
    enum { BLOCK = 4096 };
    UErrorCode status = U_ZERO_ERROR;
    UConverter *reader = ucnv_open(encoding, &status), *writer = ucnv_open("UTF-8", &status);
    ucnv_setToUCallBack(reader, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &status);
    const char *end = bytes + length;
    for (bool more = U_SUCCESS(status); more; more = status == U_BUFFER_OVERFLOW_ERROR) {
        UChar wide[BLOCK], *wide_end = wide;
        const UChar *wide_start = wide;
        char narrow[4 * BLOCK], *narrow_end = narrow;
        UErrorCode written = status = U_ZERO_ERROR;
        ucnv_toUnicode(reader, &wide_end, wide + BLOCK, &bytes, end, NULL, true, &status);
        ucnv_fromUnicode(writer, &narrow_end, narrow + sizeof narrow, &wide_start, wide_end, NULL,
                         false, &written);
        text_append(text, narrow, (size_t)(narrow_end - narrow));
    }
    ucnv_close(reader);
    ucnv_close(writer);
    return status;
}

static void drop_mark_and_returns(Text *text) {
    if (!text->length)
        return;
    const char *next = string_after_byte_order_mark(text->bytes), *end = text->bytes + text->length;
    for (text->length = 0; next < end; next++)
        if (*next != '\r' || next[1] != '\n')
            text->bytes[text->length++] = (char)(*next == '\r' ? '\n' : *next);
    text->bytes[text->length] = '\0';
}

static bool decode_as(const char *encoding, const char *name, Text *text, bool may_be_cut,
                      Error *error) {
    AUTO_TEXT Text bytes = *text;
    *text = (Text){0};
    UErrorCode status = convert(encoding, text_string(&bytes), bytes.length, text);
    drop_mark_and_returns(text);
    const char *start = text_string(text), *end = start + strlen(start);
    bool has_nul = end < start + text->length;
    if (!has_nul && (U_SUCCESS(status) || (may_be_cut && status == U_TRUNCATED_CHAR_FOUND)))
        return true;
    TextPlace place = text_place(TEXT_START, start, end);
    return fail(error, ERROR_INPUT, "%s:%d:%d: this is %s%s; save the file as UTF-8 text", name,
                place.line, place.column, has_nul ? "a NUL byte, " : "not ",
                has_nul ? "as in binary data or UTF-16 without a byte-order mark" : encoding);
}

static bool decode(const char *name, Text *text, bool may_be_cut, Error *error) {
    const char *packed = packed_kind(text->bytes, text->length);
    if (packed)
        return fail(error, ERROR_INPUT, "%s: this is %s, not text; unpack it%s", name, packed,
                    *text->bytes == 'P' ? ", or save a workbook as CSV" : "");
    UErrorCode status = U_ZERO_ERROR;
    const char *marked =
        ucnv_detectUnicodeSignature(text_string(text), (int32_t)text->length, NULL, &status);
    return decode_as(marked ? marked : "UTF-8", name, text, may_be_cut, error);
}

bool text_decode(const char *name, Text *text, Error *error) {
    return decode(name, text, false, error);
}

bool text_decode_partial(const char *name, Text *text, Error *error) {
    return decode(name, text, true, error);
}

bool text_decode_utf8(const char *name, Text *text, Error *error) {
    return decode_as("UTF-8", name, text, false, error);
}

bool path_check_utf8(const char *what, const char *path, Error *error) {
    AUTO_TEXT Text decoded = {0};
    if (U_SUCCESS(convert("UTF-8", path, strlen(path), &decoded)))
        return true;
    AUTO_FREE char *shown = string_printable(path, SIZE_MAX);
    return fail(error, ERROR_INPUT, "the path of %s \"%s\" is not UTF-8; rename it", what, shown);
}

bool text_file_read(const char *path, const char *what, size_t largest, Text *text, Error *error) {
    return file_read_within(path, what, largest, text, error) && text_decode(path, text, error);
}
