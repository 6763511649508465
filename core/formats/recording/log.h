// All that a Kernel Tuner cache or a file of T4 results says, in the file's order. A Recording is
// the part of it that a search needs, and an import is all of it.
#pragma once

#include "core/base/hash.h"
#include "core/formats/recording/record.h"
#include "core/space/space.h"

typedef struct {
    Point point;
    size_t part;
    Record record;
    // The rest is read only for LOG_WHOLE.
    const char *message; // of a failure
    const double *samples;
    size_t sample_count;
    const char *metrics; // an object as JSON, or NULL
    double seconds;      // when it was measured, since 1970; NaN if that is not known
} LogEntry;

typedef enum {
    LOG_RECORDS,
    LOG_WHOLE,
    LOG_STORED, // a text that tiletune stored; its digest is computed
} LogMode;

// Owns all that it points to; what is not in `spec` is in `arena`.
typedef struct {
    Arena arena;
    Spec *spec;         // has only its path, its parameters and its variant
    json_t *header;     // a cache without its entries, or T4's "metadata"
    bool is_t4, is_ktt; // KTT's own results are read as T4's, so they set both
    bool was_torn;
    size_t set_aside_count; // of entries that could not be used
    json_t *omissions;      // what was left out and why, as sentences for the user
    // Each is {"shape", "device", "driver", "compiler"}, whose texts may be empty. Only tiletune's
    // own T4 files have several.
    json_t *parts;
    LogEntry *entries;                // of several for one point of one part, only the last
    size_t entry_count, repeat_count; // those kept, and the others
    Digest digest;                    // for LOG_STORED: hash_json of the "cache"
} RecordingLog;

// `text` is from recording_file_decode. Free the log whether or not these succeed.
bool recording_log_parse(RecordingLog *log, const char *path, const char *text, LogMode mode,
                         Error *error);
bool recording_log_load(RecordingLog *log, const char *path, LogMode mode, Error *error);
void recording_log_free(RecordingLog *log);

// What hash_json gives for an object, from one with the canonical line of each member. No key may
// need an escape.
Digest recording_digest_lines(const json_t *lines);
