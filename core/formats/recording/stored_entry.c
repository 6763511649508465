#include "core/formats/recording/stored_entry.h"

#include <stdlib.h>
#include <string.h>

static const char *const result_names[] = {"time",      "error",  "compile_time",
                                           "__error__", "status", NULL};

// A member that an entry may have.
typedef struct {
    const char *name;
    int parameter; // -1 for a result
} Key;

struct StoredEntryReader {
    size_t parameter_count, key_count;
    json_t *positions[MOST_PARAMETERS];                 // a member's text → its value's position
    json_t *canonical_values[MOST_PARAMETERS];          // texts, by position
    Key keys[MOST_PARAMETERS + COUNT_OF(result_names)]; // in canonical order
    Text scratch;
};

static int by_name(const void *first, const void *second) {
    return strcmp(((const Key *)first)->name, ((const Key *)second)->name);
}

static void add_parameter(StoredEntryReader *reader, const char *name, const json_t *values) {
    size_t parameter = reader->parameter_count++;
    json_t *positions = reader->positions[parameter] = json_object();
    json_t *canonical_values = reader->canonical_values[parameter] = json_array();
    reader->keys[reader->key_count++] = (Key){name, (int)parameter};
    for (size_t i = 0; i < json_array_size(values); i++) {
        AUTO_FREE char *dense = json_to_dense_line(json_array_get(values, i));
        AUTO_FREE char *canonical = json_to_canonical_line(json_array_get(values, i));
        AUTO_FREE char *member = string_printf("\"%s\":%s", name, dense);
        json_object_set_new(positions, member, json_integer((json_int_t)i));
        json_array_append_new(canonical_values, json_string(canonical));
    }
}

StoredEntryReader *stored_entry_reader_new(const SpaceBuilder *builder) {
    AUTO_FREE const char **names = json_names(builder->names);
    for (size_t i = 0; names[i]; i++)
        if (names_find(result_names, names[i]) >= 0)
            return NULL;
    StoredEntryReader *reader = allocate(1, sizeof *reader);
    for (size_t i = 0; names[i]; i++)
        add_parameter(reader, names[i], builder->values[i]);
    for (size_t i = 0; result_names[i]; i++)
        reader->keys[reader->key_count++] = (Key){result_names[i], -1};
    qsort(reader->keys, reader->key_count, sizeof(Key), by_name);
    return reader;
}

void stored_entry_reader_free(StoredEntryReader *reader) {
    if (!reader)
        return;
    for (size_t i = 0; i < reader->parameter_count; i++) {
        json_decref(reader->positions[i]);
        json_decref(reader->canonical_values[i]);
    }
    text_free(&reader->scratch);
    free(reader);
}

// These two move the span's start past what they read.

static bool read_key(Span *rest, StoredEntry *entry) {
    static const char opening[] = "\":{";
    const char *digits = rest->start + 1;
    size_t length = strspn(digits, "0123456789");
    if (*rest->start != '"' || length >= sizeof entry->key ||
        !string_starts_with(digits + length, opening))
        return false;
    memcpy(entry->key, digits, length);
    entry->key[length] = '\0';
    rest->start = digits + length + strlen(opening);
    return true;
}

// A value that holds a comma is cut short here, and so is not recognised.
static bool read_parameters(const StoredEntryReader *reader, Span *rest, StoredEntry *entry) {
    for (size_t i = 0; i < reader->parameter_count; i++) {
        const char *comma = memchr(rest->start, ',', (size_t)(rest->end - rest->start));
        const json_t *position = comma ? json_object_getn(reader->positions[i], rest->start,
                                                          (size_t)(comma - rest->start))
                                       : NULL;
        if (!position)
            return false;
        entry->positions[i] = (uint32_t)json_integer_value(position);
        rest->start = comma + 1;
    }
    return true;
}

static void add_member(Text *line, const char *name, const char *value) {
    text_add(line, line->length ? ",\"" : "{\"");
    text_add(line, name);
    text_add(line, "\":");
    text_add(line, value);
}

// False unless the results are all numbers and strings under known names.
static bool write_canonical_line(StoredEntryReader *reader, StoredEntry *entry) {
    Text *line = &reader->scratch;
    size_t results = 0;
    line->length = 0;
    for (const Key *key = reader->keys; key < reader->keys + reader->key_count; key++) {
        if (key->parameter >= 0) {
            const json_t *value = json_array_get(reader->canonical_values[key->parameter],
                                                 entry->positions[key->parameter]);
            add_member(line, key->name, json_string_value(value));
            continue;
        }
        const json_t *result = json_object_get(entry->results, key->name);
        if (json_is_number(result) || json_is_string(result)) {
            AUTO_FREE char *value = json_to_canonical_line(result);
            add_member(line, key->name, value);
            results++;
        }
    }
    text_add(line, "}");
    entry->canonical_line = line->bytes;
    return results && results == json_object_size(entry->results);
}

bool stored_entry_read(StoredEntryReader *reader, Span span, StoredEntry *entry) {
    if (span.end - span.start > LARGEST_ENTRY || !read_key(&span, entry) ||
        !read_parameters(reader, &span, entry))
        return false;
    Text *results = &reader->scratch;
    results->length = 0;
    text_add(results, "{");
    text_append(results, span.start, (size_t)(span.end - span.start));
    entry->results = json_loadb(results->bytes, results->length, 0, NULL);
    if (write_canonical_line(reader, entry))
        return true;
    json_decref(entry->results);
    return false;
}
