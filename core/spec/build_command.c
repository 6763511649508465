#include "core/spec/build_command.h"

#include <string.h>

const char *const build_command_placeholders[] = {"source", "output",  "options",
                                                  "arch",   "scratch", NULL};

// The length of the name between braces that starts here, or 0.
static size_t name_length(const char *word, const char *next) {
    size_t length = 0;
    if (*next != '{' || (next > word && next[-1] == '$'))
        return 0;
    while (is_identifier_character(next[1 + length]))
        length++;
    return next[1 + length] == '}' ? length : 0;
}

bool build_command_expand(const char *word, const json_t *values, json_t *words, Error *error) {
    AUTO_TEXT Text text = {0};
    for (const char *next = word; *next;) {
        size_t length = name_length(word, next);
        if (!length) {
            text_append(&text, next++, 1);
            continue;
        }
        AUTO_FREE char *name = string_printf("%.*s", (int)length, next + 1);
        AUTO_FREE const char **known = json_names(values);
        json_t *value = json_object_get(values, name);
        if (!value)
            return fail_unknown(error, "placeholder", name, known);
        if (json_is_array(value) && length + 2 == strlen(word))
            return json_array_extend(words, value) == 0;
        if (json_is_array(value))
            text_add_strings(&text, value, " ");
        else
            text_add(&text, json_string_value(value));
        next += length + 2;
    }
    json_array_append_new(words, json_string_nocheck(text_string(&text)));
    return true;
}
