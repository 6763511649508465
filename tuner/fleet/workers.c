#include "tuner/fleet/workers.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/stop_guard.h"
#include "core/package/file_store.h"
#include "tuner/fleet/worker_slots.h"
#include "workers/sandbox/confinement.h"

enum { TICK_MS = 100 };
// A worker that dies is started again after a pause, which grows while its runs stay short.
static const double FIRST_PAUSE_SECONDS = 0.1, LONGEST_PAUSE_SECONDS = 10, SHORT_RUN_SECONDS = 5;

typedef struct {
    double started, starts_at, pause; // `starts_at` is infinity while it runs, and once it is done
} Restart;

static json_t *confine(const WorkerRequest *request, Error *error) {
    bool replays = request->slots.replay_workers > 0; // and so runs no submitted code
    ConfinementRequest confinement = request->confinement;
    confinement.waived |= replays;
    AUTO_FREE char *description = NULL;
    json_t *environment = confinement_prepare(&confinement, &description, error);
    if (environment && !replays)
        log_event(confinement.waived ? LOG_WARNING : LOG_INFO, "confinement",
                  json_pack("{so}", "message", json_printable(description)));
    return environment;
}

// Returns whether it was refused, so that starting it again would not help.
static bool note_end(Restart *restart, const json_t *name, int status, bool is_draining) {
    bool was_refused = WIFEXITED(status) && WEXITSTATUS(status) == ERROR_INPUT;
    if (status == 0 || was_refused || is_draining)
        return was_refused;
    AUTO_FREE char *end = process_describe_end(status);
    log_event(LOG_ERROR, "worker_died", json_pack("{sO ss}", "worker", name, "message", end));
    bool was_short = clock_now() - restart->started < SHORT_RUN_SECONDS;
    restart->pause =
        was_short ? fmin(fmax(1.5 * restart->pause, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
                  : 0;
    restart->starts_at = clock_now() + restart->pause;
    return false;
}

static bool keep_working(WorkerProcesses *processes, const json_t *names, int signals,
                         Error *error) {
    AUTO_FREE Restart *restarts = allocate(processes->count, sizeof *restarts);
    bool is_draining = false, was_refused = false, is_active = true;
    for (; is_active;
         poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, is_active ? TICK_MS : 0)) {
        int stop = signals_take(signals), status;
        if (stop && stop != SIGTERM)
            return fail(error, (ErrorKind)(ERROR_SIGNAL + stop), "%s", "");
        if (stop && !is_draining) {
            log_event(LOG_INFO, "draining", NULL);
            worker_processes_signal(processes, SIGTERM);
            is_draining = true;
        }
        is_active = false;
        for (size_t i = 0; i < processes->count; i++) {
            Restart *restart = &restarts[i];
            if (worker_processes_reap(processes, i, &status))
                was_refused |= note_end(restart, json_array_get(names, i), status, is_draining);
            if (!is_draining && clock_now() >= restart->starts_at) {
                if (!worker_processes_start(processes, i, error))
                    return false;
                *restart = (Restart){clock_now(), INFINITY, restart->pause};
            }
            is_active |= processes->processes[i] || (!is_draining && isfinite(restart->starts_at));
        }
    }
    return !was_refused || fail(error, ERROR_INPUT, "%s", ""); // each has said why
}

bool workers_run(const WorkerRequest *request, Error *error) {
    stop_guard_expect(SIGTERM);
    AUTO_CLOSE int signals = signals_open();
    WorkerProcesses processes = {0};
    json_auto_t *names = json_array();
    json_auto_t *environment =
        worker_slots_add_all(&request->slots, request->setup, &processes, names, error)
            ? confine(request, error)
            : NULL;
    AUTO_FREE const char **variables = json_names(environment);
    processes.environment = variables;
    file_store_trim();
    bool done = environment && keep_working(&processes, names, signals, error);
    worker_processes_stop(&processes);
    return done;
}
