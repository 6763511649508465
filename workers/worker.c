#include "workers/worker.h"

#include "core/clock.h"
#include "core/files.h"
#include "core/process.h"
#include "workers/link.h"

// Enough leases in hand that every compiler has work while others wait for the device.
enum { LEASES_PER_COMPILER = 4 };
static const double RESEND_SECONDS = 5;

typedef struct {
    Link link;
    Device device;
    SupervisorLimits limits;
    Package *package;
    Supervisor *supervisor; // NULL before the campaign arrives, and after a fault
    json_t *unacknowledged; // results, kept until the coordinator has committed them
    double last_sent;
} Worker;

char *worker_argument(const char *endpoint, const char *name, const Device *device,
                      SupervisorLimits limits) {
    json_auto_t *json =
        json_pack("{ss ss so si sI}", "endpoint", endpoint, "name", name, "device",
                  device_to_json(device), "jobs", limits.jobs, "memory", (json_int_t)limits.memory);
    return json_to_line(json);
}

static void send_result(void *context, int64_t job, json_t *trials) {
    Worker *worker = context;
    json_t *result = json_pack("{sI sO}", "id", (json_int_t)job, "trials", trials);
    json_array_append(worker->unacknowledged, result);
    link_send(&worker->link, NULL, MESSAGE_RESULT, result);
    worker->last_sent = clock_now();
}

static void resend_results(Worker *worker) {
    if (clock_now() - worker->last_sent < RESEND_SECONDS)
        return;
    for (size_t i = 0; i < json_array_size(worker->unacknowledged); i++)
        link_send(&worker->link, NULL, MESSAGE_RESULT,
                  json_incref(json_array_get(worker->unacknowledged, i)));
    worker->last_sent = clock_now();
}

static void forget_result(Worker *worker, json_int_t job) {
    for (size_t i = json_array_size(worker->unacknowledged); i-- > 0;)
        if (json_integer_at(json_array_get(worker->unacknowledged, i), "id") == job)
            json_array_remove(worker->unacknowledged, i);
}

static bool join_campaign(Worker *worker, const json_t *body, Error *error) {
    worker->package = package_from_json(json_object_get(body, "package"), error);
    if (worker->package)
        worker->supervisor =
            supervisor_open(worker->package, &worker->device,
                            job_settings_from_json(json_object_get(body, "settings")),
                            worker->limits, send_result, worker, error);
    return worker->supervisor;
}

static bool obey(Worker *worker, MessageType type, const json_t *body, Error *error) {
    Job job;
    if (type == MESSAGE_CAMPAIGN && !worker->package)
        return join_campaign(worker, body, error);
    if (type == MESSAGE_LEASE && worker->supervisor)
        return job_from_json(body, &job, error) &&
               supervisor_submit(worker->supervisor, job, error);
    if (type == MESSAGE_RECALL && worker->supervisor)
        supervisor_recall(worker->supervisor);
    if (type == MESSAGE_ACKNOWLEDGE)
        forget_result(worker, json_integer_at(body, "id"));
    return true;
}

static void give_up(Worker *worker, MessageType type, const Error *error) {
    supervisor_close(worker->supervisor);
    worker->supervisor = NULL;
    link_send(&worker->link, NULL, type, error_to_json(error));
}

static void step(Worker *worker) {
    Error error;
    MessageType type;
    for (json_t *body; (body = link_receive(&worker->link, NULL, &type)); json_decref(body))
        if (!obey(worker, type, body, &error))
            give_up(worker, MESSAGE_FAULT, &error);
    SupervisorState state =
        worker->supervisor ? supervisor_advance(worker->supervisor, &error) : SUPERVISOR_WORKING;
    if (state != SUPERVISOR_WORKING)
        give_up(worker, state == SUPERVISOR_RETIRED ? MESSAGE_RETIRED : MESSAGE_FAULT, &error);
    resend_results(worker);
}

bool worker_main(const char *argument, Error *error) {
    AUTO_CLOSE int signals = signals_open();
    json_auto_t *setup = json_loads(argument, 0, NULL);
    Worker worker = {
        .device = device_from_json(json_object_get(setup, "device")),
        .limits = {(int)json_integer_at(setup, "jobs"), (size_t)json_integer_at(setup, "memory")},
        .unacknowledged = json_array()};
    bool connected = link_connect(&worker.link, json_text_at(setup, "endpoint"),
                                  json_text_at(setup, "name"), error);
    if (connected)
        link_send(&worker.link, NULL, MESSAGE_HELLO,
                  json_pack("{so si}", "device", device_to_json(&worker.device), "slots",
                            LEASES_PER_COMPILER * worker.limits.jobs));
    while (connected && !signals_take(signals)) {
        step(&worker);
        link_wait(&worker.link, signals,
                  worker.supervisor ? supervisor_descriptor(worker.supervisor) : -1,
                  SUPERVISOR_TICK_MS);
    }
    supervisor_close(worker.supervisor);
    package_free(worker.package);
    json_decref(worker.unacknowledged);
    link_close(&worker.link);
    return connected;
}
