// What can be tuned: macros that the source leaves open, and a template's numbers.
#include <ctype.h>

#include "core/spec/spec.h"
#include "tuner/init/draft_parts.h"
#include "tuner/init/macros.h"
#include "tuner/init/syntax.h"
#include "tuner/init/types.h"

enum { LARGEST_GUESS = 1 << 20, MOST_THREADS = 1024, MOST_FIXED_NAMED = 8 };

// What compilers and their headers define.
static const char given_names[] =
    "__... NULL NAN INFINITY HUGE_VAL... FLT_... DBL_... INT_... UINT_... LONG_... ULONG_... "
    "LLONG_... ULLONG_... SHRT_... CHAR_... UCHAR_... INT8_... INT16_... INT32_... INT64_... "
    "UINT8_... UINT16_... UINT32_... UINT64_... SIZE_MAX M_... CUDART_... CUDA_... EXIT_... NDEBUG "
    "RAND_MAX kernel_tuner grid_size_... static_assert thread_local memory_order_... "
    "mem_row_major mem_col_major cuda... nv...";

static void insert_sorted(json_t *values, int64_t value) {
    size_t at = 0;
    while (at < json_array_size(values) && json_integer_value(json_array_get(values, at)) < value)
        at++;
    if (at == json_array_size(values) || json_integer_value(json_array_get(values, at)) != value)
        json_array_insert_new(values, at, json_integer(value));
}

bool counts_threads(const char *name) {
    return word_among(name, "block_size_x BLOCK_SIZE BLOCK_SIZE_X BLOCK_DIM BLOCK_THREADS THREADS "
                            "NUM_THREADS THREADS_PER_BLOCK");
}

// False if the name says nothing.
static bool usual_value(const char *name, const Macro *macro, int64_t *value) {
    bool is_small = (macro && macro->is_in_pragma) || strcasestr(name, "unroll") ||
                    word_among(name, "block_size_y block_size_z tile_size...");
    *value = counts_threads(name) ? 128 : is_small;
    return *value || (macro && macro->is_tested);
}

void draft_parameter(SpecDraft *draft, const char *name, const int64_t *preset,
                     const Macro *macro) {
    int64_t value = preset ? *preset : 0;
    if (json_object_get(draft->parameters, name) ||
        json_object_size(draft->parameters) == MOST_PARAMETERS)
        return;
    if (!preset && !usual_value(name, macro, &value)) {
        json_object_set_new(draft->parameters, name, gap("the values to try, such as [32, 64]"));
        json_object_set_new(draft->default_config, name,
                            gap("one of its values that is known to work"));
        return;
    }
    json_t *values = json_member_made(draft->parameters, name, json_array);
    json_object_set_new(draft->default_config, name, json_integer(value));
    insert_sorted(values, value);
    for (size_t i = 0; macro && i < macro->compared_count; i++)
        insert_sorted(values, macro->compared[i]);
    if (value == 0 || (value == 1 && preset && macro && macro->is_tested)) {
        insert_sorted(values, !value);
        return;
    }
    int64_t first = value % 4 == 0 ? value / 4 : value % 2 == 0 ? value / 2 : value;
    int64_t highest = counts_threads(name) ? MOST_THREADS : LARGEST_GUESS;
    for (int64_t next = first, step = 0; next > 0 && next <= highest && step < 5; next *= 2, step++)
        if (next <= 8 || next / 4 <= value)
            insert_sorted(values, next);
}

static void note_declared(Unit *unit, const Token *token, json_t *declared) {
    CType type;
    if (!starts_declaration(unit, token) || !type_read(unit, &token, &type))
        return;
    for (const Token *name; (name = declarator_read(&token, &type)); token++) {
        json_object_set_new_nocheck(declared, name->text, json_true());
        token = initializer_end(token);
        if (!token_is(token, ",") || starts_declaration(unit, token + 1) || unit_is_exhausted(unit))
            break;
        unit->steps++;
    }
}

static json_t *declared_names(Unit *unit) {
    json_t *declared = json_object();
    for (size_t i = 0; i < unit->global_count; i++)
        json_object_set_new_nocheck(declared, unit->globals[i].name->text, json_true());
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++) {
        if (token->in_library)
            continue;
        if (token_is(token, "typename class struct enum namespace using goto"))
            json_object_set_new_nocheck(declared, token[1].text, json_true());
        const Token *next = token;
        if (token_is(token, "typedef") && alias_read(unit, &next))
            continue;
        if (token == unit->tokens || token_is(token - 1, "; { } ( , <"))
            note_declared(unit, token, declared);
    }
    return declared;
}

// System headers are not read, so only spelling tells a missing macro from a name of theirs.
static bool is_spelt_like_macro(const char *name) {
    size_t length = strlen(name);
    bool has_lower = false;
    for (const char *next = name; *next; next++)
        has_lower |= islower((unsigned char)*next) != 0;
    return string_is_identifier(name) && *name != '_' && !word_among(name, given_names) &&
           (!has_lower || (strchr(name, '_') && !string_equal(name + length - 2, "_t")));
}

