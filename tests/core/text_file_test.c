#include "core/formats/text_file.h"

#include "tests/support/saved_text.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static const char *decoded(const char *bytes, size_t length, bool may_be_cut) {
    AUTO_TEXT Text text = {0};
    text_append(&text, bytes, length);
    Error error;
    bool read = (may_be_cut ? text_decode_partial : text_decode)("f", &text, &error);
    return format("%s", read ? text_string(&text) : error.message);
}

// The odd length puts a surrogate pair across the end of one of the converter's blocks.
TEST(a_long_text_keeps_every_character) {
    const char *meant = repeated("\u00e9\U0001F680\u20ac\n", 20000);
    for (size_t way = 0; way < WAYS_TO_SAVE; way++) {
        AUTO_TEXT Text text = {0};
        Error error;
        expect(text_file_read(save_text("long", meant, way), "file", 1 << 20, &text, &error), "%s",
               error.message);
        assert_string_equal(text.bytes, meant);
    }
}

TEST(what_is_not_text_is_refused_with_its_place_and_cause) {
    static const struct {
        const char *bytes;
        size_t length;
        const char *message;
    } cases[] = {
        {BYTES("a\0b\0"), "f:1:2: this is a NUL byte, as in binary data or UTF-16 without"},
        {BYTES("\0a\0b"), "f:1:1: this is a NUL byte"},
        {BYTES("a\r\n\xc3\xa9\xe9 "), "f:2:2: this is not UTF-8; save the file as UTF-8"},
        {BYTES("a\xc3"), "f:1:2: this is not UTF-8"},
        {BYTES("\xed\xa0\x80"), "f:1:1: this is not UTF-8"},
        {BYTES("\xf4\x90\x80\x80"), "f:1:1: this is not UTF-8"},
        {BYTES("\xff\xfex\0\n\0\0\xd8y\0"), "f:2:1: this is not UTF-16LE"},
        {BYTES("\xfe\xff\0x\0"), "f:1:2: this is not UTF-16BE"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(decoded(cases[i].bytes, cases[i].length, false), cases[i].message);
}

TEST(a_cut_file_loses_only_its_incomplete_character) {
    assert_string_equal(decoded(BYTES("x\xe2\x82"), true), "x");
    assert_string_equal(decoded(BYTES("\xff\xfex\0y"), true), "x");
    expect_text(decoded(BYTES("x\xe2\x82y"), true), "this is not UTF-8");
}

RUN_TESTS(T(a_long_text_keeps_every_character),
          T(what_is_not_text_is_refused_with_its_place_and_cause),
          T(a_cut_file_loses_only_its_incomplete_character))
