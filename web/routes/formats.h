// The formats of downloads.
#pragma once

#include "export/formats.h"
#include "export/results.h"

const char *export_media_type(const ExportFormat *format);
json_t *export_formats_for(const Spec *spec); // the names of those that suit the kernel
json_t *downloadable_results_formats(void);   // their names; the first is the API's default
