// A worker that a test plays, message by message, against a real server: it can have any device,
// and give any time.
#pragma once

#include "core/protocol/link.h"
#include "tests/support/fleet.h"

// Connects with that key file, and says nothing. Close the link afterwards.
Link played_connect(Server server, const char *key_file);
// A hello for a device of C kernels, with `changes` (as for `parse`) merged in.
json_t *played_hello(const char *name, const char *changes);
// Waits for a message of this type, and drops the others.
json_t *played_await(Link *link, MessageType wanted);
json_t *played_await_job(Link *link);                              // the first of the next lease
void played_answer(Link *link, const json_t *job, json_t *trials); // takes the reference

typedef struct {
    Link link;
    const char *name;
    double factor;      // a trial takes this many times X + 1 ms, for a configuration's X
    bool is_shared;     // its trials say that another process used the device
    size_t most_search; // it keeps the search's leases waiting after it has answered that many
    size_t searched;
    json_t *kept;
} Player;

Player player_join(Server server, const char *name, const char *changes, double factor);
// Answers what has arrived for each, and keeps their connections alive.
void players_play(Player *players, size_t count);
// Plays until the server's log has the event.
json_t *players_play_until(Player *players, size_t count, Server server, const char *event,
                           const char *members);
void players_leave(Player *players, size_t count);
