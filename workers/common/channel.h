// Lines of JSON over a stream socket, between a supervisor and its runner.
#pragma once

#include "core/base/json.h"

typedef struct {
    int socket;
    Text pending;
    bool closed; // the other end is gone, or sent something that is not JSON
} Channel;

// Takes the reference to `message`. A failure shows as `closed` when receiving.
void channel_send(Channel *channel, json_t *message);
// The next whole message, or NULL: at once if there is none yet, unless `wait`.
json_t *channel_receive(Channel *channel, bool wait);
void channel_close(Channel *channel);
