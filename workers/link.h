// One end of the ZeroMQ connection between a coordinator and its workers.
#pragma once

#include "core/wire.h"

enum { LONGEST_PEER_NAME = 64 };

// Open it after signals_open, so that ZeroMQ's threads inherit the blocked signals.
typedef struct {
    void *context, *socket;
    bool listening;
} Link;

// Only ipc:// endpoints: nothing here authenticates a peer.
bool link_listen(Link *link, const char *endpoint, Error *error);
bool link_connect(Link *link, const char *endpoint, const char *own_name, Error *error);
void link_close(Link *link); // harmless on a zeroed Link

// Takes the reference to `body`. `peer` is NULL from a worker. A message to a peer that has gone is
// dropped; its leases are what recover from that.
void link_send(Link *link, const char *peer, MessageType type, json_t *body);
// The body of the next well-formed message, or NULL if none is waiting. `peer` gets the sender's
// name, and is NULL in a worker.
json_t *link_receive(Link *link, char peer[LONGEST_PEER_NAME], MessageType *type);
// Waits for a message, for either descriptor to be readable (-1: none), or for the time to pass.
void link_wait(Link *link, int first, int second, long milliseconds);
