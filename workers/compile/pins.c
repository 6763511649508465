#include "workers/compile/pins.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/files.h"
#include "core/package/dependencies.h"
#include "workers/sandbox/confinement.h"

Pins pins_open(const Project *project) {
    json_t *pinned = json_object_get(project->package->dependencies, project->device.compiler);
    return (Pins){json_deep_copy(pinned), .seen = json_object()};
}

void pins_close(Pins *pins) {
    json_decref(pins->pinned);
    json_decref(pins->seen);
    json_decref(pins->news);
    free(pins->change);
}

void pins_add(Pins *pins, const json_t *record) {
    if (!pins->change)
        pins->change = dependencies_describe_change(pins->pinned, record, false);
    if (!pins->change)
        pins->change = dependencies_describe_change(pins->seen, record, false);
    if (!dependencies_merge(pins->seen, record))
        return;
    pins->news = pins->news ? pins->news : json_object();
    dependencies_merge(pins->news, record);
}

// The file is first moved out of the runner's reach, since submitted code could swap it for a link.
void pins_add_runners(Pins *pins, const char *pool_folder, void (*complete)(json_t *record)) {
    AUTO_FREE char *report =
        path_join(pool_folder, confinement_is_named() ? "runner/modules.json" : "modules.json");
    AUTO_FREE char *taken = path_join(pool_folder, "modules.taken");
    struct stat status;
    AUTO_TEXT Text content = {0};
    Error unread;
    if (rename(report, taken) != 0 || lstat(taken, &status) != 0 || !S_ISREG(status.st_mode) ||
        !file_read(taken, "", &content, &unread))
        return;
    json_auto_t *reported = json_loads(text_string(&content), 0, NULL), *record = json_object();
    dependencies_merge(record, reported);
    complete(record);
    pins_add(pins, record);
}

bool pins_hold(const Pins *pins, Error *error) {
    return !pins->change ||
           fail(error, ERROR_ENVIRONMENT,
                "this is no longer the code that the campaign began with: %s", pins->change);
}

json_t *pins_take_news(Pins *pins) {
    json_t *news = pins->news;
    pins->news = NULL;
    return news;
}
