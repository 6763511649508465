// Sending a response through libmicrohttpd, with the headers that every one has.
#pragma once

#include <microhttpd.h>

#include "web/http/assets.h"
#include "web/routes/api.h"

// Takes the response's body.
enum MHD_Result response_send(struct MHD_Connection *connection, ApiResponse *response);
// The same with another body, which it takes.
enum MHD_Result response_send_with(struct MHD_Connection *connection, const ApiResponse *response,
                                   struct MHD_Response *sent);
// Sets `status` to 200, or to 304 if the client has the file already.
enum MHD_Result response_send_asset(struct MHD_Connection *connection, const Asset *asset,
                                    int *status);
// Takes the response, which may never be stored by a cache.
enum MHD_Result response_queue(struct MHD_Connection *connection, int status,
                               const char *content_type, struct MHD_Response *response);
