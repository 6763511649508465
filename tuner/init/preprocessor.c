#include "tuner/init/preprocessor.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "tuner/init/macros.h"
#include "tuner/init/syntax.h"

enum { LARGEST_SOURCE = 8 << 20, DEEPEST_INCLUDE = 64, DEEPEST_CONDITION = 64 };

static const char c_prelude[] = "#define __STDC__ 1\n#define __STDC_VERSION__ 201710L\n"
                                "#define __GNUC__ 12\n#define __linux__ 1\n";
// As nvcc reads it, so that a launch which is hidden from NVRTC is seen.
static const char cuda_prelude[] = "#define __cplusplus 201703L\n#define __CUDACC__ 1\n"
                                   "#define __NVCC__ 1\n#define __CUDA_ARCH__ 900\n"
                                   "#define __CUDACC_VER_MAJOR__ 12\n#define __linux__ 1\n";
static const char nvrtc_headers[] =
    "cuda/... cuda_... mma.h cooperative_groups... device_launch_parameters.h";

typedef struct {
    Unit *unit;
    Expansion out;
    json_t *read_once;
    int include_depth;
    Error *error;
} Preprocessor;

typedef struct {
    const Token *place;
    bool is_active, was_taken;
    const char *guard; // the name that is not defined in this branch
    Macro *selector;   // the one that its last condition begins with
} Branch;

static bool too_large(const Token *token, Error *error) {
    return fail(error, ERROR_INPUT, "%s:%d: the macros and includes grow too large or too deep",
                token->file, token->line);
}

static bool constant_value(Unit *unit, Token *tokens, int64_t *value) {
    Error ignored;
    const Token *next = tokens;
    return tokens_pair(tokens, &ignored) &&
           syntax_constant(unit, syntax_read(unit, &next), value) && next->kind == TOKEN_END;
}

static void define(Unit *unit, const Token *name, const char *guard) {
    Macro *macro = macro_made(unit, name);
    bool like_function = token_is(name + 1, "(") && !name[1].spaced;
    macro->parameters = like_function ? name + 2 : NULL;
    macro->body = like_function ? token_next(token_find(name + 2, ")")) : name + 1;
    macro->is_default = macro->is_fixed = false;
    Expansion body = {0};
    if (like_function || name->in_library || !macros_expand(unit, macro->body, NULL, &body))
        return;
    if (!constant_value(unit, expansion_finish(unit, &body), &macro->value))
        return;
    macro->is_default =
        guard && (string_equal(guard, name->text) || string_equal(guard, "kernel_tuner"));
    macro->is_fixed = !macro->is_default;
    for (const Token *token = macro->body; token->kind != TOKEN_END; token++)
        macro->is_fixed &= token->kind != TOKEN_WORD; // or it must follow what it is made of
}

static Macro *note_use(Unit *unit, const Token *name) {
    Macro *macro = macro_made(unit, name);
    if (!name->in_library)
        *PUSH(&unit->arena, unit->macro_uses, unit->macro_use_count) =
            (MacroUse){macro, unit->token_count};
    return macro;
}

static bool is_defined(Unit *unit, const Token *name) {
    if (name->kind != TOKEN_WORD)
        return false;
    Macro *macro = note_use(unit, name);
    macro->is_probed |= !name->in_library;
    return macro->body;
}

static Token number_like(Unit *unit, Token token, int64_t number) {
    token.kind = TOKEN_NUMBER;
    token.text = arena_printf(&unit->arena, "%lld", (long long)number);
    return token;
}

// Notes the name as tested, and gives the value that it is taken to have.
static int64_t tested_value(Unit *unit, const Token *name, bool is_operand) {
    Macro *macro = note_use(unit, name);
    int64_t compared;
    macro->is_switch |= !token_is(name + 1, "==");
    macro->is_tested |= !name->in_library;
    if (!is_operand && token_is(name + 1, "== !=") && token_integer(name + 2, &compared) &&
        macro->compared_count < MOST_COMPARED)
        macro->compared[macro->compared_count++] = compared;
    const json_t *assumed = json_object_get(unit->assumed, name->text);
    return assumed                                ? json_integer_value(assumed)
           : macro->is_default || macro->is_fixed ? macro->value
                                                  : 0;
}

