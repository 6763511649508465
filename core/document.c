#include "core/document.h"

#include <ctype.h>
#include <string.h>

// jansson keeps no positions, so these find them again in text that it has already accepted.

static const char *skip_separators(const char *next) {
    return next + strspn(next, " \t\r\n,:");
}

static const char *skip_string(const char *next) {
    for (next++; *next != '"'; next++)
        next += *next == '\\';
    return next + 1;
}

// Returns the start of whatever follows this value or key.
static const char *skip_value(const char *next) {
    if (!strchr("\"[{", *next))
        return skip_separators(next + strcspn(next, ",]}"));
    int depth = 0;
    do {
        depth += (*next == '[' || *next == '{') - (*next == ']' || *next == '}');
        next = *next == '"' ? skip_string(next) : next + 1;
    } while (depth > 0);
    return skip_separators(next);
}

static const char *skip_into(Node container, size_t values) {
    const char *next = skip_separators(container.value_start + 1);
    while (values--)
        next = skip_value(next);
    return next;
}

static const char *syntax_hint(const char *text, const json_error_t *fault) {
    if (json_error_code(fault) == json_error_invalid_utf8)
        return "; save the file as UTF-8";
    if (json_error_code(fault) != json_error_invalid_syntax || fault->position < 1)
        return "";
    const char *last = text + fault->position - 1;
    if (*last == '/' || *last == '#')
        return "; JSON has no comments";
    if (*last == '\'' || *last & 0x80)
        return "; JSON strings take straight double quotes";
    if (*last != ']' && *last != '}')
        return "";
    while (last > text && isspace((unsigned char)last[-1]))
        last--;
    return last > text && last[-1] == ',' ? "; JSON allows no comma after the last item" : "";
}

bool document_begin(const char *name, const char **text, size_t *length, Error *error) {
    if (string_starts_with(*text, "\xef\xbb\xbf")) {
        *text += 3;
        *length -= 3;
    }
    const char *start = *text;
    if (*length >= 2 && ((unsigned char)start[0] >= 0xfe || !start[0] || !start[1]))
        return fail(error, ERROR_INPUT, "%s: the file is UTF-16; save it as UTF-8", name);
    return strspn(start, " \t\r\n") < *length ||
           fail(error, ERROR_INPUT, "%s: the file is empty", name);
}

bool document_parse(Document *document, const char *name, const char *text, size_t length) {
    if (!document_begin(name, &text, &length, document->error))
        return false;
    document->name = name;
    document->text = text;
    json_error_t fault;
    document->root = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    return document->root ||
           fail(document->error, ERROR_INPUT, "%s:%d:%d: invalid JSON: %s%s", name, fault.line,
                fault.column, fault.text, syntax_hint(text, &fault));
}

Node document_root(Document *document) {
    const char *start = skip_separators(document->text);
    return (Node){document, document->root, "", NULL, start, start};
}

static const char *keep(Node node, Text *text) {
    return arena_copy(node.document->arena, text_string(text), text->length);
}

Node node_member(Node object, const char *key) {
    AUTO_TEXT Text path = {0};
    text_printf(&path, "%s%s%s", object.path, *object.path ? "." : "", key);
    Node member = object;
    member.json = NULL;
    member.path = keep(object, &path);
    member.key = key;
    size_t index = 0;
    const char *name;
    json_t *value;
    json_object_foreach (object.json, name, value) { // in the order of the text
        if (string_equal(name, key)) {
            member.json = value;
            member.start = skip_into(object, 2 * index);
            member.value_start = skip_value(member.start);
        }
        index++;
    }
    return member;
}

Node node_member_at(Node object, size_t index) {
    AUTO_FREE const char **keys = json_names(object.json);
    return node_member(object, keys[index]);
}

Node node_item(Node array, size_t index) {
    AUTO_TEXT Text path = {0};
    text_printf(&path, "%s[%zu]", array.path, index);
    const char *start = skip_into(array, index);
    return (Node){
        array.document, json_array_get(array.json, index), keep(array, &path), NULL, start, start};
}

const char *node_place(Node node) {
    int line = 1, column = 1;
    for (const char *next = node.document->text; next < node.start; next++) {
        line += *next == '\n';
        column = *next == '\n' ? 1 : column + ((*next & 0xc0) != 0x80);
    }
    AUTO_TEXT Text place = {0};
    text_printf(&place, "%s:%d:%d%s%s", node.document->name, line, column, *node.path ? ": " : "",
                node.path);
    return keep(node, &place);
}

void node_blame(Node node) {
    error_prefix(node.document->error, "%s", node_place(node));
}

void node_error(Node node, const char *format, ...) {
    AUTO_TEXT Text cause = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&cause, format, arguments);
    va_end(arguments);
    error_set(node.document->error, ERROR_INPUT, "%s: %s", node_place(node), text_string(&cause));
}

static bool expect(Node node, bool matches, const char *wanted) {
    static const char *const found[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null"};
    if (!node.json)
        return node_fail(node, "missing; expected %s", wanted);
    return matches || node_fail(node, "expected %s, not %s", wanted, found[json_typeof(node.json)]);
}

bool node_is_array(Node node) {
    return expect(node, json_is_array(node.json), "a list");
}

bool node_is_object(Node node, const char *const *keys) {
    if (!expect(node, json_is_object(node.json), "an object"))
        return false;
    const char *key;
    json_t *value;
    json_object_foreach (node.json, key, value) {
        if (keys && names_find(keys, key) < 0) {
            error_unknown_name(node.document->error, "key", key, keys);
            return node_fail_within(node_member(node, key));
        }
    }
    return true;
}

bool node_string(Node node, const char **string) {
    if (!expect(node, json_is_string(node.json), "a string"))
        return false;
    *string = json_string_value(node.json);
    for (const char *next = *string; *next; next++)
        if (iscntrl((unsigned char)*next))
            return node_fail(node, "the string holds a control character");
    return **string || node_fail(node, "the string is empty");
}

bool node_number(Node node, double *number) {
    *number = json_number_value(node.json);
    return expect(node, json_is_number(node.json), "a number");
}

bool node_bool(Node node, bool *truth) {
    *truth = json_is_true(node.json);
    return expect(node, json_is_boolean(node.json), "true or false");
}

bool node_choice(Node node, const char *what, const char *const *choices, int *choice) {
    const char *name;
    if (!node_string(node, &name))
        return false;
    *choice = names_find(choices, name);
    if (*choice >= 0)
        return true;
    error_unknown_name(node.document->error, what, name, choices);
    return node_fail_within(node);
}

bool node_strings(Node node, const char ***strings) {
    size_t count = json_array_size(node.json);
    *strings = arena_allocate(node.document->arena, count + 1, sizeof **strings);
    if (node.json && !node_is_array(node))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!node_string(node_item(node, i), &(*strings)[i]))
            return false;
    return true;
}
