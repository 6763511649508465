// `export` in a format that takes whole sets of campaigns.
#pragma once

#include "tuner/release/export.h"

bool export_sets(const ExportRequest *request, Error *error);