static bool condition_holds(Unit *unit, const Token *words) {
    if (token_is(words, "ifdef ifndef"))
        return is_defined(unit, words + 1) == token_is(words, "ifdef");
    Expansion known = {0}, expanded = {0};
    for (const Token *token = words + 1; token->kind != TOKEN_END; token++) {
        Token *copy = PUSH(&unit->arena, known.items, known.count);
        *copy = *token;
        if (token_is(token, "defined __has_...") && token[1].kind != TOKEN_END) {
            bool bracketed = token_is(token + 1, "(");
            *copy =
                number_like(unit, *token,
                            token_is(token, "defined") && is_defined(unit, token + 1 + bracketed));
            token = bracketed ? token_find(token + 2, ")") : token + 1;
            token -= token->kind == TOKEN_END;
        }
    }
    if (!macros_expand(unit, expansion_finish(unit, &known), NULL, &expanded))
        return false;
    Token *tokens = expansion_finish(unit, &expanded);
    for (Token *token = tokens; token->kind != TOKEN_END; token++)
        if (token->kind == TOKEN_WORD && !token_is(token, "true false"))
            *token = number_like(
                unit, *token,
                tested_value(unit, token, token > tokens && token_is(token - 1, "* / % + - &")));
    int64_t value;
    return constant_value(unit, tokens, &value) && value;
}

static const char *guard_of(const Token *words) {
    if (token_is(words, "ifndef"))
        return words[1].text;
    if (token_is(words + 1, "!") && token_is(words + 2, "defined"))
        return words[3 + token_is(words + 3, "(")].text;
    return NULL;
}

// branches[0] is the file itself.
static bool branch(Preprocessor *state, const Token *words, Branch *branches, size_t *depth) {
    if (token_is(words, "if ifdef ifndef")) {
        if (*depth == DEEPEST_CONDITION)
            return too_large(words, state->error);
        branches[++*depth] = (Branch){words, .guard = guard_of(words)};
    } else if (!*depth) {
        return fail(state->error, ERROR_INPUT, "%s:%d: this #%s has no #if", words->file,
                    words->line, words->text);
    } else {
        const Token *opening = branches[*depth].place;
        branches[*depth].guard = token_is(opening, "ifdef") ? opening[1].text : NULL;
    }
    Branch *own = &branches[*depth];
    if (token_is(words, "endif")) {
        --*depth;
        return true;
    }
    // A condition is read even after a branch was taken, for the values that it compares with.
    bool holds =
        own[-1].is_active && (token_is(words, "else") || condition_holds(state->unit, words));
    const Token *subject = token_is(words, "else") ? words : words + 1 + token_is(words + 1, "(");
    Macro *selector = macro_find(state->unit, subject->text);
    if (own->selector && own->selector != selector)
        own->selector->is_switch = true;
    own->selector = selector;
    own->is_active = holds && !own->was_taken;
    own->was_taken |= holds;
    return true;
}

static bool read_file(Preprocessor *state, const char *path, bool in_library);

static bool include(Preprocessor *state, const Token *words) {
    Unit *unit = state->unit;
    bool quoted = words[1].kind == TOKEN_LITERAL;
    if (!quoted && !token_is(words + 1, "<"))
        return true;
    const char *name =
        quoted ? arena_copy(&unit->arena, words[1].text + 1, strcspn(words[1].text + 1, "\""))
               : tokens_spelling(&unit->arena, words + 2, token_find(words + 2, ">"));
    AUTO_FREE char *beside = path_folder(words->file);
    const char *const *folders = unit->options->include_dirs;
    for (ptrdiff_t i = quoted ? -1 : 0; i < 0 || folders[i]; i++) {
        AUTO_FREE char *path = path_join(i < 0 ? beside : folders[i], name);
        if (!is_file(path))
            continue;
        if (state->include_depth == DEEPEST_INCLUDE)
            return too_large(words, state->error);
        return read_file(state, path, words->in_library || (i >= 0 && *folders[i] == '/'));
    }
    if (!words->in_library && !word_among(name, nvrtc_headers)) {
        AUTO_FREE char *system = path_join("/usr/include", name);
        unit->includes_system |= !quoted || is_file(system);
        json_object_set_new_nocheck(
            unit->lost_files, name,
            json_pack("{so sb}", "place", json_printable(token_place(&unit->arena, words)),
                      "is_own", quoted && !is_file(system) && !word_among(name, "cu...")));
    }
    return true;
}

static void pragma(Preprocessor *state, const Token *words) {
    if (token_is(words, "once")) {
        AUTO_FREE char *real = realpath(words->file, NULL);
        json_object_set_new_nocheck(state->read_once, real ? real : "", json_true());
    } else if (token_is(words, "pack")) {
        state->unit->packs_structs = true;
    } else if (!words->in_library) {
        for (words = token_find(words, "unroll"); words->kind != TOKEN_END; words++)
            if (words->kind == TOKEN_WORD && !token_is(words, "unroll"))
                note_use(state->unit, words)->is_in_pragma = true;
    }
}

