#include "core/campaign/names.h"

#include <string.h>
#include <time.h>

enum { LONGEST_NAME = 200 };

bool name_check(const char *what, const char *name, Error *error) {
    if (names_find(NAMES(".", ".."), name) >= 0)
        return fail(error, ERROR_INPUT, "%s cannot be \"%s\", which no browser keeps in a URL",
                    what, name);
    AUTO_FREE char *clean = string_printable(name, LONGEST_NAME);
    return (*name && string_equal(name, clean) && !strpbrk(name, "\n\t")) ||
           fail(error, ERROR_INPUT,
                "%s must be 1 to %d bytes of printable UTF-8 that do not end in a space", what,
                LONGEST_NAME);
}

const char *name_latest_kernel(const char *name) {
    if (string_equal(name, LATEST_RELEASE))
        return "";
    size_t length = strlen(LATEST_RELEASE ":");
    return string_starts_with(name, LATEST_RELEASE ":") && name[length] ? name + length : NULL;
}

bool name_check_new_release(const char *name, Error *error) {
    return name_check("a release's name", name, error) &&
           (!name_latest_kernel(name) ||
            fail(error, ERROR_INPUT,
                 "a release cannot be named \"%s\", which stands for the newest one", name));
}

char *name_for_campaign(const char *kernel, int attempt) {
    char stamp[32];
    time_t now = time(NULL);
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    return attempt == 1 ? string_printf("%s-%s", kernel, stamp)
                        : string_printf("%s-%s-%d", kernel, stamp, attempt);
}
