#include "workers/common/compiler_log.h"

#include <regex.h>
#include <stdint.h>
#include <string.h>

#include "core/trial/trial.h"

// Messages put some words of their own around the log.
enum { LONGEST_LOG = LONGEST_MESSAGE - 400, LONGEST_LINE = 1000, LINES_BEFORE_ERROR = 3 };

// As GCC and Clang, NVIDIA's tools and Python begin one. A quoted line of source is indented.
const char *compiler_log_first_error(const char *log) {
    regex_t pattern;
    regmatch_t match = {0};
    if (regcomp(&pattern,
                "^([^ \n].*: ((fatal|catastrophic) )?error[: ]|[a-z]+ .*(error|fatal) +:|"
                "[A-Za-z_.]*Error:)",
                REG_EXTENDED | REG_NEWLINE) != 0)
        return log;
    bool found = regexec(&pattern, log, 1, &match, 0) == 0;
    regfree(&pattern);
    return found ? log + match.rm_so : log;
}

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static void add_omission(Text *text, const char *from, const char *to) {
    size_t lines = 0;
    for (; from < to; from = next_line(from))
        lines++;
    if (lines)
        text_printf(text, "[%zu line%s left out]\n", lines, plural(lines));
}

// Templates can make one line longer than the whole message.
static void add_line(Text *text, const char *line, size_t longest) {
    AUTO_FREE char *whole = string_copy_part(line, strcspn(line, "\n"));
    AUTO_FREE char *shown = string_printable(whole, longest);
    text_printf(text, "%s%s\n", shown, strlen(whole) > longest ? " [...]" : "");
}

char *compiler_log_shorten(const char *log) {
    AUTO_FREE char *clean = string_printable(log, SIZE_MAX);
    if (strlen(clean) <= LONGEST_LOG)
        return string_copy(clean);
    const char *error = compiler_log_first_error(clean), *line = error;
    for (int i = 0; i < LINES_BEFORE_ERROR && line > clean; i++) {
        const char *before = memrchr(clean, '\n', (size_t)(line - 1 - clean));
        line = before ? before + 1 : clean;
    }
    line = error - clean < LONGEST_LINE ? clean : line;
    AUTO_TEXT Text text = {0};
    add_omission(&text, clean, line);
    for (; line < error; line = next_line(line))
        add_line(&text, line, LONGEST_LINE / LINES_BEFORE_ERROR);
    for (; *line; line = next_line(line)) {
        size_t length = strcspn(line, "\n");
        if (text.length + (length < LONGEST_LINE ? length : LONGEST_LINE) > LONGEST_LOG)
            break;
        add_line(&text, line, LONGEST_LINE);
    }
    add_omission(&text, line, line + strlen(line));
    return string_printable(text_string(&text), SIZE_MAX);
}
