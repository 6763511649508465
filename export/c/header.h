#pragma once

#include "export/c/listing.h"

// `library` is what a library adds to its header, or "".
void header_write(Listing *listing, const char *library, Text *text);
