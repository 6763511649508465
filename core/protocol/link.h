// One end of the ZeroMQ connection between a coordinator and its workers. An ipc:// endpoint is
// guarded by its file's mode. A tcp:// one is always encrypted, and admits only listed keys.
#pragma once

#include <stdint.h>

#include "core/protocol/wire.h"

enum { KEY_LENGTH = 40 }; // of a CURVE key in Z85

// One connection. A worker that connects again is another peer.
typedef struct {
    uint32_t id;
    char key[KEY_LENGTH + 1]; // its public key; empty over ipc://
} Peer;

// Open it after signals_open, so that ZeroMQ's threads inherit the blocked signals. Close it
// whether or not it opened.
typedef struct {
    void *context, *socket;
    void *side; // a listener's requests for admission, or the events of a worker's connection
    bool listening;
    struct Backlogs *backlogs; // a listener's
} Link;

bool link_check_endpoint(const char *endpoint, Error *error);
bool endpoint_needs_keys(const char *endpoint);

// Call it again for more endpoints. `keys` has "secret_key", and may be NULL for ipc://. Unless
// `bound` is NULL it gets the endpoint with its port filled in, which the caller frees.
bool link_listen(Link *link, const char *endpoint, const json_t *keys, char **bound, Error *error);
// `keys` has "server_key", "public_key" and "secret_key", and may be NULL for ipc://.
bool link_connect(Link *link, const char *endpoint, const json_t *keys, Error *error);
// Waits that long at most for what was sent to leave. Harmless on a zeroed Link.
void link_close(Link *link, int linger_ms);

// Whether a peer waits for link_admit.
bool link_has_callers(const Link *link);
// Lets in those whose public keys are among the keys of `allowed`, and returns how many others
// there were. They are refused for good if the list `is_current`, and otherwise try again.
size_t link_admit(Link *link, const json_t *allowed, bool is_current);

// How many peers a listener has cut off for sending too much at once, since the last call.
size_t link_count_cut_off(Link *link);

typedef enum { LINK_QUIET, LINK_BROKEN, LINK_KEY_REFUSED, LINK_HANDSHAKE_FAILED } LinkNews;
// The gravest thing that has happened to a worker's connection since the last call.
LinkNews link_take_news(Link *link);

// Takes the reference to `body`. `peer` is NULL from a worker. Returns false if the peer has gone.
bool link_send(Link *link, const Peer *peer, MessageType type, json_t *body);
// The body of the next well-formed message, or NULL if none is waiting. `peer` gets the sender, and
// is NULL in a worker.
json_t *link_receive(Link *link, Peer *peer, MessageType *type);
// Waits for a message or news, for either descriptor to be readable (-1: none), or for the time to
// pass.
void link_wait(Link *link, int first, int second, long milliseconds);
