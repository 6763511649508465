#pragma once

#include "export/c/listing.h"

// A C condition that holds where the line may be used. `variant` is that of a default with no
// entry. What C cannot express makes it false, which leaves a row to its own shape and device.
char *rule_for(Listing *listing, const Line *line, const Variant *variant);
