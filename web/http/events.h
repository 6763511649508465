// Streams of server-sent events that say what has changed. Each stream waits in its connection's
// thread and holds no database connection. Twice a second, one of them polls the database for all.
#pragma once

#include <microhttpd.h>

#include "web/http/connections.h"

enum { MOST_STREAMS = 128 };

typedef struct Events Events;

Events *events_new(Connections *connections);
void events_free(Events *events); // after the daemon has stopped; accepts NULL

// A response that lasts until the client leaves, the daemon stops, or `token` (which may be NULL)
// is no longer valid. Gives NULL if there are too many.
struct MHD_Response *events_open(Events *events, struct MHD_Connection *connection,
                                 const char *token, Error *error);
