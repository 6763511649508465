// A worker's connection to a coordinator: it says hello, keeps up heartbeats, and when the
// coordinator is gone it starts afresh, with the next endpoint if there are several.
#pragma once

#include "core/protocol/message.h"

// The caller sets the first three, which are borrowed, and zeroes the rest.
typedef struct {
    const json_t *endpoints, *keys;
    const Hello *hello;

    Link link;
    size_t endpoint;
    bool welcomed, dismissed, has_complained;
    double beat, patience; // seconds, from the coordinator; 0: there are no heartbeats
    double opened, heard, sent;
} Connection;

typedef enum {
    CONNECTION_STEADY,
    CONNECTION_RENEWED, // whatever the coordinator had handed out is void
    CONNECTION_FAILED,  // trying again would not help
} ConnectionState;

bool connection_open(Connection *connection, Error *error);
void connection_close(Connection *connection); // says goodbye

void connection_send(Connection *connection, const Message *message);
// Gives the next message that is not about the connection itself, if there is one; the caller frees
// it. Sets the error's kind to ERROR_NONE unless the coordinator has refused this worker, or has
// sent a malformed message.
bool connection_receive(Connection *connection, Message *message, Error *error);
// Call it after receiving, at least as often as connection_rest says. An idle worker that has
// several endpoints moves on after a while, since another coordinator may own the work.
ConnectionState connection_tend(Connection *connection, double idle_seconds, Error *error);
double connection_rest(const Connection *connection); // seconds
