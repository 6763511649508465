#include "tuner/common/console.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

void say(const char *format, ...) {
    AUTO_TEXT Text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    AUTO_FREE char *clean = string_printable(text_string(&line), SIZE_MAX);
    fprintf(stderr, "%s\n", clean);
}

void say_notes(const json_t *notes) {
    for (size_t i = 0; i < json_array_size(notes); i++)
        say("%s", json_string_value(json_array_get(notes, i)));
}

bool stderr_is_terminal(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && string_equal(terminal, "dumb"));
}

TerminalSize terminal_size(void) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (TerminalSize){size.ws_col > 1 ? size.ws_col : 80, size.ws_row > 1 ? size.ws_row : 24};
}
