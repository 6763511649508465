// What workers ask for: pieces of a campaign's files, and builds from compile-only workers.
#pragma once

#include "tuner/coordinator/coordinator.h"

// Sends some of the pieces that were asked for: few at a time, to bound the delay and the memory.
void supplies_send_pieces(Coordinator *coordinator);
// Pins what a worker's builds have read. Fails if that differs from what the campaign has pinned,
// and the worker's results must then not be taken.
bool supplies_pin(Member *member, const json_t *record, Error *error);
// Passes an order on to the least busy compile-only worker that can fill it, or else declines it.
void supplies_relay_order(Coordinator *coordinator, Member *customer, json_t *order);
void supplies_relay_shipment(Coordinator *coordinator, Member *helper, json_t *shipment);
