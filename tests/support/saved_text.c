#include "tests/support/saved_text.h"

#include <iconv.h>

const char *save_text(const char *name, const char *text, size_t way) {
    static const struct {
        const char *encoding, *mark, *line_end;
    } ways[WAYS_TO_SAVE] = {
        {"UTF-16LE", "\ufeff", "\r\n"}, {"UTF-16BE", "\ufeff", "\n"}, {"UTF-16LE", "\ufeff", "\r"},
        {"UTF-32BE", "\ufeff", "\r\n"}, {"UTF-32LE", "\ufeff", "\n"}, {"UTF-8", "\ufeff", "\r\n"},
        {"UTF-8", "\ufeff", "\n"},      {"UTF-8", "", "\r\n"},        {"UTF-8", "", "\r"}};
    AUTO_TEXT Text lines = {0};
    text_add(&lines, ways[way].mark);
    for (; *text; text++) {
        if (*text == '\n')
            text_add(&lines, ways[way].line_end);
        else
            text_append(&lines, text, 1);
    }
    size_t left = lines.length, room = 4 * left;
    AUTO_FREE char *saved = allocate(room, 1);
    char *from = lines.bytes, *to = saved;
    iconv_t converter = iconv_open(ways[way].encoding, "UTF-8");
    assert_int_equal(iconv(converter, &from, &left, &to, &room), 0);
    iconv_close(converter);
    Error error;
    expect(file_write(sandbox(name), saved, (size_t)(to - saved), &error), "%s", error.message);
    return sandbox(name);
}

const char *repeated(const char *piece, size_t count) {
    Text text = {0};
    while (count--)
        text_add(&text, piece);
    return keep(text_take(&text));
}
