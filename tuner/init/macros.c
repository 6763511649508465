#include "tuner/init/macros.h"

enum { MOST_MACRO_ARGUMENTS = 128, LONGEST_PASTED = 1024 };

Macro *macro_find(const Unit *unit, const char *name) {
    const json_t *number = json_object_get(unit->macro_numbers, name);
    return number ? unit->macros[json_integer_value(number)] : NULL;
}

Macro *macro_made(Unit *unit, const Token *name) {
    Macro *macro = macro_find(unit, name->text);
    if (macro)
        return macro;
    macro = arena_allocate(&unit->arena, 1, sizeof *macro);
    *macro = (Macro){.name = name->text};
    json_object_set_new_nocheck(unit->macro_numbers, name->text,
                                json_integer((json_int_t)unit->macro_count));
    return *PUSH(&unit->arena, unit->macros, unit->macro_count) = macro;
}

static void emit(Unit *unit, Token token, Expansion *out) {
    unit->steps++;
    *PUSH(&unit->arena, out->items, out->count) = token;
}

Token *expansion_finish(Unit *unit, Expansion *expansion) {
    emit(unit, (Token){TOKEN_END, "", .file = unit->options->path}, expansion);
    return expansion->items;
}

// Argument i lies between marks i and i + 1, which are the call's brackets and commas.
typedef struct {
    const Token *marks[MOST_MACRO_ARGUMENTS + 1];
    size_t count;
} Call;

static bool read_call(Unit *unit, const Token *token, const Token *to, Call *call) {
    if (token == to || !token_is(token, "("))
        return false;
    call->marks[0] = token;
    for (int depth = 0; token != to && token->kind != TOKEN_END; token++, unit->steps++) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (call->count == MOST_MACRO_ARGUMENTS)
            return false;
        if (!depth || (depth == 1 && token_is(token, ",")))
            call->marks[++call->count] = token;
        if (!depth)
            return true;
    }
    return false;
}

static bool find_argument(const Macro *macro, const Call *call, const Token *word,
                          const Token **from, const Token **to) {
    size_t index = 0;
    for (const Token *name = macro->parameters; name && name + 1 < macro->body; name++) {
        index += token_is(name, ",");
        bool unnamed = token_is(name, "...") && token_is(word, "__VA_ARGS__");
        if (!unnamed && !(word->kind == TOKEN_WORD && string_equal(name->text, word->text)))
            continue;
        bool last = unnamed || token_is(name + 1, "...") || index >= call->count;
        *to = call->marks[last ? call->count : index + 1];
        *from = index < call->count ? call->marks[index] + 1 : *to;
        return true;
    }
    return false;
}

static const char *pasted(Unit *unit, const Token *token) {
    return token->is_fixed ? arena_printf(&unit->arena, "%lld", (long long)token->value)
                           : token->text;
}

// Joins the token at `seam` to the one before it.
static void paste(Unit *unit, Expansion *out, size_t seam) {
    Token *left = &out->items[seam - 1], *right = left + 1;
    if (left->kind == TOKEN_PUNCTUATOR || right->kind == TOKEN_PUNCTUATOR ||
        strlen(left->text) > LONGEST_PASTED)
        return;
    left->text = arena_printf(&unit->arena, "%s%s", pasted(unit, left), pasted(unit, right));
    left->is_fixed = false;
    memmove(right, right + 1, (--out->count - seam) * sizeof *right);
}

static bool substitute(Unit *unit, const Macro *macro, const Call *call, const Token *use,
                       Expansion *out) {
    size_t left_start = 0;
    for (const Token *token = macro->body, *from, *to; token->kind != TOKEN_END; token++) {
        bool joins = token_is(token, "##") && token[1].kind != TOKEN_END;
        token += joins;
        size_t seam = out->count;
        Token own = *use;
        own.kind = token->kind;
        own.text = token->text;
        own.is_fixed = false;
        own.spaced = token == macro->body ? use->spaced : token->spaced;
        if (token_is(token, "#") && find_argument(macro, call, token + 1, &from, &to)) {
            own.kind = TOKEN_LITERAL;
            emit(unit, own, out);
            token++;
        } else if (!find_argument(macro, call, token, &from, &to)) {
            emit(unit, own, out);
        } else if (joins || token_is(token + 1, "##")) {
            while (from < to && !unit_is_exhausted(unit))
                emit(unit, *from++, out);
        } else if (!macros_expand(unit, from, to, out)) {
            return false;
        }
        if (joins && seam > left_start && out->count > seam)
            paste(unit, out, seam);
        left_start = joins ? left_start : seam;
    }
    return true;
}

bool macros_expand(Unit *unit, const Token *from, const Token *to, Expansion *out) {
    if (!unit_enter(unit))
        return false;
    bool fits = true;
    for (const Token *token = from; fits && token != to && token->kind != TOKEN_END; token++) {
        Macro *macro = token->kind == TOKEN_WORD ? macro_find(unit, token->text) : NULL;
        Call call;
        call.count = 0;
        if (!macro || !macro->body || macro->is_default || macro->is_fixed || macro->is_expanding ||
            (macro->parameters && !read_call(unit, token + 1, to, &call))) {
            Token kept = *token;
            kept.is_fixed = macro && macro->is_fixed;
            kept.value = macro ? macro->value : 0;
            emit(unit, kept, out);
            fits = !unit_is_exhausted(unit);
            continue;
        }
        Expansion body = {0};
        fits = substitute(unit, macro, &call, token, &body);
        macro->is_expanding = true;
        fits = fits && macros_expand(unit, expansion_finish(unit, &body), NULL, out);
        macro->is_expanding = false;
        token = macro->parameters ? call.marks[call.count] : token;
    }
    unit_leave(unit);
    return fits;
}
