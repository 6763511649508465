// `export` of models' campaigns: one file that holds a table for each kernel.
#pragma once

#include "export/formats.h"
#include "tuner/client/client.h"
#include "tuner/release/table_options.h"

// Kernel → the names of its campaigns. It is empty unless the names, which end with NULL, are all
// models' campaigns, and fails if only some are.
json_t *kernel_campaigns_by_kernel(Client *client, const char *const *names, Error *error);
// A prefix in `export` comes before each kernel's name.
bool model_header_write(const TableOptions *options, Client *client, json_t *by_kernel,
                        const ExportFormat *format, Export export, Error *error);
