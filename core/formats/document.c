#include "core/formats/document.h"

#include <ctype.h>
#include <string.h>

#include "core/formats/text_file.h"

// The line and column of a value, or of its key if it has one.
struct Position {
    TextPlace place;
    struct Position *children; // in the order of the text
    size_t count;
};

// Returns the end of the comment that starts here, if one does, or NULL if it has no end.
static const char *skip_comment(const char *next) {
    if (*next == '#' || (next[0] == '/' && next[1] == '/'))
        return strchrnul(next, '\n');
    if (next[0] != '/' || next[1] != '*')
        return next;
    for (next += 2; (next = strchr(next, '*')); next++)
        if (next[1] == '/')
            return next + 2;
    return NULL;
}

static bool refuse(const char *name, const char *text, const char *at, const char *cause,
                   Error *error) {
    TextPlace place = text_place(TEXT_START, text, at);
    return fail(error, ERROR_INPUT, "%s:%d:%d: %s", name, place.line, place.column, cause);
}

bool document_make_plain(const char *name, char *text, Error *error) {
    char *end = text, *comma = NULL, last = '[';
    for (const char *next = text, *after; *next; next = after) {
        after = skip_comment(next);
        if (!after)
            return refuse(name, text, end, "the comment is never closed", error);
        if (after > next) {
            for (; next < after; next++)
                if ((*next & 0xc0) != 0x80)
                    *end++ = *next == '\n' ? '\n' : ' ';
            continue;
        }
        if (!isspace((unsigned char)*next)) {
            if (comma && (*next == ']' || *next == '}'))
                *comma = ' ';
            comma = *next == ',' && last != '[' && last != '{' && last != ',' ? end : NULL;
            last = *next;
        }
        after = *next == '"' ? json_skip_string(next) : next + 1;
        while (next < after)
            *end++ = *next++;
    }
    *end = '\0';
    return true;
}

// Whether this character follows a backslash, or a "\u" and the hexadecimal digits after it.
static bool ends_escape(const char *text, const char *last) {
    const char *start = last;
    while (start > text && isxdigit((unsigned char)start[-1]))
        start--;
    return (last > text && last[-1] == '\\') ||
           (start - text >= 2 && !strncmp(start - 2, "\\u", 2));
}

static const char *syntax_hint(const char *text, const json_error_t *fault) {
    if (json_error_code(fault) != json_error_invalid_syntax || fault->position < 1)
        return "";
    const char *last = text + fault->position - 1;
    if (ends_escape(text, last))
        return "; write a backslash twice, and a path with \"/\"";
    return *last == '\'' || *last & 0x80 ? "; JSON strings take straight double quotes" : "";
}

// jansson keeps no positions, so this finds them again in text that it has already accepted.
typedef struct {
    Arena *arena;
    const char *next;
    TextPlace place; // of `next`
} Cursor;

static void move_past_separators(Cursor *cursor, const char *from) {
    const char *to = from + strspn(from, " \t\r\n,:");
    cursor->place = text_place(cursor->place, cursor->next, to);
    cursor->next = to;
}

static void find_positions(Cursor *cursor, json_t *json, struct Position *position) {
    const char *start = cursor->next;
    if (!json_is_array(json) && !json_is_object(json)) {
        move_past_separators(cursor, *start == '"' ? json_skip_string(start)
                                                   : start + strcspn(start, ",]}"));
        return;
    }
    position->count = json_array_size(json) + json_object_size(json);
    position->children = arena_allocate(cursor->arena, position->count, sizeof *position);
    move_past_separators(cursor, start + 1);
    void *member = json_object_iter(json);
    for (size_t i = 0; i < position->count; i++, member = json_object_iter_next(json, member)) {
        position->children[i].place = cursor->place;
        if (member)
            move_past_separators(cursor, json_skip_string(cursor->next));
        find_positions(cursor, member ? json_object_iter_value(member) : json_array_get(json, i),
                       &position->children[i]);
    }
    move_past_separators(cursor, cursor->next + 1);
}

bool document_parse(Document *document, const char *name, const char *text, size_t length) {
    Error *error = document->error;
    document->name = name;
    document->root = NULL;
    AUTO_TEXT Text copy = {0};
    text_append(&copy, text, length);
    if (!text_decode_utf8(name, &copy, error))
        return false;
    AUTO_FREE char *plain = text_take(&copy);
    if (!document_make_plain(name, plain, error))
        return false;
    Cursor cursor = {document->arena, plain, TEXT_START};
    length = strlen(plain);
    if (strspn(plain, " \t\r\n") == length)
        return fail(error, ERROR_INPUT, "%s: the file is empty", name);
    if (!json_nests_within(plain, length, DEEPEST_DOCUMENT))
        return fail(error, ERROR_INPUT, "%s: lists and objects are nested more than %d deep", name,
                    DEEPEST_DOCUMENT);
    json_error_t fault;
    document->root = json_loadb(plain, length, JSON_REJECT_DUPLICATES, &fault);
    if (!document->root)
        return fail(error, ERROR_INPUT, "%s:%d:%d: invalid JSON: %s%s", name, fault.line,
                    fault.column, fault.text, syntax_hint(plain, &fault));
    move_past_separators(&cursor, plain);
    document->position = arena_allocate(document->arena, 1, sizeof *document->position);
    document->position->place = cursor.place;
    find_positions(&cursor, document->root, document->position);
    return true;
}

Node document_root(Document *document) {
    return (Node){document, document->root, "", NULL, document->position};
}

static const struct Position *child_position(Node parent, size_t index) {
    return parent.json && index < parent.position->count ? &parent.position->children[index]
                                                         : parent.position;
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
            member.position = child_position(object, index);
            break;
        }
        index++;
    }
    return member;
}

Node node_unless_null(Node node) {
    node.json = json_is_null(node.json) ? NULL : node.json;
    return node;
}

Node node_member_at(Node object, size_t index) {
    AUTO_FREE const char **keys = json_names(object.json);
    return node_member(object, keys[index]);
}

Node node_nth_member(Node object, size_t index, const char *key) {
    Node unsearched = object;
    unsearched.json = NULL;
    Node member = node_member(unsearched, key);
    member.json = json_object_get(object.json, key);
    member.position = child_position(object, index);
    return member;
}

Node node_item(Node array, size_t index) {
    AUTO_TEXT Text path = {0};
    text_printf(&path, "%s[%zu]", array.path, index);
    return (Node){array.document, json_array_get(array.json, index), keep(array, &path), NULL,
                  child_position(array, index)};
}

const char *node_place(Node node) {
    AUTO_TEXT Text place = {0};
    text_printf(&place, "%s:%d:%d%s%s", node.document->name, node.position->place.line,
                node.position->place.column, *node.path ? ": " : "", node.path);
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
