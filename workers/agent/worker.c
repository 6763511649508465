#include "workers/agent/worker.h"

#include <signal.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/formats/text_file.h"
#include "workers/agent/assignment.h"

// Enough leases in hand that every compiler has work while others wait for the device, or that a
// recording's answers never wait for a commit.
enum { LEASES_PER_COMPILER = 4, REPLAY_LEASES = 32 };

typedef struct {
    WorkerState worker_state;
    Assignment assignment;
    bool can_drain;
    double idle_exit, last_busy;
} Worker;

char *worker_argument(const WorkerSetup *setup) {
    AUTO_FREE char *host = host_name();
    int jobs = setup->limits.jobs;
    int slots =
        setup->name && !setup->traits->runs_kernels ? REPLAY_LEASES : LEASES_PER_COMPILER * jobs;
    json_t *hello =
        json_pack("{ss* so ss so si si sO*}", "name", setup->name, "host", json_printable(host),
                  "language", setup->traits->name, "device", device_to_json(&setup->device), "jobs",
                  jobs, "slots", slots, "toolchains", setup->toolchains);
    json_auto_t *json =
        json_pack("{so sO ss* sI sf sb}", "hello", hello, "endpoints", setup->endpoints, "key_file",
                  setup->key_file, "memory", (json_int_t)setup->limits.memory, "idle_exit",
                  setup->idle_exit, "verbose", setup->is_verbose);
    const SharedSlots *shared = &setup->limits.slots;
    json_object_set_new(json, "shared_slots",
                        json_pack("{ss* si si}", "path", shared->path, "count", shared->count,
                                  "share", shared->share));
    return json_to_line(json);
}

static SupervisorLimits read_limits(const json_t *setup, const Hello *hello) {
    const json_t *slots = json_object_get(setup, "shared_slots");
    return (SupervisorLimits){hello->jobs,
                              (size_t)json_integer_at(setup, "memory"),
                              {json_string_value(json_object_get(slots, "path")),
                               (int)json_integer_at(slots, "count"),
                               (int)json_integer_at(slots, "share")}};
}

json_t *worker_read_keys(const char *path, Error *error) {
    AUTO_TEXT Text text = {0};
    if (!path_check_utf8("key file", path, error) ||
        !text_file_read(path, "key file", LARGEST_FILE, &text, error))
        return NULL;
    // A parser's message could quote the secret.
    json_error_t fault;
    json_auto_t *keys = json_loads(text_string(&text), 0, &fault);
    if (!keys) {
        error_set(error, ERROR_INPUT,
                  "%s:%d:%d: the key file is not JSON as `tiletune grant worker` or `tiletune "
                  "grant pool` writes it",
                  path, fault.line, fault.column);
        return NULL;
    }
    for (const char *const *name = NAMES("server_key", "public_key", "secret_key"); *name; name++) {
        if (strlen(json_text_at(keys, *name)) != KEY_LENGTH) {
            error_set(error, ERROR_INPUT,
                      "\"%s\" holds no \"%s\": give a file as `tiletune grant worker` or `tiletune "
                      "grant pool` wrote it",
                      path, *name);
            return NULL;
        }
    }
    return json_incref(keys);
}

// Gives the seconds until there is more to do.
static bool step(Worker *worker, double *rest, Error *error) {
    WorkerState *worker_state = &worker->worker_state;
    for (Message message; connection_receive(&worker_state->connection, &message, error);
         message_free(&message))
        assignment_obey(&worker->assignment, worker_state, &message);
    if (error->kind)
        return false;
    assignment_advance(&worker->assignment, worker_state);
    *rest = outbox_flush(&worker_state->outbox, &worker_state->connection);
    bool is_busy = assignment_is_busy(&worker->assignment);
    if (is_busy || worker_state->outbox.count)
        worker->last_busy = clock_now();
    double idle_seconds = worker->assignment.message.body ? 0 : clock_now() - worker->last_busy;
    ConnectionState state = connection_tend(&worker_state->connection, idle_seconds, error);
    if (state == CONNECTION_RENEWED) {
        assignment_end(&worker->assignment);
        outbox_clear(&worker_state->outbox);
    }
    *rest = fmin(*rest,
                 is_busy ? SUPERVISOR_TICK_MS / 1e3 : connection_rest(&worker_state->connection));
    return state != CONNECTION_FAILED;
}

static bool is_done(const Worker *worker) {
    const Outbox *outbox = &worker->worker_state.outbox;
    if (outbox->is_draining)
        return !outbox->count && !assignment_is_busy(&worker->assignment);
    return worker->idle_exit > 0 && clock_now() - worker->last_busy > worker->idle_exit;
}

static bool work(Worker *worker, int signals, Error *error) {
    WorkerState *worker_state = &worker->worker_state;
    for (double rest;;
         link_wait(&worker_state->connection.link, signals,
                   assignment_descriptor(&worker->assignment), (long)ceil(1e3 * fmax(rest, 0)))) {
        int stop = signals_take(signals);
        if (stop && (stop != SIGTERM || !worker->can_drain))
            return true;
        if (stop && !worker_state->outbox.is_draining) {
            if (worker_state->connection.welcomed)
                connection_send(&worker_state->connection, &(Message){.type = MESSAGE_DRAINING});
            assignment_drain(&worker->assignment, worker_state);
        }
        if (!step(worker, &rest, error))
            return false;
        if (is_done(worker))
            return true;
    }
}

bool worker_main(const char *argument, Error *error) {
    AUTO_CLOSE int signals = signals_open();
    json_auto_t *setup = json_loads(argument, 0, NULL);
    AUTO_MESSAGE Message greeting;
    if (!message_decode(&greeting, MESSAGE_HELLO, json_object_get(setup, "hello"), error))
        return false;
    Hello *hello = &greeting.hello;
    hello->process = getpid();
    const char *key_file = json_string_value(json_object_get(setup, "key_file"));
    json_auto_t *keys = key_file ? worker_read_keys(key_file, error) : json_object();
    Worker worker = {{{json_object_get(setup, "endpoints"), keys, .hello = hello},
                      .limits = read_limits(setup, hello),
                      .is_verbose = json_is_true(json_object_get(setup, "verbose"))},
                     .can_drain = hello->name != NULL,
                     .idle_exit = json_number_at(setup, "idle_exit"),
                     .last_busy = clock_now()};
    bool done = keys && connection_open(&worker.worker_state.connection, error) &&
                work(&worker, signals, error);
    assignment_end(&worker.assignment);
    outbox_clear(&worker.worker_state.outbox);
    connection_close(&worker.worker_state.connection);
    package_free(worker.worker_state.package);
    return done;
}
