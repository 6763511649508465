// Closes the connection of a peer that has sent too much which the listener has not yet taken.
// ZeroMQ limits only the size of a frame and the number of whole messages. It keeps any number of
// frames of an unfinished message, and shows nothing of them, so a thread counts each socket's
// bytes.
#pragma once

#include "core/base/error.h"

typedef struct Backlogs Backlogs;

// Call it before the socket listens. It takes the socket's monitor.
Backlogs *backlogs_start(void *context, void *socket, size_t most_bytes, Error *error);
void backlogs_stop(Backlogs *backlogs, void *socket); // and frees it; accepts NULL
// Says that a frame of that size was taken, which came through that descriptor.
void backlogs_take(Backlogs *backlogs, int descriptor, size_t bytes);
size_t backlogs_count_closed(Backlogs *backlogs); // since the last call
