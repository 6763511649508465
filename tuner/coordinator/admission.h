// Admits workers, and drops those that leave or are lost.
#pragma once

#include "tuner/coordinator/state.h"

RemoteWorker *admission_find(const Coordinator *coordinator,
                             uint32_t peer_id); // NULL if it is gone
// Answers a message from a peer that is not a worker. `malformed` is NULL, or says why the message
// could not be decoded.
void admission_greet(Coordinator *coordinator, const Peer *peer, const Message *message,
                     const Error *malformed);
// With a `cause` the worker is lost, and its leases are suspects; without, it has said goodbye.
void admission_drop(Coordinator *coordinator, RemoteWorker *worker, const char *cause);
// Sends heartbeats, and drops those who are silent, unreachable, or whose key no longer holds.
void admission_watch(Coordinator *coordinator);
void admission_sweep(Coordinator *coordinator); // frees those who are gone
