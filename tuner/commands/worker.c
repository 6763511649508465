#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/package/file_store.h"
#include "core/protocol/link.h"
#include "tuner/cli/host_options.h"
#include "tuner/commands/service_commands.h"
#include "tuner/service/worker_slots.h"
#include "workers/sandbox/confinement.h"

enum { TICK_MS = 100 };
// A worker that dies is started again after a pause, which grows while it keeps dying young.
static const double FIRST_PAUSE_SECONDS = 0.1, LONGEST_PAUSE_SECONDS = 10, YOUTH_SECONDS = 5;

typedef struct {
    double started, starts_at, pause; // `starts_at` is infinity while it runs, and once it is done
} Restart;

static bool read_setup(const Arguments *arguments, WorkerSetup *setup, Error *error) {
    *setup = (WorkerSetup){option_list(arguments, "--connect"),
                           .key_file = option_text(arguments, "--key"),
                           .is_verbose = option_text(arguments, "--verbose")};
    if (!setup->endpoints)
        return fail(error, ERROR_INPUT,
                    "--connect is missing: give an endpoint of `tiletune serve --listen`");
    for (size_t i = 0; i < json_array_size(setup->endpoints); i++) {
        const char *endpoint = json_string_value(json_array_get(setup->endpoints, i));
        if (!link_check_endpoint(endpoint, error) || !name_check("an endpoint", endpoint, error))
            return fail_within(error, "--connect");
        if (endpoint_needs_keys(endpoint) && !setup->key_file)
            return fail(error, ERROR_INPUT,
                        "--connect %s needs --key FILE; `tiletune grant worker NAME` makes one",
                        endpoint);
    }
    json_auto_t *keys = setup->key_file ? worker_read_keys(setup->key_file, error) : json_object();
    return keys && option_duration(arguments, "--idle-exit", &setup->idle_exit, error);
}

// A replay worker runs no submitted code.
static json_t *confine(const Arguments *arguments, Error *error) {
    ConfinementRequest request = {
        option_text(arguments, "--run-as"),
        option_text(arguments, "--unconfined") || option_text(arguments, "--replay"),
        option_list(arguments, "--pass-env"), option_list(arguments, "--allow-read"),
        option_text(arguments, "--key")};
    AUTO_FREE char *description = NULL;
    json_t *environment = confinement_prepare(&request, &description, error);
    if (environment && !option_text(arguments, "--replay"))
        log_event(request.waived ? LOG_WARNING : LOG_INFO, "confinement",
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
    bool died_young = clock_now() - restart->started < YOUTH_SECONDS;
    restart->pause =
        died_young ? fmin(fmax(1.5 * restart->pause, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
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

static bool work(const Arguments *arguments, Error *error) {
    WorkerSetup setup;
    if (!read_setup(arguments, &setup, error))
        return false;
    AUTO_CLOSE int signals = signals_open();
    WorkerProcesses processes = {0};
    json_auto_t *names = json_array();
    json_auto_t *environment = worker_slots_add_all(arguments, setup, &processes, names, error)
                                   ? confine(arguments, error)
                                   : NULL;
    AUTO_FREE const char **variables = json_names(environment);
    processes.environment = variables;
    file_store_trim();
    bool done = environment && keep_working(&processes, names, signals, error);
    worker_processes_stop(&processes);
    return done;
}

const Subcommand worker_command = {
    .name = "worker",
    .operands = "",
    .summary = "Offer this machine's GPUs to a fleet; it will run submitted code",
    .example = "--connect tcp://tuner.example.com:7411 --key node.key",
    .options =
        (const Option[]){
            {"--connect", "ENDPOINT", "the coordinator; repeat it for standbys", .repeats = true},
            {"--key", "FILE", .help = "from `tiletune grant`; tcp:// needs it"},
            {"--device", "N|UUID|cpu", "may be repeated (default: every GPU, or else the CPU)",
             .repeats = true},
            {"--compile-only", .help = "use no device, and compile for workers that do"},
            {"--replay", "N",
             .help = "use no device, and run N workers for campaigns on recordings"},
            {"--name", "NAME", .help = "starts its workers' names (default: the host's)"},
            HOST_OPTIONS,
            {"--idle-exit", "DURATION", .help = "leave after this long without work"},
            {"--run-as", "USER", .help = "run compilers and kernels as this user; needs root"},
            {"--unconfined",
             .help = "go on though nothing keeps submitted code from this machine's secrets"},
            {"--pass-env", "NAME", "pass this variable to compilers and kernels; may be repeated",
             .repeats = true},
            {"--allow-read", "PATH", "let them read this too; may be repeated", .repeats = true},
            {"--verbose", .help = "log each trial once it is stored"},
            {0}},
    .run = work,
};
