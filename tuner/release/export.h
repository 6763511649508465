// `export`: writes the winners of campaigns, or a release, as files.
#pragma once

#include "export/formats.h"
#include "tuner/client/client.h"
#include "tuner/release/table_options.h"

typedef struct {
    const char *const *campaigns; // ends with NULL; empty if `release` is given
    const char *release;          // or NULL
    const ExportFormat *format;
    Export export; // with no selection; a NULL prefix means the kernel's name
    TableOptions table;
    ClientOptions client;
} ExportRequest;

bool export_table(const ExportRequest *request, Error *error);
// A file of one stored campaign, with the default options. `database` is as in ClientOptions.
bool export_local(const char *campaign, const ExportFormat *format, const char *path,
                  const char *database, Error *error);
