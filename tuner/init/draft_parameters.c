// What can be tuned: macros that the source leaves open, and constants that it fixes.
#include <ctype.h>

#include "core/spec/spec.h"
#include "tuner/init/draft_parts.h"
#include "tuner/init/macros.h"

enum { LARGEST_GUESS = 1 << 20, MOST_THREADS = 1024, MOST_FIXED_NAMED = 8 };

// What compilers and their headers define.
static const char given_names[] =
    "NULL NAN INFINITY HUGE_VAL... FLT_... DBL_... INT_... UINT_... LONG_... ULONG_... "
    "LLONG_... ULLONG_... SHRT_... CHAR_... UCHAR_... INT8_... INT16_... INT32_... INT64_... "
    "UINT8_... UINT16_... UINT32_... UINT64_... SIZE_MAX M_... CUDART_... CUDA_... EXIT_... NDEBUG "
    "RAND_MAX kernel_tuner grid_size_... _... cuda... nv...";

bool is_provided(const char *name) {
    return word_among(name, given_names) || strstr(name, "_VERSION");
}

static void insert_sorted(json_t *values, int64_t value) {
    size_t at = 0;
    while (at < json_array_size(values) && json_integer_value(json_array_get(values, at)) < value)
        at++;
    if (at == json_array_size(values) || json_integer_value(json_array_get(values, at)) != value)
        json_array_insert_new(values, at, json_integer(value));
}

// In capitals and without underscores, so that blockSize and BLOCK_SIZE are alike.
static char *plain_capitals(const char *name) {
    char *plain = string_copy(name), *end = plain;
    for (; *name; name++)
        if (*name != '_')
            *end++ = (char)toupper((unsigned char)*name);
    *end = '\0';
    return plain;
}

bool counts_threads(const char *name) {
    AUTO_FREE char *plain = plain_capitals(name);
    return word_among(plain, "BLOCKSIZE BLOCKSIZEX BLOCKDIM BLOCKTHREADS THREADS NUMTHREADS "
                             "THREADSPERBLOCK TPB");
}

bool sounds_tunable(const char *name) {
    AUTO_FREE char *plain = plain_capitals(name);
    bool sounds = word_among(plain, "BM BN BK BS TM TN TK WM WN TPB VEC");
    for (const char *const *part = NAMES("TILE", "BLOCK", "THREAD", "UNROLL", "STAGES", "CHUNK",
                                         "WARPS", "VECSIZE", "VECWIDTH", "COARSE");
         *part; part++)
        sounds |= strstr(plain, *part) != NULL;
    for (const char *const *part = NAMES("MAX", "WARPSIZE", "PERWARP", "BLOCKS", "TILES"); *part;
         part++) {
        const char *found = strstr(plain, *part);
        sounds &= !found || string_starts_with(found + strlen(*part), "IZE");
    }
    return sounds;
}

// False if the name says nothing.
static bool usual_value(const char *name, const Macro *macro, int64_t *value) {
    bool is_small = (macro && macro->is_in_pragma) || strcasestr(name, "unroll") ||
                    word_among(name, "block_size_y block_size_z tile_size...");
    *value = counts_threads(name) ? 128 : is_small;
    if (macro && macro->compared_count && !macro->is_switch)
        *value = macro->compared[0];
    return *value || (macro && macro->is_tested);
}

// As a size is, and a switch is not.
static bool is_factor(const Unit *unit, const char *name) {
    for (const Token *token = unit->tokens + 1; token < unit->tokens + unit->token_count; token++)
        if (string_equal(token->text, name) &&
            (token_is(token - 1, "* / %") || token_is(token + 1, "* / %")))
            return true;
    return false;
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
    if (macro && macro->compared_count > 1 && !macro->is_switch)
        return;
    if (value == 0 || (macro && macro->compared_count && !preset) ||
        (value == 1 && preset && macro && macro->is_tested && !is_factor(draft->unit, name))) {
        insert_sorted(values, !value);
        return;
    }
    int64_t first = value % 4 == 0 ? value / 4 : value % 2 == 0 ? value / 2 : value;
    int64_t highest = counts_threads(name) ? MOST_THREADS : LARGEST_GUESS;
    for (int64_t next = first, step = 0; next > 0 && next <= highest && step < 5; next *= 2, step++)
        if (next <= 8 || next / 4 <= value)
            insert_sorted(values, next);
}

json_t *first_compared_values(const Unit *unit) {
    json_t *values = json_object();
    for (size_t i = 0; i < unit->macro_count; i++) {
        const Macro *macro = unit->macros[i];
        if (!macro->body && macro->is_tested && macro->compared_count && !macro->is_switch &&
            !is_provided(macro->name))
            json_object_set_new_nocheck(values, macro->name, json_integer(macro->compared[0]));
    }
    return values;
}

