// What workers ask for: pieces of a campaign's files, and builds from compile-only workers.
#pragma once

#include "tuner/coordinator/state.h"

// Sends some of the pieces that were asked for: few at a time, to bound the delay and the memory.
void send_file_pieces(Coordinator *coordinator);
// Pins what a worker's builds have read. Fails if that differs from what the campaign has pinned,
// and the worker's results must then not be taken.
bool take_pinned_dependencies(RemoteWorker *worker, const json_t *record, Error *error);
// Passes a request on to the least busy compile-only worker that can fill it, or else declines it.
void relay_build_request(Coordinator *coordinator, RemoteWorker *requester, Message *request);
void relay_build_result(Coordinator *coordinator, RemoteWorker *helper, Message *result);
