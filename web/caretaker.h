// The thread that does what no request asks for: it sends the webhook, and drops abandoned uploads.
#pragma once

#include "core/error.h"

typedef struct Caretaker Caretaker;

// `database` is a connection string, and `webhook` may be NULL. Both are copied.
Caretaker *caretaker_start(const char *database, const char *webhook, Error *error);
void caretaker_stop(Caretaker *caretaker); // and frees it; accepts NULL
