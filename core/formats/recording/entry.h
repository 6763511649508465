// What one entry of a cache, or one T4 result, says of its configuration. Every fault is an
// ERROR_INPUT.
#pragma once

#include "core/formats/recording/record.h"

// Borrows from the JSON that it was read from.
typedef struct {
    Record record;
    const char *message;   // a failure's cause, in the file's words
    const json_t *samples; // a list; may be NULL, and may hold anything
    double sample_ms;      // the milliseconds in a sample's unit
} EntryResult;

// The milliseconds in a T4 file's units of time.
typedef struct {
    double file;  // that of its metadata, or NaN
    double usual; // for a result that names no unit, such as a failure
} T4Units;

// The entry must be without its parameters, which could have any name.
bool entry_result_from_cache(const json_t *entry, EntryResult *found, Error *error);
bool entry_result_from_t4(const json_t *result, T4Units units, EntryResult *found, Error *error);
// The other numbers of a cache's entry or of a T4 result, such as "GFLOP/s", by name.
json_t *metrics_of(const json_t *entry, bool is_t4);
// Kernel Tuner's word for a failing status.
const char *recording_failure_name(Status status);
// Seconds since 1970, or NaN. A time without a zone is taken as UTC.
double timestamp_seconds(const char *text);
