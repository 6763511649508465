// From a log to what a campaign stores: a package, devices and trials.
#pragma once

#include "core/formats/recording/log.h"
#include "core/package/package.h"

// A package whose spec is only a space: the log's, with the values of `earlier`, which is such a
// spec or NULL. Fails with ERROR_INPUT if they are not of one kernel.
Package *import_package(const RecordingLog *log, const Spec *earlier, Error *error);
Device import_device(const json_t *part);
Trial import_trial(const LogEntry *entry);
// The budget that the file states, or else its largest error.
double import_max_error(const RecordingLog *log);
