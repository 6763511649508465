// Reading JSON that a person wrote. Every fault is an ERROR_INPUT that begins with its place:
// `file:line:column: launches[0].grid: cause`.
#pragma once

#include "core/base/json.h"

enum { DEEPEST_DOCUMENT = 64 };

typedef struct {
    Arena *arena; // holds the nodes' paths and positions
    const char *name;
    struct Position *position;
    json_t *root; // the caller's to release
    Error *error;
} Document;

// A value and its position. An absent member has a NULL `json` and its parent's position.
typedef struct {
    Document *document;
    json_t *json;
    const char *path;
    const char *key; // if it is a member
    const struct Position *position;
} Node;

// Replaces comments and trailing commas with spaces, so that the rest keeps its lines and columns.
// The text may get shorter.
bool document_make_plain(const char *name, char *text, Error *error);
// `text` is UTF-8, and may have a byte-order mark, comments and trailing commas. `name` must
// outlive the document.
bool document_parse(Document *document, const char *name, const char *text, size_t length);
Node document_root(Document *document);

Node node_member(Node object, const char *key);
Node node_unless_null(Node node); // a null counts as absent
Node node_member_at(Node object, size_t index);
// The same, without a search, for a walk over a large object. `key` is that of the member.
Node node_nth_member(Node object, size_t index, const char *key);
Node node_item(Node array, size_t index);
const char *node_place(Node node);

void node_error(Node node, const char *format, ...) PRINTF_LIKE(2);
// Puts the node's place before the error that is already set.
void node_blame(Node node);
#define node_fail(...) (node_error(__VA_ARGS__), false)
#define node_fail_within(node) (node_blame(node), false)

// These fail on an absent node or one of another type.
bool node_is_array(Node node);
// `keys` ends with NULL; NULL allows any.
bool node_is_object(Node node, const char *const *keys);
bool node_string(Node node, const char **string); // not empty, and without control characters
bool node_number(Node node, double *number);
bool node_bool(Node node, bool *truth);
bool node_choice(Node node, const char *what, const char *const *choices, int *choice);
// An absent node is an empty list. The list ends with NULL and lives in the arena.
bool node_strings(Node node, const char ***strings);
