// Keeps any one client from holding the server. Each request has a deadline, each token has a
// share of the connections, and a connection that has shown no token gives way to a new one.
#pragma once

#include <microhttpd.h>

#include "core/base/error.h"
#include "core/base/hash.h"

enum {
    MOST_HTTP_CONNECTIONS = 256,
    MOST_REQUESTS = 224, // with a token; the other connections stay free for health checks
    MOST_REQUESTS_A_TOKEN = 160,
    MOST_DOWNLOADS_A_TOKEN = 32,
    IDLE_SECONDS = 30,
    REQUEST_SECONDS = 20,
    SLOWEST_BYTES_A_SECOND = 8 << 10,
};

typedef struct ClientLimits ClientLimits;

// A request may take that long, and longer by the time of its bodies at the slowest rate.
ClientLimits *client_limits_start(double request_seconds, Error *error);
void client_limits_stop(ClientLimits *limits); // after the daemon has stopped; accepts NULL
// For MHD_OPTION_NOTIFY_CONNECTION, with the limits as its context.
void client_limits_notify(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code);

// These follow one request on a connection.
void request_begin(struct MHD_Connection *connection);
// Counts it towards the token's share, and fails if that is used up.
bool request_take_share(struct MHD_Connection *connection, const char *token, bool is_download,
                        Error *error);
// Stops its clock, since the time that the server takes is not the client's.
void request_pause(struct MHD_Connection *connection);
// Starts its clock again, if it was stopped, with more time for that many bytes.
void request_resume(struct MHD_Connection *connection, size_t bytes);
// For a response that lasts as long as the client likes.
void request_lift_deadline(struct MHD_Connection *connection);
void request_end(struct MHD_Connection *connection);
