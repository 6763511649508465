// A real server and real workers, for tests. They are ended after each test.
#pragma once

#include "tests/support/harness.h"

typedef struct {
    Run run;
    const char *url, *endpoint; // its first
} Server;

// Starts `serve` on the current home and free ports of loopback, and waits until it serves. It
// gives a worker up after 6 s and flags none, unless the options say otherwise.
Server serve_with(const char *const *options);
#define start_server(...) serve_with(NAMES(__VA_ARGS__))
#define NO_OPTIONS NULL
void stop_server(Server server); // it must exit with 0

// A file with a read token, granted in the current home if that has none yet.
const char *read_token_file(void);
// A key of a pool of workers, granted in the current home if that has none yet.
const char *pool_key(void);
// Starts `worker` with that key and a home of its own, so that it shares no file with the server.
// It is unconfined only where this machine cannot confine.
Run worker_with(const char *endpoint, const char *name, const char *const *options);
#define start_worker(server, name, ...) worker_with((server).endpoint, (name), NAMES(__VA_ARGS__))
const char *worker_home(const char *name);
// The processes under that worker with `word` among their arguments. Ends with 0.
const pid_t *worker_processes(const char *name, const char *word);

// The lines of its log so far that have this event, and these members (given as for `parse`).
json_t *events_of(Run run, const char *event, const char *members);
// Waits until there are that many, and returns the last of them.
json_t *wait_for_events(Run run, const char *event, const char *members, size_t count);
#define wait_for_event(run, event) wait_for_events((run), (event), "{}", 1)
