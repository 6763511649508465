#include "export/c/inline_source.h"

#include <ctype.h>

#include "core/base/base64.h"
#include "core/base/json.h"
#include "core/formats/source_scan.h"
#include "export/c/defined_names.h"
#include "export/c/tuned_flags.h"

typedef struct {
    const Package *package;
    const char *prefix;
    json_t *open_files; // those being written in
    json_t *guarded;    // those that have `#pragma once`
    json_t *macros;     // as keys
    Text body;
} Inliner;

static void add_file(Inliner *inliner, const char *path);

// Returns whether something else has taken the directive's place.
static bool replace_directive(Inliner *inliner, const char *path, const char *directive,
                              bool *guarded) {
    SourceToken keyword = source_token(directive + 1), name = source_token_after(keyword);
    if (source_token_is(keyword, "define"))
        json_object_setn_new(inliner->macros, name.start, name.length, json_true());
    if (source_token_is(keyword, "pragma") && source_token_is(name, "once") && !*guarded) {
        AUTO_FREE char *guard = string_printf(
            "%sonce_%zu", inliner->prefix, json_array_intern(inliner->guarded, json_string(path)));
        json_object_set_new(inliner->macros, guard, json_true());
        text_printf(&inliner->body, "#ifndef %s\n#define %s", guard, guard);
        return *guarded = true;
    }
    json_auto_t *includes = json_array();
    source_scan(directive, includes, NULL);
    AUTO_FREE char *included =
        source_token_is(keyword, "include") && json_array_size(includes)
            ? package_find_include(inliner->package, path, json_array_get(includes, 0))
            : NULL;
    if (included &&
        !json_object_get(inliner->open_files, included)) // its guard would stop a circle
        add_file(inliner, included);
    return included;
}

static void add_file(Inliner *inliner, const char *path) {
    AUTO_TEXT Text content = base64_decode(json_object_get(inliner->package->files, path));
    const char *copied = string_after_byte_order_mark(text_string(&content));
    bool guarded = false;
    json_object_set_new(inliner->open_files, path, json_true());
    for (SourceToken token = source_token(copied); token.kind != SOURCE_END;
         token = source_token_after(token)) {
        if (token.kind != SOURCE_DIRECTIVE)
            continue;
        text_append(&inliner->body, copied, (size_t)(token.start - copied));
        AUTO_FREE char *directive = string_printf("%.*s", (int)token.length, token.start);
        if (!replace_directive(inliner, path, directive, &guarded))
            text_add(&inliner->body, directive);
        copied = token.start + token.length;
    }
    text_printf(&inliner->body, "%s\n%s", copied, guarded ? "#endif\n" : "");
    json_object_del(inliner->open_files, path);
}

// The comment keeps a backslash at the value's end from taking in the next line.
static void define(Inliner *inliner, const char *name, const char *value) {
    size_t length = strlen(value);
    json_object_setn_new(inliner->macros, name, strcspn(name, "("), json_true());
    text_printf(&inliner->body, "#define %s %s%s\n", name, value,
                length && !isalnum((unsigned char)value[length - 1]) ? " /**/" : "");
}

static void define_flags(Inliner *inliner, const json_t *flags, const json_t *parameters) {
    AUTO_FREE const char **words = json_names(flags);
    for (const char **word = words; *word; word++) {
        bool undefines = string_starts_with(*word, "-U");
        if (!(undefines || string_starts_with(*word, "-D")) || (!(*word)[2] && !word[1]))
            continue;
        AUTO_FREE char *name = string_copy((*word)[2] ? *word + 2 : *++word);
        char *value = name;
        strsep(&value, "=");
        if (json_object_get(parameters, name))
            continue;
        text_printf(&inliner->body, "#undef %.*s\n", (int)strcspn(name, "("), name);
        if (!undefines)
            define(inliner, name, value ? value : "1");
    }
}

void inline_source(const Selection *selection, const json_t *recipe, const char *prefix,
                   const char *ending, Text *text) {
    const Package *package = selection->package;
    json_auto_t *flags = tuned_flags(selection);
    json_auto_t *open_files = json_object();
    json_auto_t *guarded = json_array();
    json_auto_t *macros = json_object();
    Inliner inliner = {package, prefix, open_files, guarded, .macros = macros};
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(recipe, "defines"), name, value)
        define(&inliner, name, json_string_value(value));
    define_flags(&inliner, flags, json_object_get(recipe, "defines"));
    AUTO_FREE const char **words = json_names(flags);
    for (const char **word = words; *word && word[1]; word++) {
        if (!string_equal(*word, "-include"))
            continue;
        AUTO_FREE char *forced = package_find_forced(package, word[1]);
        if (forced)
            add_file(&inliner, forced);
        else
            text_printf(&inliner.body, "#include \"%s\"\n", word[1]);
    }
    add_file(&inliner, json_text_at(recipe, "source"));

    json_auto_t *defined = defined_names(text_string(&inliner.body));
    json_object_update(defined, json_object_get(selection->source_facts, "names"));
    json_object_foreach (defined, name, value)
        if (!json_object_get(macros, name))
            text_printf(text, "#define %s %s%s\n", name, prefix, name);
    text_printf(text, "%s%s", text_string(&inliner.body), ending);
    json_object_update(macros, defined);
    json_object_foreach (macros, name, value)
        text_printf(text, "#undef %s\n", name);
    text_add(text, "\n");
    text_free(&inliner.body);
}
