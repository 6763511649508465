// Storing a file of another tuner's results as a campaign, all or nothing.
#pragma once

#include "core/campaign/campaign.h"
#include "core/formats/recording/log.h"
#include "db/database.h"

typedef struct {
    const char *name;
    bool replaces; // whatever was imported under that name
    // Its header has a "kernel_name", and each of its parts a "device".
    const RecordingLog *log;
    double max_error; // NaN: the stored campaign's if that is larger, or else what the log says
} Import;

typedef struct {
    size_t added, known; // entries; the latter were stored already, with the same results
    bool is_new;
    char *kernel; // the name of the specs whose searches it steers; the caller frees it
} Imported;

// Makes the campaign, or adds to one that was imported before. Fails with ERROR_INPUT if the name
// is another's, or if what is stored under it contradicts the log.
bool imports_store(Database *database, const Import *import, Imported *imported, Error *error);
