#include "core/formats/shape_list.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/expr/value.h"
#include "core/formats/csv_reader.h"
#include "core/formats/document.h"
#include "core/formats/text_file.h"

enum { MOST_NOTES = 50 };

ShapeList shape_list_make(const json_t *defaults) {
    return (ShapeList){defaults,      json_array(),  json_array(),         json_array(),
                       json_object(), json_object(), .notes = json_array()};
}

ShapeList shape_list_for(const Spec *spec) {
    ShapeList list = shape_list_make(json_array_get(spec->shapes, 0));
    list.spec = spec;
    return list;
}

void shape_list_free(ShapeList *list) {
    json_decref(list->shapes);
    json_decref(list->calls);
    json_decref(list->given);
    json_decref(list->places);
    json_decref(list->by_keys);
    json_decref(list->notes);
}

// The same text for shapes whose values are equal, as 1, 1.0 and true are.
static char *shape_identity(const json_t *shape) {
    json_auto_t *values = json_array();
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)shape, key, member) {
        Value value;
        int64_t whole;
        bool is_whole = value_from_json(member, &value) && value_as_integer(value, &whole);
        json_array_append_new(values, is_whole ? json_integer(whole) : json_incref(member));
    }
    return json_to_dense_line(values);
}

static void note_keys(ShapeList *list, json_t *given) {
    AUTO_TEXT Text keys = {0};
    const char *key;
    json_t *unused;
    json_object_foreach (given, key, unused)
        text_printf(&keys, "%s,", key);
    json_t *alike = json_member_made(list->by_keys, text_string(&keys), json_array);
    if (!json_array_size(alike)) {
        json_array_append(alike, given);
        json_array_append_new(alike, json_object());
    }
    AUTO_FREE char *values = shape_identity(given);
    json_object_set_new(json_array_get(alike, 1), values, json_true());
}

bool shape_list_add(ShapeList *list, json_t *given, double calls, const char *place, Error *error) {
    shape_list_rename_types(list, given);
    json_auto_t *shape = json_copy((json_t *)list->defaults);
    json_object_update(shape, given);
    AUTO_FREE char *text = shape_identity(shape);
    const json_t *known = json_object_get(list->places, text);
    list->has_calls |= calls != UNCOUNTED && (known || calls != 1);
    list->row_count++;
    note_keys(list, given);
    if (known) {
        json_t *sum = json_array_get(list->calls, (size_t)json_integer_value(known));
        json_real_set(sum, json_real_value(sum) + fmax(calls, 0));
        return true;
    }
    if (json_array_size(list->shapes) == MOST_LISTED_SHAPES)
        return fail(error, ERROR_INPUT, "%s: there are more than %d shapes", place,
                    MOST_LISTED_SHAPES);
    json_object_set_new(list->places, text,
                        json_integer((json_int_t)json_array_size(list->shapes)));
    json_array_append(list->shapes, shape);
    json_array_append(list->given, given);
    json_array_append_new(list->calls, json_real(calls == UNCOUNTED ? 1 : calls));
    return true;
}

bool shape_list_admits(const ShapeList *list, const json_t *shape) {
    const char *keys;
    json_t *alike;
    json_object_foreach (list->by_keys, keys, alike) {
        json_auto_t *part = json_copy(json_array_get(alike, 0));
        json_object_update_existing(part, (json_t *)shape);
        AUTO_FREE char *values = shape_identity(part);
        if (json_object_get(json_array_get(alike, 1), values))
            return true;
    }
    return json_array_size(list->given) == 0;
}

static bool heading_spells(const char *heading, const char *key) {
    for (; *key; heading++, key++)
        if (tolower((unsigned char)*heading) != tolower((unsigned char)*key) &&
            !(*key == '_' && (*heading == ' ' || *heading == '-')))
            return false;
    return !*heading;
}

// As "HeadDim" does for head_dim.
static bool heading_joins(const char *heading, const char *key) {
    for (; *key; key++)
        if (*key != '_' && tolower((unsigned char)*heading++) != tolower((unsigned char)*key))
            return false;
    return !*heading;
}

const char *shape_list_key(const ShapeList *list, const char *heading) {
    const char *key, *joined = NULL;
    json_t *unused;
    json_object_foreach ((json_t *)list->defaults, key, unused) {
        if (heading_spells(heading, key))
            return key;
        joined = *heading && heading_joins(heading, key) ? key : joined;
    }
    return joined;
}

bool is_heading_of_calls(const char *heading) {
    for (const char *const *name = NAMES("calls", "call_count", "num_calls", "count"); *name;
         name++)
        if (heading_spells(heading, *name))
            return true;
    return false;
}

bool shape_list_ignore(ShapeList *list, const char *name, const char *heading,
                       const json_t *present, Error *error) {
    AUTO_FREE const char **keys = json_names(list->defaults);
    const char *near = nearest_name(heading, keys);
    if (near && !json_object_get(present, near))
        return fail(error, ERROR_INPUT, "unknown shape key \"%s\"; did you mean \"%s\"?", heading,
                    near);
    if (json_array_size(list->notes) < MOST_NOTES)
        json_add_note(list->notes, "%s: the column \"%.100s\" is no shape key, and is ignored",
                      name, heading);
    return true;
}

