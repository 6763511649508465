#include "core/package/overrides.h"

#include <ctype.h>
#include <string.h>

#include "core/base/base64.h"
#include "core/formats/compiler_flags.h"
#include "core/formats/source_scan.h"

// A constant that is certain to be declared stays where it is, and takes its value from a macro
// with this prefix. A macro of its own name would break a constexpr, and the headers before it.
#define VALUE_PREFIX "TILETUNE_VALUE_"

enum { DEEPEST_CONDITION = 64 };

typedef struct {
    const char *from, *to; // a #define, or a declarator from its name to the end of its value
    size_t name_length;
    const char *name; // NULL at the end of a branch, which may have skipped a #line
    bool is_conditional;
} Definition;

typedef enum { UNDER_NOTHING, UNDER_CONDITION, UNDER_GUARD } Standing;

typedef struct {
    const json_t *tuned, *passed; // names, as keys
    json_t *first_seen;           // name → whether its first directive was an #undef
    Standing standings[DEEPEST_CONDITION + 1];
    size_t depth;
    Definition *found;
    size_t count;
} Scan;

static bool is_among(const json_t *names, SourceToken word) {
    return word.kind == SOURCE_WORD && json_object_getn(names, word.start, word.length);
}

static bool is_one_of(SourceToken token, const char *const *words) {
    while (*words && !source_token_is(token, *words))
        words++;
    return *words;
}

static Standing standing(const Scan *scan) {
    return scan->depth > DEEPEST_CONDITION ? UNDER_GUARD : scan->standings[scan->depth];
}

static void add_definition(Scan *scan, SourceToken name, const char *from, const char *to) {
    if (standing(scan) != UNDER_GUARD)
        *APPEND(scan->found, scan->count) =
            (Definition){from, to, name.length, name.start, standing(scan) == UNDER_CONDITION};
}

static SourceToken keyword_of(SourceToken directive) {
    return source_token(directive.start + 1);
}

// What lies under a test of whether a passed macro is defined is a default already.
static Standing standing_under(const Scan *scan, SourceToken directive) {
    SourceToken keyword = keyword_of(directive), next = source_token_after(directive);
    bool asks = !source_token_is(keyword, "if"), names_passed = false;
    for (SourceToken word = source_token_after(keyword); word.start < next.start;
         word = source_token_after(word)) {
        asks |= source_token_is(word, "defined");
        names_passed |= is_among(scan->passed, word);
    }
    if (asks && names_passed)
        return UNDER_GUARD;
    if (!source_token_is(keyword, "ifndef") || next.kind != SOURCE_DIRECTIVE)
        return UNDER_CONDITION;
    SourceToken tested = source_token_after(keyword), set = source_token_after(keyword_of(next));
    bool guards_header = source_token_is(keyword_of(next), "define") &&
                         set.length == tested.length &&
                         !memcmp(set.start, tested.start, set.length);
    return guards_header ? UNDER_NOTHING : UNDER_CONDITION;
}

static void read_directive(Scan *scan, SourceToken directive) {
    SourceToken keyword = keyword_of(directive), name = source_token_after(keyword);
    if (is_one_of(keyword, NAMES("if", "ifdef", "ifndef"))) {
        Standing outer = standing(scan), own = standing_under(scan, directive);
        if (++scan->depth <= DEEPEST_CONDITION)
            scan->standings[scan->depth] = own > outer ? own : outer;
    } else if (is_one_of(keyword, NAMES("elif", "else", "endif"))) {
        scan->depth -= scan->depth && source_token_is(keyword, "endif");
        const char *end = directive.start + directive.length;
        if (scan->count)
            *APPEND(scan->found, scan->count) = (Definition){end, end, .is_conditional = true};
    } else if (is_one_of(keyword, NAMES("define", "undef")) && is_among(scan->tuned, name)) {
        // A source that begins by undefining a parameter means to ignore it.
        bool undefines = source_token_is(keyword, "undef");
        if (!is_among(scan->first_seen, name))
            json_object_setn_new(scan->first_seen, name.start, name.length,
                                 json_boolean(undefines));
        if (!undefines && name.start[name.length] != '(' &&
            json_is_false(json_object_getn(scan->first_seen, name.start, name.length)))
            add_definition(scan, name, directive.start, directive.start + directive.length);
    }
}

static bool has_lower_case(SourceToken word) {
    for (size_t i = 0; i < word.length; i++)
        if (islower((unsigned char)word.start[i]))
            return !is_one_of(word, NAMES("true", "false", "sizeof"));
    return false;
}

// The end of the value that follows a declarator's name, or NULL if it is none to replace. A
// `const` may hold a run-time value, so only one made of literals and capitals counts.
static const char *end_of_value(SourceToken name, bool is_constant) {
    SourceToken token = source_token_after(name);
    if ((*token.start != '=' && *token.start != '{') || string_starts_with(token.start, "=="))
        return NULL;
    const char *end = NULL;
    int depth = 0, angles = 0;
    for (; depth || !strchr(angles ? ";})" : ",;})", *token.start);
         token = source_token_after(token)) {
        if (token.kind == SOURCE_END || token.kind == SOURCE_DIRECTIVE || *token.start == ';' ||
            (!is_constant && token.kind == SOURCE_WORD && has_lower_case(token)))
            return NULL;
        depth += (strchr("([{", *token.start) != NULL) - (strchr(")]}", *token.start) != NULL);
        angles += *token.start == '<' && token.start[1] != '<' &&
                  is_identifier_character(token.start[-1]);
        angles -= angles && *token.start == '>';
        end = token.start + token.length;
    }
    return *token.start == ')' ? NULL : end;
}

