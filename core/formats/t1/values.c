// The expressions, names and paths of a T1 file.
#include <stdlib.h>

#include "core/base/files.h"
#include "core/expr/tokens.h"
#include "core/formats/t1/parts.h"

void text_add_operand(Text *text, const json_t *expression) {
    const char *string = json_string_value(expression);
    if (!string)
        text_add_json(text, expression, 0);
    else
        text_printf(text, string_is_identifier(string) ? "%s" : "(%s)", string);
}

// Whether the tokens begin as NAME, an opening bracket, one token and the closing bracket.
static bool encloses_one(const Token *token, const char *open, const char *close) {
    return token->kind == TOKEN_NAME && string_equal(token[1].text, open) &&
           token[2].kind != TOKEN_END && string_equal(token[3].text, close);
}

static bool add_extreme(const Spec *spec, const Token *token, Text *text) {
    int sign = string_equal(token->text, "max") - string_equal(token->text, "min");
    for (size_t i = 0; sign && i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        if (!string_equal(parameter->name, token[2].text))
            continue;
        Value extreme = parameter->values[0];
        for (size_t j = 1; j < parameter->count; j++)
            if (sign * value_compare(parameter->values[j], extreme) > 0)
                extreme = parameter->values[j];
        json_auto_t *json = value_to_json(extreme);
        text_add_json(text, json, 0);
        return true;
    }
    return false;
}

static bool rewrite(Translation *t1, Node node, unsigned allowed, size_t lanes, Text *text) {
    AUTO_ARENA Arena arena = {0};
    AUTO_FREE Token *tokens = expr_tokenise(&arena, json_string_value(node.json), t1->reader.error);
    if (!tokens)
        return node_fail(node, "in \"%.200s\", %s", json_string_value(node.json),
                         t1->reader.error->message);
    for (const Token *token = tokens; token->kind != TOKEN_END; token++) {
        if (token > tokens && token->column != token[-1].column + strlen(token[-1].text))
            text_add(text, " ");
        if (string_equal(token->text, "ProblemSize") && encloses_one(token, "[", "]")) {
            Value index = token[2].literal;
            const json_t *size = token[2].kind == TOKEN_LITERAL && index.kind == VALUE_INTEGER
                                     ? json_array_get(t1->sizes, (size_t)index.integer)
                                     : NULL;
            if (!size)
                return node_fail(node, "ProblemSize has no item %.40s", token[2].text);
            text_add_operand(text, size);
            token += 3;
        } else if (!(allowed & MAY_USE_PARAMETERS) && encloses_one(token, "(", ")") &&
                   add_extreme(t1->reader.spec, token, text)) {
            token += 3;
        } else if (lanes > 1 && string_equal(token->text, "i")) {
            text_printf(text, "(i // %zu)", lanes);
        } else {
            text_add(text, token->text);
        }
    }
    return true;
}

static json_t *translate(Translation *t1, Reader *reader, Node node, unsigned allowed,
                         size_t lanes) {
    AUTO_TEXT Text text = {0};
    if (json_is_string(node.json) && !rewrite(t1, node, allowed, lanes, &text))
        return NULL;
    json_auto_t *expression =
        json_is_string(node.json) ? json_string(text_string(&text)) : json_incref(node.json);
    node.json = expression;
    Formula formula;
    if (!read_formula(reader, node, allowed, &formula))
        return NULL;
    bool is_integer =
        formula.tree->kind == EXPR_CONSTANT && formula.tree->constant.kind == VALUE_INTEGER;
    return is_integer ? value_to_json(formula.tree->constant) : json_incref(expression);
}

json_t *t1_expression(Translation *t1, Node node, unsigned allowed) {
    return translate(t1, &t1->reader, node, allowed, 1);
}

json_t *t1_generator(Translation *t1, Node node, size_t lanes) {
    Reader own = reader_fork(&t1->reader);
    json_t *formula = reader_bind_local(&own, node, "i", SLOT_INDEX, 0)
                          ? translate(t1, &own, node, NEEDS_SHAPE, lanes)
                          : NULL;
    free(own.bindings);
    return formula;
}

json_t *t1_find_file(Node node) {
    const char *name;
    if (!node_string(node, &name))
        return NULL;
    AUTO_FREE char *folder = path_folder(node.document->name);
    AUTO_FREE char *from_here = is_file(name) ? realpath(name, NULL) : NULL;
    AUTO_FREE char *above = path_join("..", name);
    for (const char *const *path = NAMES(name, above); *path; path++) {
        AUTO_FREE char *joined = path_join(folder, *path);
        AUTO_FREE char *real = is_file(joined) ? realpath(joined, NULL) : NULL;
        if (real && (!from_here || string_equal(real, from_here)))
            return json_string(*path);
    }
    json_t *absolute = from_here ? json_string(from_here) : NULL;
    if (!absolute)
        node_error(node,
                   from_here ? "the path of \"%s\" is not UTF-8"
                             : "\"%s\" is not in the working folder, beside this file, or one "
                               "folder above it",
                   name);
    return absolute;
}
