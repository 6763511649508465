#include "tuner/hf_model/hub.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "tuner/hf_model/python_package.h"

static const double DOWNLOADING_SECONDS = 300;

static bool is_hub_name(const char *given) {
    const char *slash = strchr(given, '/');
    for (const char *next = given; *next; next++)
        if (next != slash && !isalnum((unsigned char)*next) && !strchr("-_.", *next))
            return false;
    return slash && isalnum((unsigned char)*given) && isalnum((unsigned char)slash[1]) &&
           !strstr(slash, ".json") && access(given, F_OK) != 0;
}

char *hub_find_config(const char *given, Error *error) {
    if (!is_hub_name(given))
        return string_copy(given);
    json_auto_t *name = json_string(given);
    json_auto_t *found = package_ask("download_config", name, DOWNLOADING_SECONDS, error);
    if (found)
        return string_copy(json_text_at(found, "folder"));
    (void)fail_within(error, "\"%s\" is no file or folder, and as a model on the hub", given);
    return NULL;
}