// Whether a directive reads it anywhere but in the bodies of other functions.
static bool steers_function(const Unit *unit, const Macro *macro) {
    for (size_t i = 0; i < unit->macro_use_count; i++)
        if (unit->macro_uses[i].macro == macro &&
            !unit->tokens[unit->macro_uses[i].position].is_dead &&
            !(macro->is_default && !macro->is_tested && !macro->is_in_pragma))
            return true;
    return false;
}

// Headers also test many macros that say nothing of this function.
static bool is_read_in_function(const Unit *unit, const Macro *macro) {
    for (const MacroUse *use = unit->macro_uses; use < unit->macro_uses + unit->macro_use_count;
         use++)
        if (use->macro == macro && use->position && unit->tokens[use->position - 1].is_live &&
            unit->tokens[use->position].is_live)
            return true;
    return false;
}

static const Input *find_input(const SpecDraft *draft, const char *name) {
    const Input *input = draft->host.code.inputs;
    while (input && !(input->is_constant && string_equal(input->name, name)))
        input = input->next;
    return input;
}

static bool is_asked_for(const SpecDraft *draft, const char *name) {
    json_auto_t *wanted = json_string_nocheck(name);
    return json_array_find(draft->unit->options->tuned, wanted) >= 0;
}

void draft_macros(SpecDraft *draft, Unit *unit) {
    for (size_t i = 0; i < unit->macro_count; i++) {
        const Macro *macro = unit->macros[i];
        if (!string_is_identifier(macro->name) || is_provided(macro->name) ||
            unit_is_exhausted(unit))
            continue;
        unit->steps += (unit->macro_use_count + unit->token_count) / 64;
        const Input *input = find_input(draft, macro->name);
        bool steers = steers_function(unit, macro);
        if (macro->is_default && !(input && input->is_size) &&
            (steers || unit_uses(unit, macro->name) || (input && sounds_tunable(macro->name))))
            draft_parameter(draft, macro->name, &macro->value, macro);
        else if (!macro->body && steers && macro->is_tested &&
                 (!macro->is_probed || is_read_in_function(unit, macro) ||
                  unit_uses(unit, macro->name)))
            draft_parameter(draft, macro->name, NULL, macro);
        else if (!macro->body && macro->is_probed && is_read_in_function(unit, macro) &&
                 unit == draft->unit)
            json_add_note(unit->remarks,
                          "%s is only tested for being defined. To tune it, write \"#if %s\".",
                          macro->name, macro->name);
    }
    unit->steps = 0;
}

// Whether the token names a fixed macro, or declares a constant that is a literal.
static bool fixes_constant(const Unit *unit, const Token *token, int64_t *value) {
    if (token->is_fixed || token->kind != TOKEN_WORD)
        return token->is_fixed && token_integer(token, value);
    if (!token_is(token + 1, "= {") || token[2].is_fixed || !token_integer(token + 2, value) ||
        !token_is(token + 3, "; , }"))
        return false;
    for (const Token *word = token - 1; token - word < 16 && word >= unit->tokens; word--)
        if (token_is(word, "const constexpr enum") || token_is(word, "; ( < }"))
            return word->kind == TOKEN_WORD && // and not a parameter with a default
                   (word == unit->tokens || !token_is(word - 1, ", < ("));
    return false;
}

bool draft_fixed_constants(SpecDraft *draft, Error *error) {
    Unit *unit = draft->unit;
    json_auto_t *left = json_array(), *seen = json_object();
    int64_t value;
    for (const Token *token = unit->tokens + 1; token < unit->tokens + unit->token_count; token++) {
        const char *name = token->text;
        if (token->in_library || !fixes_constant(unit, token, &value) ||
            json_object_get(seen, name) || !(token->is_live || is_asked_for(draft, name)))
            continue;
        json_object_set_new_nocheck(seen, name, json_true());
        const Input *input = find_input(draft, name);
        if (is_asked_for(draft, name) || (sounds_tunable(name) && !(input && input->is_size)))
            draft_parameter(draft, name, &value, macro_find(unit, name));
        else if (json_array_size(left) < MOST_FIXED_NAMED)
            json_array_append_new(left, json_printable(name));
    }
    AUTO_FREE const char **wanted = json_names(unit->options->tuned);
    for (const char **name = wanted; *name; name++) {
        const Macro *macro = macro_find(unit, *name);
        if (!unit_mentions(unit, *name) || !string_is_identifier(*name))
            return fail(error, ERROR_INPUT, "--tune: %s has no \"%s\"", unit->options->path, *name);
        draft_parameter(draft, *name,
                        macro && (macro->is_default || macro->is_fixed) ? &macro->value : NULL,
                        macro);
    }
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, left, ", ");
    if (names.length)
        json_add_note(unit->remarks, "The source fixes %s. To tune one, add it to \"parameters\".",
                      names.bytes);
    return true;
}
