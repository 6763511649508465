// What workers ask for: pieces of a campaign's files, and builds from compile-only workers.
#pragma once

#include "tuner/coordinator/coordinator.h"

// Sends some of the pieces that were asked for: few at a time, to bound the delay and the memory.
void supplies_send_pieces(Coordinator *coordinator);
// Passes an order on to the least busy compile-only worker that can fill it, or else declines it.
void supplies_relay_order(Coordinator *coordinator, Member *customer, json_t *order);
void supplies_relay_shipment(Coordinator *coordinator, Member *helper, json_t *shipment);
