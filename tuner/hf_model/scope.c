#include "tuner/hf_model/scope.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "core/formats/text_file.h"

enum { MODEL_FORMAT = 1 };

void scope_bind(Scope *scope, const char *name, Value value) {
    Expr *constant = arena_allocate(&scope->arena, 1, sizeof *constant);
    *constant = (Expr){.kind = EXPR_CONSTANT, .constant = value};
    size_t place = 0;
    while (place < scope->count && !string_equal(scope->bindings[place].name, name))
        place++;
    *(place < scope->count ? &scope->bindings[place] : APPEND(scope->bindings, scope->count)) =
        (Binding){arena_copy(&scope->arena, name, strlen(name)), constant};
}

bool scope_evaluate(Scope *scope, Node node, Value *value) {
    if (!json_is_string(node.json))
        return value_from_json(node.json, value) ||
               node_fail(node, "expected a number, or an expression in a string");
    const char *text = json_string_value(node.json);
    Error *error = node.document->error;
    const Expr *tree = expr_parse(&scope->arena, text, scope->bindings, scope->count, error);
    return (tree && expr_evaluate(tree, NULL, &scope->arena, value, error)) ||
           node_fail(node, "in \"%.200s\", %s", text, error->message);
}

bool scope_define(Scope *scope, Scope *source, Node definitions) {
    if (definitions.json && !node_is_object(definitions, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(definitions.json); i++) {
        Node definition = node_member_at(definitions, i);
        Value value;
        if (!scope_evaluate(source, definition, &value))
            return false;
        scope_bind(scope, definition.key, value);
    }
    return true;
}

bool scope_test(Scope *scope, Node constraints, Node *broken) {
    *broken = (Node){0};
    if (constraints.json && !node_is_array(constraints))
        return false;
    for (size_t i = 0; !broken->json && i < json_array_size(constraints.json); i++) {
        Node constraint = node_item(constraints, i);
        const char *text;
        Value value;
        if (!node_string(constraint, &text) || !scope_evaluate(scope, constraint, &value))
            return false;
        if (!value_truth(value))
            *broken = constraint;
    }
    return true;
}

json_t *scope_to_json(const Scope *scope) {
    json_t *values = json_object();
    for (const Binding *one = scope->bindings; one < scope->bindings + scope->count; one++)
        if (one->meaning->constant.kind != VALUE_LIST)
            json_object_set_new(values, one->name, value_to_json(one->meaning->constant));
    return values;
}

void scope_free(Scope *scope) {
    arena_free(&scope->arena);
    free(scope->bindings);
    *scope = (Scope){0};
}

// Python writes these into JSON. As objects they are refused only where a number is read.
static void hide_infinities(char *text) {
    bool in_string = false;
    for (char *next = text; *next; next++) {
        in_string ^= *next == '"';
        next += in_string && *next == '\\' && next[1];
        for (const char *const *word = NAMES("NaN", "Infinity", "-Infinity"); !in_string && *word;
             word++) {
            if (string_starts_with(next, *word)) {
                memset(next, ' ', strlen(*word));
                next[0] = '{';
                next[1] = '}';
            }
        }
    }
}

bool model_file_read(Document *document, const char *path, const char *const *keys) {
    AUTO_TEXT Text file = {0};
    if (!text_file_read(path, keys ? "file" : "model config", LARGEST_FILE, &file, document->error))
        return false;
    char *text = arena_copy(document->arena, text_string(&file), file.length);
    if (!keys)
        hide_infinities(text);
    if (!document_parse(document, arena_copy(document->arena, path, strlen(path)), text,
                        file.length))
        return false;
    Node root = document_root(document), format = node_member(root, "format");
    return node_is_object(root, keys) &&
           (!keys || json_number_value(format.json) == MODEL_FORMAT ||
            node_fail(format, "this tiletune reads format %d", MODEL_FORMAT));
}
