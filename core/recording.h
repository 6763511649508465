// A recording is a Kernel Tuner cache: configurations of one kernel, measured on one shape and
// device. It is read as a Spec in LANGUAGE_REPLAY that has no programs, and whose `listed` points
// are the recorded ones. docs/replay.md describes the file.
#pragma once

#include "core/space.h"
#include "core/trial.h"

typedef struct {
    Status status;
    const char *failure; // as the file words it; NULL if the status is ok
    double ms;           // positive, or NaN for a failure
    double error;        // NaN if it was not recorded
    double compile_ms;   // likewise
} Record;

// Lives in its Spec's arena.
typedef struct Recording {
    const char *device_name; // may be empty
    const Record *records;   // one for each of the spec's listed points, in their order
    Point default_point;     // NO_POINT if the file names none
    bool was_torn;           // a half-written last entry was dropped
} Recording;

// Whether the file is gzipped, or starts as a cache does.
bool is_recording_file(const char *path);
// The Spec's `text` is a shorter cache that holds only what was used, for recording_parse.
Spec *recording_load(const char *path, Error *error);
// Reads such a text. `path` names the file in messages; no file is opened.
Spec *recording_parse(const char *path, const char *text, size_t length, Error *error);

// NULL if the point was not recorded.
const Record *recording_find(const Spec *spec, Point point);
// The device that stands for the recorded one. Its name says that it is replayed.
Device recording_device(const Spec *spec);
bool device_is_replayed(const Device *device);

// Writing one. The document takes the reference to `entries`; `default_config` may be NULL.
json_t *recording_entry(const json_t *config, const Record *record);
json_t *recording_document(const Spec *spec, const char *device_name, json_t *shape,
                           json_t *default_config, json_t *entries);
// Kernel Tuner's word for a failing status.
const char *recording_failure_name(Status status);