bool shape_list_set(const ShapeList *list, json_t *given, const char *key, json_t *value) {
    json_auto_t *owned = value;
    const json_t *default_value = json_object_get(list->defaults, key);
    Value read;
    if (!value_from_json(owned, &read) || json_is_string(default_value) != json_is_string(owned))
        return false;
    int64_t whole = -1;
    bool is_whole = value_as_integer(read, &whole);
    if (json_is_boolean(default_value) && whole != 0 && whole != 1)
        return false;
    if (json_is_boolean(default_value))
        read = value_bool(whole);
    else if (json_is_real(default_value))
        read = value_real(value_as_real(read));
    else if (is_whole)
        read = value_integer(whole);
    return json_object_set_new(given, key, value_to_json(read)) == 0;
}

// NULL unless the text has one meaning whatever the decimal mark.
static json_t *unquote(const char *text) {
    bool truth;
    if (cell_bool(text, &truth))
        return json_boolean(truth);
    json_auto_t *by_point = cell_number(text, '.');
    json_auto_t *by_comma = cell_number(text, ',');
    return !by_comma || json_equal(by_point, by_comma) ? json_incref(by_point) : NULL;
}

static bool read_member(const ShapeList *list, Node member, json_t *given) {
    const char *key = shape_list_key(list, member.key), *string;
    if (!key)
        return true;
    if (json_object_get(given, key))
        return node_fail(member, "\"%s\" is given twice", key);
    const json_t *default_value = json_object_get(list->defaults, key);
    if (json_is_string(default_value) && !node_string(member, &string))
        return false;
    // Converters from CSV to JSON often write every value as a string.
    bool quoted = json_is_string(member.json) && !json_is_string(default_value);
    return shape_list_set(list, given, key,
                          quoted ? unquote(json_string_value(member.json))
                                 : json_incref(member.json)) ||
           node_fail(member, "expected %s, as in the spec's first shape",
                     json_is_boolean(default_value) ? "true or false" : "a number");
}

// Once the keys are known.
static bool read_other_member(ShapeList *list, Node member, const json_t *given, double *calls) {
    Document *document = member.document;
    if (shape_list_key(list, member.key))
        return true;
    if (!is_heading_of_calls(member.key))
        return shape_list_ignore(list, document->name, member.key, given, document->error) ||
               node_fail_within(member);
    json_auto_t *count = json_is_string(member.json) ? unquote(json_string_value(member.json))
                                                     : json_incref(member.json);
    *calls = json_number_value(count);
    return (json_is_number(count) && *calls >= 0) ||
           node_fail(member, "expected a number of calls, 0 or more");
}

static bool read_items(ShapeList *list, Node root) {
    Node items = json_is_object(root.json) ? node_member(root, "shapes") : root;
    if (!node_is_array(items))
        return false;
    for (size_t i = 0; i < json_array_size(items.json); i++) {
        Node item = node_item(items, i);
        if (!node_is_object(item, NULL))
            return false;
        json_auto_t *given = json_object();
        for (size_t j = 0; j < json_object_size(item.json); j++)
            if (!read_member(list, node_member_at(item, j), given))
                return false;
        double calls = 1;
        for (size_t j = 0; j < json_object_size(item.json); j++)
            if (!read_other_member(list, node_member_at(item, j), given, &calls))
                return false;
        if (json_object_size(item.json) && !json_object_size(given)) {
            AUTO_FREE const char **keys = json_names(list->defaults);
            error_unknown_choice(root.document->error, "shape key", node_member_at(item, 0).key,
                                 keys);
            return node_fail_within(item);
        }
        if (!shape_list_add(list, given, calls, node_place(item), root.document->error))
            return false;
    }
    return true;
}

static bool parse_json(ShapeList *list, const char *name, const char *text, Error *error) {
    AUTO_ARENA Arena arena = {0};
    Document document = {.arena = &arena, .error = error};
    bool read = document_parse(&document, name, text, strlen(text)) &&
                read_items(list, document_root(&document));
    json_decref(document.root);
    return read;
}

// A title may start with a bracket, so the content decides only where no suffix does.
static bool is_json(const char *name, const char *text) {
    const char *suffix = strrchr(name, '.');
    if (suffix && (strcasecmp(suffix, ".csv") == 0 || strcasecmp(suffix, ".tsv") == 0))
        return false;
    if (suffix && strcasecmp(suffix, ".json") == 0)
        return true;
    AUTO_FREE char *plain = string_copy(text);
    Error ignored;
    document_make_plain(name, plain, &ignored);
    char first = plain[strspn(plain, " \t\n")];
    return first == '[' || first == '{';
}

bool shape_list_parse(ShapeList *list, const char *name, const char *text, Error *error) {
    size_t before = list->row_count;
    if (!text[strspn(text, " \t\n")])
        return fail(error, ERROR_INPUT, "%s: the file is empty", name);
    return (is_tunable_op_file(text) ? shape_list_parse_tunable_op
            : is_json(name, text)    ? parse_json
                                     : shape_list_parse_csv)(list, name, text, error) &&
           (list->row_count > before || fail(error, ERROR_INPUT, "%s: it lists no shape", name));
}

bool shape_list_load(ShapeList *list, const char *path, Error *error) {
    AUTO_TEXT Text text = {0};
    return text_file_read(path, "shape list", LARGEST_SHAPE_LIST, &text, error) &&
           shape_list_parse(list, path, text_string(&text), error);
}
