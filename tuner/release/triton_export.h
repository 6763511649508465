// `export --format triton`: one table for all the kernels of captured sets. The other formats hold
// a winner for each shape of one kernel, but this holds one for each of Triton's keys.
#pragma once

#include "tuner/release/export.h"

#define TRITON_FORMAT "triton"

// The request's `format` is not used.
bool export_triton_table(const ExportRequest *request, Error *error);
