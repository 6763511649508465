#include "core/formats/python_scan.h"

#include <string.h>

#include "core/base/json.h"

static const char *skip_blanks(const char *next, bool within_parentheses) {
    for (;;) {
        next += strspn(next, within_parentheses ? " \t\r\n" : " \t\r");
        if (*next == '#' && within_parentheses)
            next += strcspn(next, "\n");
        else if (*next == '\\')
            next += 1 + strspn(next + 1, "\r\n");
        else
            return next;
    }
}

static bool is_name_character(char character) {
    return is_identifier_character(character) || character & 0x80;
}

// Moves past the word if it comes next.
static bool take_word(const char **next, const char *word) {
    bool found = string_starts_with(*next, word) && !is_name_character((*next)[strlen(word)]);
    if (found)
        *next = skip_blanks(*next + strlen(word), false);
    return found;
}

static void add_file(json_t *imports, const char *stem, const char *ending, bool relative) {
    json_t *path = json_sprintf("%s%s", stem, ending); // NULL unless it is UTF-8
    if (path)
        json_array_append_new(imports, json_pack("{so sb}", "path", path, "relative", relative));
}

// Reads "a.b", and adds each of its steps to `path`, as a module and as a package.
static const char *scan_dotted_name(const char *next, Text *path, bool relative, json_t *imports) {
    for (; is_name_character(*next); next += *next == '.') {
        const char *start = next;
        while (is_name_character(*next))
            next++;
        text_append(path, start, (size_t)(next - start));
        add_file(imports, path->bytes, ".py", relative);
        add_file(imports, path->bytes, "/__init__.py", relative);
        text_add(path, "/");
    }
    return next;
}

// Reads "a.b as c, d".
static void scan_names(const char *next, const char *within, bool relative, json_t *imports) {
    bool enclosed = *next == '(';
    for (next += enclosed;; next++) {
        AUTO_TEXT Text path = {0};
        text_add(&path, within);
        next = scan_dotted_name(skip_blanks(next, enclosed), &path, relative, imports);
        next = skip_blanks(next, enclosed);
        for (bool alias = take_word(&next, "as"); alias && is_name_character(*next);)
            next++;
        next = skip_blanks(next, enclosed);
        if (*next != ',')
            return;
    }
}

static void scan_from(const char *next, json_t *imports) {
    AUTO_TEXT Text path = {0};
    size_t dots = strspn(next, ".");
    for (size_t i = 1; i < dots; i++)
        text_add(&path, "../");
    next = skip_blanks(next + dots, false);
    if (!take_word(&next, "import")) {
        next = skip_blanks(scan_dotted_name(next, &path, dots, imports), false);
        if (!take_word(&next, "import"))
            return;
    }
    scan_names(next, text_string(&path), dots, imports);
}

void python_scan(const char *source, json_t *imports) {
    // A statement starts a line, or follows one of these. Looking into strings and comments too can
    // only add a needless file to the package.
    for (const char *next = string_after_byte_order_mark(source); *next; next += *next != '\0') {
        next += strspn(next, " \t");
        if (take_word(&next, "import"))
            scan_names(next, "", false, imports);
        else if (take_word(&next, "from"))
            scan_from(next, imports);
        next += strcspn(next, "\n;:");
    }
}
