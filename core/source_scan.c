#include "core/source_scan.h"

#include <ctype.h>
#include <string.h>

#include "core/text.h"

static const char *skip_literal(const char *next) {
    char quote = *next++;
    while (*next && *next != quote && *next != '\n')
        next += *next == '\\' && next[1] ? 2 : 1;
    return *next ? next + 1 : next;
}

static const char *skip_comment(const char *next) {
    if (next[1] == '/')
        return next + strcspn(next, "\n");
    const char *end = strstr(next + 2, "*/");
    return end ? end + 2 : next + strlen(next);
}

// `next` follows a '#'. Returns where scanning goes on.
static const char *scan_directive(const char *next, json_t *includes) {
    const char *word = next + strspn(next, " \t");
    if (!string_starts_with(word, "include"))
        return next;
    const char *open = word + strlen("include");
    open += strspn(open, " \t");
    if (*open != '"' && *open != '<')
        return next;
    size_t length = strcspn(open + 1, *open == '"' ? "\"\n" : ">\n");
    if (includes)
        json_array_append_new(
            includes, json_pack("{ss% sb}", "path", open + 1, length, "quoted", *open == '"'));
    return open + 1 + length + (open[1 + length] != '\0');
}

void source_scan(const char *source, json_t *includes, json_t *identifiers) {
    for (const char *next = source; *next;) {
        if (next[0] == '/' && (next[1] == '/' || next[1] == '*')) {
            next = skip_comment(next);
        } else if (*next == '"' || *next == '\'') {
            next = skip_literal(next);
        } else if (*next == '#') {
            next = scan_directive(next + 1, includes);
        } else if (is_identifier_character(*next)) {
            const char *start = next;
            bool number = isdigit((unsigned char)*start);
            while (is_identifier_character(*next) || (number && *next == '\'')) // as in 1'000
                next++;
            if (identifiers && !number)
                json_object_setn_new(identifiers, start, (size_t)(next - start), json_true());
        } else {
            next++;
        }
    }
}
