// A response that is sent while it is being made. A thread makes it into a temporary file, from
// which the connection's thread sends it. So its size costs no memory, and a slow client holds no
// connection to the database.
#pragma once

#include <microhttpd.h>

#include "web/http/connections.h"
#include "web/routes/api.h"

// Waits for its turn at `connections`, and then until the answer has begun. If that is all of it,
// as with a refusal, this returns NULL. Otherwise the body is in what it returns, and `response`
// has the rest. The request must be a GET.
struct MHD_Response *download_start(Connections *connections, struct MHD_Connection *connection,
                                    const ApiRequest *request, ApiResponse *response);
