#include "tuner/cli/sign_in_link.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "tuner/common/console.h"

// As with `>log`, or under a batch system.
static bool others_can_read_output(void) {
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & (S_IRGRP | S_IROTH)))
        return false;
    AUTO_FREE char *path = realpath("/proc/self/fd/1", NULL);
    for (char *slash; path && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        if (stat(path, &status) == 0 && !(status.st_mode & (S_IXGRP | S_IXOTH)))
            return false;
    }
    return true;
}

// Without a display, xdg-open would start a browser in the terminal.
static const char *find_browser(void) {
    if (environment_value("BROWSER"))
        return environment_value("BROWSER");
    return environment_value("DISPLAY") || environment_value("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

// Every user can read a command line, so a browser is given this page in place of the link.
static char *write_page(const char *link, Scratch *scratch, Error *error) {
    if (!scratch_open(scratch, error))
        return NULL;
    AUTO_FREE char *path = path_join(scratch->path, "dashboard.html");
    AUTO_FREE char *page = string_printf("<!doctype html>\n<title>tiletune</title>\n"
                                         "<meta http-equiv=\"refresh\" content=\"0;url=%s\">\n"
                                         "<a href=\"%s\">Open the dashboard</a>\n",
                                         link, link);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && write_all(file, page, strlen(page)))
        return string_copy(path);
    error_from_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", path);
    return NULL;
}

static bool open_page(const char *browser, const char *page, Error *error) {
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    Command command = {NAMES(browser, page), .output = nowhere, .detached = true};
    return process_start(&command, error) >= 0;
}

bool sign_in_link_offer(const char *url, const char *token, bool wants_browser, Scratch *scratch,
                        Error *error) {
    AUTO_FREE char *link = string_printf("%s/#token=%s", url, token);
    const char *browser = wants_browser ? find_browser() : NULL;
    bool withheld = others_can_read_output();
    AUTO_FREE char *page = browser || withheld ? write_page(link, scratch, error) : NULL;
    if (withheld && !page)
        return false;
    AUTO_TEXT Text line = {0};
    text_printf(&line, "%s\n", withheld ? url : link);
    if (!print_text(&line, error))
        return false;
    if (withheld)
        say("Other users can read this output, so the link that signs you in is in \"%s\".", page);
    else
        say("That link signs you in, so keep it to yourself.");
    say("The dashboard is there until you press Ctrl-C.");
    if (browser && !(page && open_page(browser, page, error)))
        say("Could not open a browser: %s", error->message);
    return true;
}
