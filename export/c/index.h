#pragma once

#include "export/c/listing.h"

// Fills the holes of the header's template that find a device, its group of shapes, and the
// nearest among them.
void index_fill(const Listing *listing, json_t *holes);
