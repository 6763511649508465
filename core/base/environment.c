#include "core/base/environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/text.h"

const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *host_name(void) {
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return string_copy(name);
}
