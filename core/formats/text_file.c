#include "core/formats/text_file.h"

#include <iconv.h>
#include <string.h>

#include "core/base/files.h"

TextPlace text_place(TextPlace place, const char *from, const char *to) {
    for (; from < to; from++) {
        place.line += *from == '\n';
        place.column = *from == '\n' ? 1 : place.column + ((*from & 0xc0) != 0x80);
    }
    return place;
}

// Converts as much as is valid, and leaves in `length` how many bytes were not. Without an
// `output` it only checks.
static bool convert(const char *from, const char *to, const char *bytes, size_t *length,
                    Text *output, Error *error) {
    iconv_t converter = iconv_open(to, from);
    if (converter == (iconv_t)-1) // NOLINT(performance-no-int-to-ptr)
        return fail_errno(error, ERROR_ENVIRONMENT, "iconv cannot read %s", from);
    char block[16384], *next = (char *)bytes;
    for (bool moved = true; moved && *length;) {
        char *end = block;
        size_t room = sizeof block;
        iconv(converter, &next, length, &end, &room);
        moved = end > block;
        if (output)
            text_append(output, block, (size_t)(end - block));
    }
    iconv_close(converter);
    return true;
}

static bool refuse(const char *name, const char *text, size_t offset, const char *cause,
                   Error *error) {
    TextPlace place = text_place(TEXT_START, text, text + offset);
    return fail(error, ERROR_INPUT, "%s:%d:%d: %s; save the file as UTF-8 text", name, place.line,
                place.column, cause);
}

bool text_check_utf8(const char *name, const char *text, size_t length, Error *error) {
    size_t before_nul = strnlen(text, length), invalid = before_nul;
    // libc has this pair built in, so it works in a confined process too.
    if (!convert("UTF-8", "WCHAR_T", text, &invalid, NULL, error))
        return false;
    // It lets through the codes beyond Unicode's last, which jansson does not.
    size_t valid = 0;
    for (const unsigned char *bytes = (const unsigned char *)text; valid < before_nul - invalid;
         valid++)
        if (bytes[valid] > 0xf4 || (bytes[valid] == 0xf4 && bytes[valid + 1] >= 0x90))
            break;
    return valid == length ||
           refuse(name, text, valid, text[valid] ? "this is not UTF-8" : "this is a NUL byte",
                  error);
}

// Without a mark, a first character that is ASCII gives UTF-16 away.
static const char *wide_encoding(const Text *text) {
    if (text->length >= 4 && memcmp(text->bytes, "\xff\xfe\0\0", 4) == 0)
        return "UTF-32LE";
    if (text->length >= 4 && memcmp(text->bytes, "\0\0\xfe\xff", 4) == 0)
        return "UTF-32BE";
    if (text->length < 2 || (!text->bytes[0] && !text->bytes[1]))
        return NULL;
    if (string_starts_with(text->bytes, "\xfe\xff") || !text->bytes[0])
        return "UTF-16BE";
    return string_starts_with(text->bytes, "\xff\xfe") || !text->bytes[1] ? "UTF-16LE" : NULL;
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

bool text_decode(const char *name, Text *text, Error *error) {
    const char *packed = packed_kind(text->bytes, text->length), *encoding = wide_encoding(text);
    if (packed)
        return fail(error, ERROR_INPUT, "%s: this is %s, not text; unpack it%s", name, packed,
                    *text->bytes == 'P' ? ", or save a workbook as CSV" : "");
    size_t invalid = 0;
    if (encoding) {
        AUTO_TEXT Text wide = *text;
        *text = (Text){0};
        invalid = wide.length;
        if (!convert(encoding, "UTF-8", wide.bytes, &invalid, text, error))
            return false;
    }
    drop_mark_and_returns(text);
    AUTO_FREE char *cause = invalid ? string_printf("this is not %s", encoding) : NULL;
    return text_check_utf8(name, text_string(text), text->length, error) &&
           (!invalid || refuse(name, text_string(text), text->length, cause, error));
}

bool text_file_read(const char *path, const char *what, size_t largest, Text *text, Error *error) {
    return file_read_within(path, what, largest, text, error) && text_decode(path, text, error);
}
