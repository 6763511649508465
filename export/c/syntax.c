#include "export/c/syntax.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t"
    " char32_t char8_t class co_await co_return co_yield compl complex concept const const_cast"
    " consteval constexpr constinit continue decltype default delete do double dynamic_cast else"
    " enum errno explicit export extern false float for friend goto i386 if imaginary inline int"
    " linux long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq"
    " private protected public register reinterpret_cast requires restrict return short signed"
    " sizeof static static_assert static_cast stderr stdin stdout struct switch template this"
    " thread_local throw true try typedef typeid typename typeof typeof_unqual union unix"
    " unsigned using virtual void volatile wchar_t while xor xor_eq ";

void c_add_string(Text *text, const char *string) {
    text_add(text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        // '?' could start a trigraph, and '*' could end a comment.
        bool plain = *next < 0x80 && isprint(*next) && !strchr("\"\\?*", *next);
        text_printf(text, plain ? "%c" : "\\%03o", *next);
    }
    text_add(text, "\"");
}

void c_add_value(Text *text, Value value) {
    if (value.kind == VALUE_STRING)
        c_add_string(text, value.string);
    else if (value.kind == VALUE_REAL)
        text_add_real(text, value.real);
    else if (value.integer == INT64_MIN)
        text_printf(text, "(-%" PRId64 " - 1)", INT64_MAX);
    else
        text_printf(text, "%" PRId64, value.integer);
}

void c_add_field_name(Text *text, const char *name) {
    AUTO_FREE char *word = string_printf(" %s ", name);
    for (char *next = word; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    text_printf(text, "%.*s%s", (int)strlen(name), word + 1,
                strstr(reserved_words, word) || string_starts_with(name, "__") ? "_" : "");
}

void c_add_item(Text *text, const char *format, ...) {
    enum { FULL_LINE = 80 };
    const char *line = text->length ? memrchr(text->bytes, '\n', text->length) : NULL;
    if (!line || text->bytes[text->length - 1] != ',' ||
        text->bytes + text->length - line > FULL_LINE)
        text_add(text, "\n   ");
    text_add(text, " ");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
    text_add(text, ",");
}

CType c_widen(CType type, Value value) {
    CType needed = !value_is_number(value)                   ? C_STRING
                   : value.kind == VALUE_REAL                ? C_DOUBLE
                   : value.integer == (int32_t)value.integer ? C_INT
                                                             : C_LONG_LONG;
    return needed > type ? needed : type;
}

const char *c_type_prefix(CType type) {
    static const char *const prefixes[] = {"int ", "long long ", "double ", "const char *"};
    return prefixes[type];
}

bool c_fields_add(CFields *fields, Arena *arena, const char *name, CType type, Error *error) {
    AUTO_TEXT Text spelling = {0};
    c_add_field_name(&spelling, name);
    for (size_t i = 0; i < fields->count; i++)
        if (string_equal(fields->items[i].spelling, spelling.bytes))
            return fail(error, ERROR_INPUT,
                        "\"%s\" and \"%s\" would both be \"%s\" in C; rename one in the spec",
                        fields->items[i].name, name, spelling.bytes);
    fields->items[fields->count++] =
        (CField){name, arena_copy(arena, spelling.bytes, spelling.length), type};
    return true;
}

Value c_field_value(const CField *field, const json_t *settings) {
    Value value = {0};
    value_from_json(json_object_get(settings, field->name), &value);
    return field->type == C_DOUBLE ? value_real(value_as_real(value)) : value;
}

void c_add_field_value(Text *text, const CField *field, const json_t *settings) {
    const json_t *json = json_object_get(settings, field->name);
    if (field->type != C_STRING || !json) {
        c_add_value(text, c_field_value(field, settings));
        return;
    }
    AUTO_TEXT Text printed = {0};
    text_add_json_value(&printed, json);
    c_add_string(text, text_string(&printed));
}

void c_add_equality(Text *text, const CField *field, const char *one, const char *other) {
    text_printf(text, field->type == C_STRING ? "!tiletune_compare_text(%s, %s)" : "%s == %s", one,
                other);
}
