// A worker process: it serves one device, or only compiles, for whatever campaign the coordinator
// gives it.
#pragma once

#include "workers/supervisor/supervisor.h"

// Borrowed. A worker of `tune` needs only the first four.
typedef struct {
    const json_t *endpoints;
    const BackendTraits *traits;
    Device device;
    SupervisorLimits limits;
    const char *name;         // a worker that has one keeps a log, and drains on SIGTERM
    const char *key_file;     // NULL for ipc://
    const json_t *toolchains; // by back end, if it only compiles
    double idle_exit;         // seconds; 0: never
    bool is_verbose;
} WorkerSetup;

// Everything that worker_main needs, as one command-line argument. The caller frees it.
char *worker_argument(const WorkerSetup *setup);
// Works until a signal asks it to stop. Fails with ERROR_INPUT if starting again would not help.
bool worker_main(const char *argument, Error *error);

// Reads and checks what `tiletune grant` wrote.
json_t *worker_read_keys(const char *path, Error *error);
