// The files that describe a model, and the named values that their expressions see.
#pragma once

#include "core/expr/expr.h"
#include "core/formats/document.h"

// A zeroed Scope is empty. A later name hides an earlier one.
typedef struct {
    Arena arena;
    Binding *bindings;
    size_t count;
} Scope;

// The value must outlive the scope, or live in its arena.
void scope_bind(Scope *scope, const char *name, Value value);
// The node is a number, a bool, or an expression in a string. These fail at its place.
bool scope_evaluate(Scope *scope, Node node, Value *value);
// Binds each member of an object, if there is one, in order, to its value in `source`. That may be
// the scope itself.
bool scope_define(Scope *scope, Scope *source, Node definitions);
// Sets `broken` to the first of a list of expressions that is false; its `json` is NULL if none is.
bool scope_test(Scope *scope, Node constraints, Node *broken);
json_t *scope_to_json(const Scope *scope); // without its lists
void scope_free(Scope *scope);
#define AUTO_SCOPE __attribute__((cleanup(scope_free)))

// Reads a JSON object. Its text stays in the document's arena, and the caller releases its root.
// `keys` lists those that it may have, among them "format"; with NULL it is Python's JSON.
bool model_file_read(Document *document, const char *path, const char *const *keys);