static bool is_undeclared(const Unit *unit, const Token *token, const json_t *declared) {
    if (token->kind != TOKEN_WORD || token->in_library || !is_spelt_like_macro(token->text))
        return false;
    const Macro *macro = macro_find(unit, token->text);
    const Token *after = token_after_angles(token + 1);
    return !(token > unit->tokens && token_is(token - 1, ". -> ::")) &&
           !token_is(after ? after : token + 1, "( ::") && !(macro && macro->body) &&
           !json_object_get(declared, token->text) && !alias_find(unit, token->text);
}

// Host functions are left out, since NVRTC will not compile them.
static void draft_undeclared(SpecDraft *draft, Unit *unit, const json_t *declared) {
    const Token *token = unit->tokens;
    for (size_t i = 0; i <= unit->global_count; i++) {
        const Global *host = i < unit->global_count ? &unit->globals[i] : NULL;
        if (host && !(unit->options->is_cuda && host->is_host && !host->name->in_library))
            continue;
        for (; host ? token < host->from : token->kind != TOKEN_END; token++)
            if (is_undeclared(unit, token, declared))
                draft_parameter(draft, token->text, NULL, NULL);
        if (!host)
            break;
        token = host->to;
        json_add_note(unit->remarks,
                      "%s: NVRTC compiles no host code. Put %s within #ifndef __CUDACC_RTC__.",
                      token_place(&unit->arena, host->name), host->name->text);
    }
}

static void remark_on_fixed(Unit *unit) {
    AUTO_TEXT Text names = {0};
    for (size_t i = 0, count = 0; i < unit->macro_count && count < MOST_FIXED_NAMED; i++) {
        const Macro *macro = unit->macros[i];
        if (macro->is_integer && !macro->is_default && macro->body[1].kind == TOKEN_END) {
            text_separate(&names, ", ");
            text_add(&names, macro->name);
            count++;
        }
        if (macro->is_probed && !macro->body && !macro->is_tested &&
            is_spelt_like_macro(macro->name))
            json_add_note(unit->remarks,
                          "%s is only tested for being defined. To tune it, write \"#if %s\".",
                          macro->name, macro->name);
    }
    if (names.length)
        json_add_note(unit->remarks,
                      "The source fixes %s. To tune one, put its #define within #ifndef.",
                      names.bytes);
}

void draft_macros(SpecDraft *draft, Unit *unit) {
    json_auto_t *declared = declared_names(unit);
    for (size_t i = 0; i < unit->macro_count; i++) {
        const Macro *macro = unit->macros[i];
        bool is_open = !macro->body && (macro->is_tested || macro->is_in_pragma) &&
                       is_spelt_like_macro(macro->name) && !json_object_get(declared, macro->name);
        if (macro->is_default || is_open)
            draft_parameter(draft, macro->name, macro->is_default ? &macro->value : NULL, macro);
    }
    draft_undeclared(draft, unit, declared);
    remark_on_fixed(unit);
}

static json_t *draft_type_argument(Unit *unit, const TemplateParameter *parameter) {
    static const Token usual[] = {{TOKEN_WORD, .text = "float"}, {TOKEN_END, .text = ""}};
    const Token *next = parameter->default_value ? parameter->default_value : usual;
    CType type;
    if (!type_read(unit, &next, &type) || strpbrk(type.spelling, "'\\"))
        return gap("the type for %s, in single quotes", parameter->name->text);
    alias_add(unit, parameter->name->text, type);
    if (!parameter->default_value)
        json_add_note(unit->remarks, "%s is taken to be float.", parameter->name->text);
    return json_printable(arena_printf(&unit->arena, "'%s'", type.spelling));
}

static json_t *draft_template_argument(SpecDraft *draft, const TemplateParameter *parameter) {
    Unit *unit = draft->unit;
    if (parameter->name && parameter->is_type)
        return draft_type_argument(unit, parameter);
    if (!parameter->name || !parameter->is_integer)
        return gap("the argument for \"%s\", in single quotes",
                   tokens_spelling(&unit->arena, parameter->from, parameter->to));
    const char *name = parameter->name->text;
    int64_t value = 0;
    bool has_value =
        parameter->default_value &&
        syntax_constant(unit, syntax_read_between(unit, parameter->default_value, parameter->to),
                        &value);
    if (parameter->is_bool) {
        json_object_set_new(draft->parameters, name, json_pack("[bb]", false, true));
        json_object_set_new(draft->default_config, name, json_boolean(value));
    } else {
        draft_parameter(draft, name, has_value ? &value : NULL, macro_find(unit, name));
    }
    return json_printable(name);
}

void draft_template(SpecDraft *draft) {
    const Token *next = draft->function->template;
    for (TemplateParameter parameter; template_parameter_read(draft->unit, &next, &parameter);)
        json_array_append_new(json_member_made(draft->launch, "template", json_array),
                              draft_template_argument(draft, &parameter));
}
