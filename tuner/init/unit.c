#include "tuner/init/unit.h"

enum { MOST_STEPS = 4 << 20, DEEPEST_RECURSION = 256 };

void unit_free(Unit *unit) {
    json_decref(unit->macro_numbers);
    json_decref(unit->remarks);
    json_decref(unit->lost_files);
    arena_free(&unit->arena);
    *unit = (Unit){0};
}

const Global *unit_global(const Unit *unit, const char *name) {
    for (size_t i = unit->global_count; i--;)
        if (string_equal(unit->globals[i].name->text, name))
            return &unit->globals[i];
    return NULL;
}

static void mark_live(Unit *unit, const Global *global, json_t *names) {
    for (Token *token = unit->tokens + (global->from - unit->tokens); token < global->to; token++) {
        if (token->kind == TOKEN_WORD && !token->is_live)
            json_array_append_new(names, json_string_nocheck(token->text));
        token->is_live = true;
        unit->steps++;
    }
}

// Goes by names alone, so it may take too much for used.
void unit_mark_use(Unit *unit, const Global *function) {
    json_auto_t *by_name = json_object(), *names = json_array();
    for (size_t i = 0; i < unit->global_count; i++) {
        const Global *global = &unit->globals[i];
        if (!global->is_kernel && !(global->is_host && unit->options->is_cuda))
            json_array_append_new(json_member_made(by_name, global->name->text, json_array),
                                  json_integer((json_int_t)i));
    }
    mark_live(unit, function, names);
    for (size_t i = 0; i < json_array_size(names) && !unit_is_exhausted(unit); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        size_t index;
        json_t *number;
        json_array_foreach (json_object_get(by_name, name), index, number)
            mark_live(unit, &unit->globals[json_integer_value(number)], names);
        json_object_del(by_name, name);
    }
    for (const Global *global = unit->globals; global < unit->globals + unit->global_count;
         global++)
        for (const Token *token = global->body; token && ++token < global->to;)
            unit->tokens[token - unit->tokens].is_dead = !token->is_live;
    unit->steps = 0;
}

const Token *unit_uses(const Unit *unit, const char *words) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if (token->is_live && !token->in_library && token_is(token, words))
            return token;
    return NULL;
}

bool unit_mentions(const Unit *unit, const char *name) {
    bool found = json_object_get(unit->macro_numbers, name) ||
                 tokens_hold(unit->tokens, unit->tokens + unit->token_count, name);
    for (size_t i = 0; i < unit->skipped_count; i++)
        found = found || tokens_hold(unit->skipped[i].from, unit->skipped[i].to, name);
    return found;
}

bool unit_enter(Unit *unit) {
    if (unit_is_exhausted(unit) || unit->depth == DEEPEST_RECURSION)
        return false;
    unit->steps++;
    unit->depth++;
    return true;
}

void unit_leave(Unit *unit) {
    unit->depth--;
}

bool unit_is_exhausted(const Unit *unit) {
    return unit->steps >= MOST_STEPS;
}
