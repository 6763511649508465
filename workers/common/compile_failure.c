#include "workers/common/compile_failure.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/files.h"

int killing_signal(int status) {
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - ERROR_SIGNAL;
    return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP ? number
                                                                                          : 0;
}

int64_t out_of_memory_kills(void) {
    static const char label[] = "\noom_kill ";
    AUTO_TEXT Text counters = {0};
    Error absent;
    file_read("/proc/vmstat", "", &counters, &absent);
    const char *line = strstr(text_string(&counters), label);
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

// As GCC and Clang, NVIDIA's front end, and ptxas write them. A missing header is a "fatal error"
// or a "catastrophic error", so it does not match.
bool log_blames_source(const char *log) {
    regex_t diagnostic;
    if (regcomp(&diagnostic,
                "(:[0-9]+:[0-9]+|\\([0-9]+\\)): error[: ]|^ptxas error +: Entry function",
                REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&diagnostic, log, 0, NULL, 0) == 0;
    regfree(&diagnostic);
    return found;
}

// A compiler removes its temporary files when it fails, so some room is no proof.
bool disk_is_full(const char *folder) {
    enum { ROOM_FOR_A_COMPILE = 16 << 20 };
    AUTO_FREE char *path = path_join(folder, "room");
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int cause = file < 0 ? errno : posix_fallocate(file, 0, ROOM_FOR_A_COMPILE);
    unlink(path);
    return cause == ENOSPC || cause == EDQUOT;
}
