// A recording is a Kernel Tuner cache or a file of T4 results: configurations of one kernel,
// measured on one shape and device. It is read as a Spec for "replay" that has no programs,
// and whose `listed` points are the recorded ones. docs/other-tuners.md describes the files.
#pragma once

#include "core/formats/recording/log.h"

// Lives in its Spec's arena.
typedef struct Recording {
    const char *device_name; // may be empty
    const Record *records;   // one for each of the spec's listed points, in their order
    Point default_point;     // NO_POINT if the file names none
    const char *omissions;   // what was left out of the file, in lines; may be empty
    bool is_imported; // it is only the space of an import, whose records are stored as trials
} Recording;

typedef enum { ORIGIN_MEASURED, ORIGIN_REPLAYED, ORIGIN_IMPORTED } Origin;
extern const char *const origin_names[];

// The Spec's `text` is a shorter cache that holds only what was used, for recording_parse.
Spec *recording_load(const char *path, Error *error);
// The same from a log. It takes the log's spec, and reorders its entries.
Spec *recording_from_log(RecordingLog *log, Error *error);
// Reads such a text. `path` names the file in messages; no file is opened.
Spec *recording_parse(const char *path, const char *text, size_t length, Error *error);

// NULL if the point was not recorded.
const Record *recording_find(const Spec *spec, Point point);
// The device that represents the recorded one. Its name says that it is replayed.
Device recording_device(const Spec *spec);
// The same for a device of this name, which is at most 100 bytes.
Device device_standing_for(const char *name, Origin origin);
size_t device_name_length(const char *name); // without " (replayed)" or " (imported)"
Origin spec_origin(const Spec *spec);
Origin device_origin(const Device *device);
// Whether its times come from a file, replayed or imported.
bool device_is_recorded(const Device *device);
// Ends a sentence about a campaign whose spec is a recording, as in "was imported".
const char *recording_describe(const Spec *spec);
Trial record_to_trial(const Record *record, Origin origin);
// NaN if the file that the trial came from has none, though the trial then counts it as 0.
double trial_known_error(const Trial *trial);

// Writing a recording. The document takes the reference to `entries`; `default_config` may be NULL.
json_t *recording_entry(const json_t *config, const Record *record);
// Adds a member, after DISPLACED_PREFIX if a parameter has its name. Takes the reference.
void recording_entry_set(json_t *entry, const char *name, json_t *value);
json_t *recording_document(const Spec *spec, const char *device_name, json_t *shape,
                           json_t *default_config, json_t *entries);