static void find_definitions(Scan *scan, const char *source) {
    enum { OTHER, CONST, CONSTEXPR, ENUM_HEAD, ENUM_BODY } statement = OTHER;
    bool in_value = false, in_template = false;
    int brackets = 0; // since the statement began
    SourceToken last = {.start = ""};
    for (SourceToken token = source_token(source); token.kind != SOURCE_END;
         last = token, token = source_token_after(token)) {
        const char *end;
        if (token.kind == SOURCE_DIRECTIVE) {
            read_directive(scan, token);
        } else if (strchr(";{}", *token.start)) {
            statement = statement == ENUM_HEAD && *token.start == '{' ? ENUM_BODY : OTHER;
            in_value = in_template = false;
            brackets = 0;
        } else if (strchr("([)]", *token.start)) {
            brackets += strchr("([", *token.start) ? 1 : -1;
        } else if (brackets || in_template) {
            continue;
        } else if (strchr("=,", *token.start)) {
            in_value = *token.start == '=';
        } else if (source_token_is(token, "template")) {
            in_template = true;
        } else if (is_one_of(token, NAMES("const", "constexpr", "enum"))) {
            statement = *token.start == 'e'                                        ? ENUM_HEAD
                        : statement == CONSTEXPR || token.length > strlen("const") ? CONSTEXPR
                                                                                   : CONST;
        } else if (statement != OTHER && statement != ENUM_HEAD && !in_value &&
                   is_among(scan->tuned, token) && !strchr("*&.:", *last.start) &&
                   (end = end_of_value(token, statement != CONST))) {
            add_definition(scan, token, token.start, end);
        }
    }
}

static int count_lines(const char *from, const char *to) {
    int lines = 0;
    for (; from < to; from++)
        lines += *from == '\n';
    return lines;
}

static void add_replacement(Text *text, const Definition *definition, bool keeps_place, int line) {
    int length = (int)definition->name_length;
    const char *name = definition->name;
    text_printf(text, "\n#ifdef %s%.*s\n#line %d\n", keeps_place ? VALUE_PREFIX : "", length, name,
                line);
    if (keeps_place)
        text_printf(text, *definition->from == '#' ? "#define %.*s " : "%.*s = ", length, name);
    else if (*definition->from != '#') // the macro takes its place, so it needs another name
        text_printf(text, "tiletune_unused_%.*s = ", length, name);
    if (keeps_place || *definition->from != '#')
        text_printf(text, "%s%.*s", keeps_place ? VALUE_PREFIX : "", length, name);
    text_printf(text, "\n#else\n#line %d\n%.*s\n#endif\n#line %d\n", line,
                (int)(definition->to - definition->from), definition->from,
                line + count_lines(definition->from, definition->to));
}

static json_t *rewritten(const Text *source, const Scan *scan, const json_t *certain) {
    AUTO_TEXT Text text = {0};
    const char *next = source->bytes;
    int line = 1;
    for (const Definition *each = scan->found; each < scan->found + scan->count; each++) {
        if (each->from < next)
            continue;
        text_append(&text, next, (size_t)(each->from - next));
        line += count_lines(next, each->from);
        if (!each->name)
            text_printf(&text, "\n#line %d", line + 1);
        else
            add_replacement(&text, each, json_object_getn(certain, each->name, each->name_length),
                            line);
        line += count_lines(each->from, each->to);
        next = each->to;
    }
    text_append(&text, next, (size_t)(source->bytes + source->length - next));
    return base64_encode(&text);
}

static json_t *tuned_names(const Spec *spec) {
    json_t *names = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (!(spec->template_parameters >> i & 1))
            json_object_set_new(names, spec->parameters[i].name, json_true());
    for (size_t i = 0; i < spec->define_count; i++)
        json_object_set_new(names, spec->defines[i].name, json_true());
    return names;
}

static json_t *passed_names(const Package *package, const json_t *tuned) {
    json_t *names = json_copy((json_t *)tuned);
    json_object_set_new(names, "kernel_tuner", json_true());
    AUTO_COMPILER_FLAGS CompilerFlags flags =
        compiler_flags_read(json_object_get(package->spec->document, "flags"), package->folder);
    AUTO_FREE const char **macros = json_names(flags.macros);
    for (const char **macro = macros; *macro; macro++)
        json_object_setn_new(names, *macro, strcspn(*macro, "="), json_true());
    return names;
}

void package_open_constants(Package *package) {
    Toolchain toolchain = package->spec->programs[PROGRAM_KERNEL].toolchain;
    if (toolchain == TOOLCHAIN_COMMAND || toolchain == TOOLCHAIN_PYTHON)
        return;
    json_auto_t *tuned = tuned_names(package->spec), *certain = json_object();
    json_auto_t *passed = passed_names(package, tuned);
    // How a name is replaced depends on all its definitions, so the first pass only looks.
    for (int rewrites = 0; rewrites < 2; rewrites++) {
        const char *path;
        json_t *encoded;
        json_object_foreach (package->files, path, encoded) {
            AUTO_TEXT Text source = base64_decode(encoded);
            json_auto_t *first_seen = json_object();
            Scan scan = {tuned, passed, .first_seen = first_seen};
            find_definitions(&scan, text_string(&source));
            AUTO_FREE Definition *found = scan.found;
            for (size_t i = 0; i < scan.count; i++)
                if (!found[i].is_conditional)
                    json_object_setn_new(certain, found[i].name, found[i].name_length, json_true());
            if (rewrites && scan.count)
                json_object_set_new(package->files, path, rewritten(&source, &scan, certain));
        }
    }
}

char *macro_for(const json_t *identifiers, const char *name) {
    AUTO_FREE char *prefixed = string_printf(VALUE_PREFIX "%s", name);
    return string_copy(json_object_get(identifiers, prefixed) ? prefixed : name);
}
