#include "core/base/log.h"

#include <time.h>
#include <unistd.h>

#include "core/base/files.h"

void log_event(LogLevel level, const char *event, json_t *fields) {
    static const char *const level_names[] = {"info", "warning", "error"};
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    AUTO_FREE char *stamp = string_printf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
    json_auto_t *entry =
        json_pack("{ss ss ss}", "time", stamp, "level", level_names[level], "event", event);
    json_object_update_new(entry, fields);
    AUTO_TEXT Text line = {0};
    text_add_json(&line, entry, 0);
    text_add(&line, "\n");
    write_all(STDERR_FILENO, line.bytes, line.length); // in one write, so that lines do not mix
}
