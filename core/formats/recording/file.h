// From the bytes of a Kernel Tuner cache or of T4's or KTT's results to JSON, an entry at a time.
// The file may be gzipped, may hold Python's NaN and Infinity, and is left unclosed by a run that
// did not finish. Every fault is an ERROR_INPUT whose message begins with the path.
#pragma once

#include "core/base/json.h"

enum {
    LARGEST_RECORDING = 1 << 30, // unpacked
    // Beyond SMALL_RECORDING unpacked, gzip's ratio may be at most TIGHTEST_PACKING.
    SMALL_RECORDING = 64 << 20,
    TIGHTEST_PACKING = 250,
    LARGEST_ENTRY = 8 << 20, // also of all that is outside the entries
    MOST_ENTRIES = 4000000,
};

typedef struct {
    const char *start, *end;
} Span;

// Borrows its path and its text.
typedef struct {
    const char *path, *text;
    json_t *header;     // the file's object, with no entries
    bool is_t4, is_ktt; // KTT's own results are listed as T4's are, so they set both
    Span *entries;      // in a cache, each starts at its key
    size_t entry_count;
    bool was_torn; // a half-written last entry was dropped
} RecordingFile;

// Whether the file is to be read as a recording: it has the keys of one, is gzipped, or is not
// text.
bool is_recording_file(const char *path);
// Fills the empty `bytes` with the file's unpacked content.
bool recording_file_read(const char *path, Text *bytes, Error *error);
// Turns those bytes, however they were saved, into the text for recording_file_open.
bool recording_file_decode(const char *path, Text *bytes, Error *error);

// Close it whether or not this succeeds.
bool recording_file_open(RecordingFile *file, const char *path, const char *text, Error *error);
void recording_file_close(RecordingFile *file);

// A list of one result, or an object of one key and its entry.
json_t *recording_file_entry(const RecordingFile *file, size_t index, Error *error);
// Puts the entry's place before the error's message, and returns false. T4 has no `key`.
bool recording_file_locate_error(const RecordingFile *file, size_t index, const char *key,
                                 Error *error);
