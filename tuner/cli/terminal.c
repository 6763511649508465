#include "tuner/cli/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/text.h"

bool stderr_is_terminal(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && string_equal(terminal, "dumb"));
}

TerminalSize terminal_size(void) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (TerminalSize){size.ws_col > 1 ? size.ws_col : 80, size.ws_row > 1 ? size.ws_row : 24};
}
