#include "core/json.h"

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

json_t *json_number_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_printable(const char *string) {
    AUTO_FREE char *clean = string_printable(string, SIZE_MAX);
    return json_string(clean);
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

typedef struct {
    int open_levels;
    bool spells_out_large_reals;
} Layout;

static void add_json(Text *text, const json_t *json, int depth, Layout layout);

static void add_container(Text *text, const json_t *json, int depth, Layout layout) {
    bool is_object = json_is_object(json);
    size_t count = json_array_size(json) + json_object_size(json);
    bool open = depth < layout.open_levels && count > 0;
    void *member = json_object_iter((json_t *)json);
    text_add(text, is_object ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (open)
            text_printf(text, "%s\n%*s", i ? "," : "", 2 * depth + 2, "");
        else if (i)
            text_add(text, ", ");
        if (is_object) {
            json_auto_t *key = json_string(json_object_iter_key(member));
            add_json(text, key, 0, layout);
            text_add(text, ": ");
        }
        add_json(text, is_object ? json_object_iter_value(member) : json_array_get(json, i),
                 depth + 1, layout);
        member = json_object_iter_next((json_t *)json, member);
    }
    if (open)
        text_printf(text, "\n%*s", 2 * depth, "");
    text_add(text, is_object ? "}" : "]");
}

static void add_json(Text *text, const json_t *json, int depth, Layout layout) {
    if (json_is_object(json) || json_is_array(json)) {
        add_container(text, json, depth, layout);
    } else if (layout.spells_out_large_reals && fabs(json_real_value(json)) >= 1e15) {
        text_printf(text, "%.1f", json_real_value(json));
    } else if (json_is_real(json)) {
        text_add_real(text, json_real_value(json));
    } else {
        AUTO_FREE char *plain = json_dumps(json, JSON_ENCODE_ANY);
        text_add(text, plain ? plain : "null");
    }
}

void text_add_json(Text *text, const json_t *json, int open_levels) {
    add_json(text, json, 0, (Layout){.open_levels = open_levels});
}

char *json_to_line(const json_t *json) {
    Text text = {0};
    text_add_json(&text, json, 0);
    return text_take(&text);
}

char *json_to_storable_line(const json_t *json) {
    Text text = {0};
    add_json(&text, json, 0, (Layout){.spells_out_large_reals = true});
    return text_take(&text);
}
