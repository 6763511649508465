// The log of a process that keeps running: one JSON object to a line, on stderr. Any thread may
// write to it.
#pragma once

#include "core/base/json.h"

typedef enum { LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

// Writes {"time", "level", "event"} and the members of `fields`, whose reference it takes.
void log_event(LogLevel level, const char *event, json_t *fields);
