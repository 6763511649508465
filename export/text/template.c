#include "export/text/template.h"

#include <string.h>

// Moves past the name.
static const json_t *take_hole(const char **next, const json_t *holes) {
    bool braced = **next == '{';
    const char *name = *next + braced;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz_");
    *next = name + length + braced;
    return json_object_getn(holes, name, length);
}

void template_fill(Text *text, const char *pattern, const char *prefix, const json_t *holes) {
    for (const char *next = pattern; *next;) {
        size_t plain = strcspn(next, "@$");
        text_append(text, next, plain);
        next += plain;
        if (*next == '@') {
            text_add(text, prefix);
            next++;
        } else if (string_starts_with(next, "$?")) {
            next += 2;
            bool filled = json_string_length(take_hole(&next, holes));
            next += filled ? *next == ' ' : strcspn(next, "\n") + 1;
        } else if (*next) {
            next++;
            const json_t *hole = take_hole(&next, holes);
            text_append(text, hole ? json_string_value(hole) : "", json_string_length(hole));
        }
    }
}

void template_take(json_t *holes, const char *name, Text *text) {
    AUTO_TEXT Text whole = {0};
    text_add(&whole, json_text_at(holes, name));
    text_add(&whole, text_string(text));
    // A kernel's source need not be UTF-8.
    json_object_set_new(holes, name, json_string_nocheck(text_string(&whole)));
    text_free(text);
}

void template_add(json_t *holes, const char *name, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    template_take(holes, name, &text);
}
