// JSON as text. jansson's own writer is several times slower, and how it spells a real differs
// between its versions.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

typedef struct {
    int open_levels;
    bool is_dense, is_canonical, spells_out_large_reals;
} Layout;

typedef struct {
    const char *key; // NULL in an array
    const json_t *value;
} Member;

static void add_string(Text *text, const char *string, size_t length) {
    static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    text_append(text, "\"", 1);
    const char *pending = string, *end = string + length;
    for (const char *next = string; next < end; next++) {
        if ((unsigned char)*next >= ' ' && *next != '"' && *next != '\\')
            continue;
        text_append(text, pending, (size_t)(next - pending));
        pending = next + 1;
        const char *known = memchr(plain, *next, sizeof plain - 1);
        if (known)
            text_append(text, (char[]){'\\', escaped[known - plain]}, 2);
        else
            text_printf(text, "\\u%04X", *next);
    }
    text_append(text, pending, (size_t)(end - pending));
    text_append(text, "\"", 1);
}

static void add_integer(Text *text, json_int_t value) {
    char digits[24], *end = digits + sizeof digits, *first = end;
    unsigned long long rest = value < 0 ? -(unsigned long long)value : (unsigned long long)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    text_append(text, first, (size_t)(end - first));
}

// Seventeen digits, and an exponent with neither a plus nor leading zeros.
static void add_canonical_real(Text *text, double value) {
    char digits[40];
    snprintf(digits, sizeof digits, "%.17g", value);
    size_t mantissa = strcspn(digits, "e");
    text_append(text, digits, mantissa);
    if (digits[mantissa])
        text_printf(text, "e%ld", strtol(digits + mantissa + 1, NULL, 10));
    else if (!strchr(digits, '.'))
        text_add(text, ".0");
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const Member *)a)->key, ((const Member *)b)->key);
}

static void list_members(const json_t *json, Member *members, size_t count, bool sorted) {
    void *place = json_object_iter((json_t *)json);
    for (size_t i = 0; i < count; i++) {
        members[i] = place ? (Member){json_object_iter_key(place), json_object_iter_value(place)}
                           : (Member){NULL, json_array_get(json, i)};
        place = json_object_iter_next((json_t *)json, place);
    }
    if (sorted && json_is_object(json))
        qsort(members, count, sizeof *members, by_key);
}

static void add_json(Text *text, const json_t *json, int depth, Layout layout);

static void add_container(Text *text, const json_t *json, int depth, Layout layout) {
    enum { FEW = 24 };
    size_t count = json_array_size(json) + json_object_size(json);
    Member few[FEW];
    AUTO_FREE Member *many = count > FEW ? allocate(count, sizeof *many) : NULL;
    Member *members = many ? many : few;
    list_members(json, members, count, layout.is_canonical);
    bool open = depth < layout.open_levels && count > 0;
    size_t separator_length = layout.is_dense ? 1 : 2;
    text_append(text, json_is_object(json) ? "{" : "[", 1);
    for (size_t i = 0; i < count; i++) {
        if (open)
            text_printf(text, "%s\n%*s", i ? "," : "", 2 * depth + 2, "");
        else if (i)
            text_append(text, ", ", separator_length);
        if (members[i].key) {
            add_string(text, members[i].key, strlen(members[i].key));
            text_append(text, ": ", separator_length);
        }
        add_json(text, members[i].value, depth + 1, layout);
    }
    if (open)
        text_printf(text, "\n%*s", 2 * depth, "");
    text_append(text, json_is_object(json) ? "}" : "]", 1);
}

static void add_json(Text *text, const json_t *json, int depth, Layout layout) {
    if (json_is_object(json) || json_is_array(json))
        add_container(text, json, depth, layout);
    else if (json_is_string(json))
        add_string(text, json_string_value(json), json_string_length(json));
    else if (json_is_integer(json))
        add_integer(text, json_integer_value(json));
    else if (!json_is_real(json))
        text_add(text, json_is_true(json) ? "true" : json_is_false(json) ? "false" : "null");
    else if (layout.is_canonical)
        add_canonical_real(text, json_real_value(json));
    else if (layout.spells_out_large_reals && fabs(json_real_value(json)) >= 1e15)
        text_printf(text, "%.1f", json_real_value(json));
    else
        text_add_real(text, json_real_value(json));
}

void text_add_json(Text *text, const json_t *json, int open_levels) {
    add_json(text, json, 0, (Layout){.open_levels = open_levels});
}

static char *to_line(const json_t *json, Layout layout) {
    Text text = {0};
    add_json(&text, json, 0, layout);
    return text_take(&text);
}

char *json_to_line(const json_t *json) {
    return to_line(json, (Layout){0});
}

char *json_to_dense_line(const json_t *json) {
    return to_line(json, (Layout){.is_dense = true});
}

char *json_to_storable_line(const json_t *json) {
    return to_line(json, (Layout){.is_dense = true, .spells_out_large_reals = true});
}

char *json_to_canonical_line(const json_t *json) {
    return to_line(json, (Layout){.is_dense = true, .is_canonical = true});
}
