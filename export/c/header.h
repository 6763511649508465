#pragma once

#include "export/c/listing.h"

// `library` is what a library adds to its header, or "".
// The text may hold other headers already.
void header_write(Listing *listing, const char *library, Text *text);
