// Merges what the processes of a command recorded (python/tiletune/_triton/records.py).
#pragma once

#include "core/base/json.h"

typedef struct {
    json_t *kernels; // by id. Each has its distinct "calls", and each of those its total "count"
    json_t *skipped; // [{"name", "reason"}]
} Records;

// An absent folder has no records. A line that a killed process left unfinished is ignored.
Records records_read(const char *folder);
void records_skip(Records *records, const json_t *kernel, const char *reason);
void records_free(Records *records);
