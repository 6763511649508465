#include "core/base/json.h"

#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

const char *json_text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_int_t json_integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

double json_number_at(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

json_t *json_member_made(json_t *object, const char *key, json_t *(*make)(void)) {
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, make());
    return json_object_get(object, key);
}

json_t *json_number_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_printable(const char *string) {
    AUTO_FREE char *clean = string_printable(string, SIZE_MAX);
    return json_string(clean);
}

const char *json_skip_string(const char *next) {
    for (next++; *(next += strcspn(next, "\"\\\n")) == '\\';)
        next += next[1] ? 2 : 1;
    return next + (*next == '"');
}

bool json_nests_within(const char *text, size_t length, int depth) {
    bool quoted = false;
    for (size_t i = 0; i < length && depth >= 0; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else
            depth += (text[i] == ']' || text[i] == '}') - (text[i] == '[' || text[i] == '{');
    }
    return depth >= 0;
}

const char **json_names(const json_t *json) {
    const char **names =
        allocate(json_array_size(json) + json_object_size(json) + 1, sizeof *names);
    size_t count = 0, index;
    const char *key;
    json_t *member;
    json_array_foreach (json, index, member)
        names[count++] = json_string_value(member);
    json_object_foreach ((json_t *)json, key, member)
        names[count++] = key;
    return names;
}

ptrdiff_t json_array_find(const json_t *array, const json_t *item) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return (ptrdiff_t)i;
    return -1;
}

size_t json_array_intern(json_t *array, json_t *item) {
    ptrdiff_t found = json_array_find(array, item);
    if (found < 0)
        json_array_append(array, item);
    json_decref(item);
    return found < 0 ? json_array_size(array) - 1 : (size_t)found;
}

json_t *json_split(const char *text, const char *separators) {
    json_t *words = json_array();
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators), kept = length;
        while (kept && isblank((unsigned char)text[kept - 1]))
            kept--;
        size_t lead = kept ? strspn(text, " \t") : 0;
        json_array_append_new(words, json_stringn_nocheck(text + lead, kept - lead));
        text += length;
    }
    return words;
}

void text_add_strings(Text *text, const json_t *strings, const char *separator) {
    for (size_t i = 0; i < json_array_size(strings); i++)
        text_printf(text, "%s%s", i ? separator : "",
                    json_string_value(json_array_get(strings, i)));
}

void json_add_note(json_t *notes, const char *format, ...) {
    AUTO_TEXT Text note = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&note, format, arguments);
    va_end(arguments);
    json_array_intern(notes, json_printable(text_string(&note)));
}

void list_changed_members(json_t *changes, const char *what, const json_t *before,
                          const json_t *after) {
    json_auto_t *both = json_object();
    json_object_update(both, (json_t *)before);
    json_object_update(both, (json_t *)after);
    const char *key;
    json_t *unused;
    json_object_foreach (both, key, unused) {
        const json_t *old = json_object_get(before, key), *new = json_object_get(after, key);
        if (!json_equal(old, new))
            json_array_append_new(changes, json_sprintf("%s \"%s\" %s", what, key,
                                                        !old  ? "is new"
                                                        : new ? "has changed"
                                                              : "is gone"));
    }
}
