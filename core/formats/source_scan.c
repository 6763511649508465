#include "core/formats/source_scan.h"

#include <ctype.h>
#include <string.h>

#include "core/base/text.h"

static const char *skip_literal(const char *next) {
    char quote = *next++;
    while (*next && *next != quote && *next != '\n')
        next += *next == '\\' && next[1] ? 2 : 1;
    return *next ? next + 1 : next;
}

static const char *skip_word(const char *next) {
    bool number = isdigit((unsigned char)*next);
    while (is_identifier_character(*next) || (number && *next == '\'')) // as in 1'000
        next++;
    return next;
}

static bool starts_comment(const char *next) {
    return next[0] == '/' && (next[1] == '/' || next[1] == '*');
}

static const char *skip_comment(const char *next) {
    if (next[1] == '/')
        return next + strcspn(next, "\n");
    // Not strstr, which under AddressSanitizer measures the rest of the file at every comment.
    for (next += 2; *next; next++)
        if (next[0] == '*' && next[1] == '/')
            return next + 2;
    return next;
}

static const char *skip_directive(const char *next) {
    while (*next && *next != '\n') {
        if (starts_comment(next))
            next = skip_comment(next);
        else if (*next == '"')
            next = skip_literal(next);
        else if (string_starts_with(next, "\\\r\n"))
            next += 3;
        else
            next += string_starts_with(next, "\\\n") ? 2 : 1;
    }
    return next;
}

// Here "#" is punctuation, so the words of a directive are tokens too.
static SourceToken plain_token(const char *next) {
    while (isspace((unsigned char)*next) || starts_comment(next))
        next = starts_comment(next) ? skip_comment(next) : next + 1;
    if (!*next)
        return (SourceToken){SOURCE_END, next, 0};
    if (is_identifier_character(*next))
        return (SourceToken){isdigit((unsigned char)*next) ? SOURCE_OTHER : SOURCE_WORD, next,
                             (size_t)(skip_word(next) - next)};
    bool literal = *next == '"' || *next == '\'';
    return (SourceToken){SOURCE_OTHER, next, literal ? (size_t)(skip_literal(next) - next) : 1};
}

SourceToken source_token(const char *next) {
    SourceToken token = plain_token(next);
    if (*token.start != '#')
        return token;
    size_t length = (size_t)(skip_directive(token.start) - token.start);
    return (SourceToken){SOURCE_DIRECTIVE, token.start, length};
}

SourceToken source_token_after(SourceToken token) {
    return source_token(token.start + token.length);
}

bool source_token_is(SourceToken token, const char *text) {
    return token.length == strlen(text) && string_starts_with(token.start, text);
}

// Appends the "name" or <name> that starts at this token, if one does. Returns what follows it.
static const char *add_search(json_t *includes, SourceToken name, const char *mark) {
    const char *open = name.start;
    if (*open != '"' && *open != '<')
        return open;
    size_t length = strcspn(open + 1, *open == '"' ? "\"\n" : ">\n");
    json_t *include = json_pack("{ss% sb}", "path", open + 1, length, "quoted", *open == '"');
    if (mark)
        json_object_set_new(include, mark, json_true());
    json_array_append_new(includes, include);
    return open + 1 + length + (open[1 + length] != '\0');
}

void source_scan(const char *source, json_t *includes, json_t *identifiers) {
    bool follows_hash = false;
    for (SourceToken token; (token = plain_token(source)).kind != SOURCE_END;) {
        source = token.start + token.length;
        if (follows_hash && source_token_is(token, "include"))
            source = add_search(includes, plain_token(source), NULL);
        else if (identifiers && token.kind == SOURCE_WORD)
            json_object_setn_new(identifiers, token.start, token.length, json_true());
        follows_hash = *token.start == '#';
    }
}

void source_scan_searches(const char *source, json_t *includes) {
    for (SourceToken line = source_token(source); line.kind != SOURCE_END;
         line = source_token_after(line)) {
        if (line.kind != SOURCE_DIRECTIVE)
            continue;
        SourceToken word = source_token(line.start + 1);
        bool is_next = source_token_is(word, "include_next");
        if (is_next || source_token_is(word, "include"))
            add_search(includes, source_token_after(word), is_next ? "next" : NULL);
        for (; word.start < line.start + line.length; word = source_token_after(word))
            if (source_token_is(word, "__has_include"))
                add_search(includes, source_token_after(source_token_after(word)), "tested");
    }
}

void source_scan_conditions(const char *source, json_t *identifiers) {
    for (SourceToken line = source_token(source); line.kind != SOURCE_END;
         line = source_token_after(line)) {
        SourceToken word = source_token(line.start + 1);
        if (line.kind != SOURCE_DIRECTIVE ||
            !(string_starts_with(word.start, "if") || string_starts_with(word.start, "elif")))
            continue;
        while ((word = source_token_after(word)).start < line.start + line.length)
            if (word.kind == SOURCE_WORD)
                json_object_setn_new(identifiers, word.start, word.length, json_true());
    }
}

char *source_plain_name(const char *name) {
    size_t length = strcspn(name, "<");
    const char *colon = memrchr(name, ':', length), *start = colon ? colon + 1 : name;
    return string_copy_part(start, length - (size_t)(start - name));
}