static bool obey(Preprocessor *state, const Token *words, const char *guard) {
    Unit *unit = state->unit;
    if (token_is(words, "include"))
        return include(state, words);
    if (token_is(words, "define") && words[1].kind == TOKEN_WORD) {
        define(unit, words + 1, guard);
    } else if (token_is(words, "undef") && words[1].kind == TOKEN_WORD) {
        Macro *macro = macro_made(unit, words + 1);
        *macro = (Macro){.name = macro->name};
    } else if (token_is(words, "pragma")) {
        pragma(state, words + 1);
    }
    return true;
}

// The copy has blanks before it, since its readers look behind a token.
static void keep_skipped(Unit *unit, const Token *from, const Token *to) {
    enum { BLANKS = 4 };
    size_t count = (size_t)(to - from);
    Token *copy = arena_allocate(&unit->arena, BLANKS + count + BLANKS, sizeof *copy);
    for (size_t i = 0; i < BLANKS + count + BLANKS; i++)
        copy[i] = i >= BLANKS && i < BLANKS + count ? from[i - BLANKS] : (Token){.text = ""};
    Error unpaired; // a branch may open what follows it closes
    tokens_pair(copy + BLANKS, &unpaired);
    *PUSH(&unit->arena, unit->skipped, unit->skipped_count) =
        (Skipped){copy + BLANKS, copy + BLANKS + count, unit->token_count};
}

static bool read_text(Preprocessor *state, const char *text, Token start) {
    Unit *unit = state->unit;
    Branch branches[DEEPEST_CONDITION + 1] = {{.is_active = true}};
    size_t depth = 0;
    for (const Token *token = tokens_read(&unit->arena, text, start, false);; token++) {
        const Token *from = token;
        while (token->kind != TOKEN_END && token->kind != TOKEN_DIRECTIVE)
            token++;
        unit->steps += (size_t)(token - from) / 4; // for text that is read again and again
        if (branches[depth].is_active && !macros_expand(unit, from, token, &state->out))
            return too_large(from, state->error);
        unit->token_count = state->out.count;
        if (!branches[depth].is_active && from < token && !from->in_library) {
            if (unit_is_exhausted(unit))
                return too_large(from, state->error);
            keep_skipped(unit, from, token);
        }
        if (token->kind == TOKEN_END)
            break;
        const Token *words = tokens_read(&unit->arena, token->text + 1, *token, true);
        if (token_is(words, "if ifdef ifndef elif else endif")
                ? !branch(state, words, branches, &depth)
                : branches[depth].is_active && !obey(state, words, branches[depth].guard))
            return false;
    }
    return !depth || fail(state->error, ERROR_INPUT, "%s:%d: this #%s has no #endif", start.file,
                          branches[depth].place->line, branches[depth].place->text);
}

static bool read_file(Preprocessor *state, const char *path, bool in_library) {
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_TEXT Text text = {0};
    if (real && json_object_get(state->read_once, real))
        return true;
    if (!file_read_within(path, "source file", LARGEST_SOURCE, &text, state->error))
        return false;
    if (strlen(text_string(&text)) < text.length)
        return fail(state->error, ERROR_INPUT,
                    "%s: the file is UTF-16 or not text; compilers need it saved as UTF-8", path);
    for (size_t i = 0; i < text.length; i++)
        if (text.bytes[i] == '\r' && text.bytes[i + 1] != '\n')
            text.bytes[i] = '\n';
    Token start = {
        .file = arena_printf(&state->unit->arena, "%s", path), .line = 1, .in_library = in_library};
    state->unit->steps += 64;
    state->include_depth++;
    bool read = read_text(state, string_after_byte_order_mark(text_string(&text)), start);
    state->include_depth--;
    return read;
}

bool preprocess(Unit *unit, Error *error) {
    json_auto_t *read_once = json_object();
    Preprocessor state = {unit, .read_once = read_once, .error = error};
    AUTO_TEXT Text prelude = {0};
    text_add(&prelude, unit->options->is_cuda ? cuda_prelude : c_prelude);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)unit->options->defines, name, value)
        text_printf(&prelude, "#define %s %s\n", name, json_string_value(value));
    if (!read_text(&state, prelude.bytes, (Token){.file = "-D", .in_library = true}) ||
        !read_file(&state, unit->options->path, false))
        return false;
    unit->token_count = state.out.count;
    unit->tokens = expansion_finish(unit, &state.out);
    return true;
}
