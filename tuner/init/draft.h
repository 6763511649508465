// A starting spec, drafted from a kernel's source. What the source does not show is left as a gap.
#pragma once

#include "tuner/init/unit.h"

// `function` may be NULL if the source has one kernel. The spec's paths are as the options give
// them. Appends what the user should know to `remarks`.
json_t *spec_draft(const SourceOptions *options, const char *function, json_t *remarks,
                   Error *error);
