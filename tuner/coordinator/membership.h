// Workers coming and going: who is let in, and who is given up.
#pragma once

#include "tuner/coordinator/coordinator.h"

Member *membership_find(const Coordinator *coordinator, uint32_t peer_id); // NULL if it is gone
// Answers a message from a peer that is not a member.
void membership_greet(Coordinator *coordinator, const Peer *peer, MessageType type,
                      const json_t *body);
// With a `cause` the member is lost, and its leases are suspects; without, it has said goodbye.
void membership_drop(Coordinator *coordinator, Member *member, const char *cause);
// Sends heartbeats, and drops those who are silent, unreachable, or whose key no longer holds.
void membership_watch(Coordinator *coordinator);
void membership_sweep(Coordinator *coordinator); // frees those who are gone
