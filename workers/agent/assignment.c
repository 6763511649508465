#include "workers/agent/assignment.h"

#include <malloc.h>

#include "core/base/log.h"
#include "core/formats/recording/recording.h"
#include "core/spec/toolchain.h"

void assignment_end(Assignment *assignment) {
    supervisor_close(assignment->supervisor);
    compile_service_close(assignment->compile_service);
    fetch_end(&assignment->fetch);
    json_decref(assignment->campaign_message);
    json_decref(assignment->leases);
    *assignment = (Assignment){0};
}

static void give_up(Assignment *assignment, WorkerState *worker_state, MessageType type,
                    const Error *error) {
    const json_t *name = json_object_get(worker_state->connection.hello, "name");
    if (name && !worker_state->outbox.is_draining)
        log_event(LOG_ERROR, type == MESSAGE_RETIRED ? "device_failed" : "fault",
                  json_pack("{sO ss so}", "worker", name, "campaign",
                            json_text_at(assignment->campaign_message, "name"), "message",
                            json_printable(error->message)));
    outbox_add_fault(&worker_state->outbox, type,
                     json_integer_at(assignment->campaign_message, "assignment"), error);
    assignment_end(assignment);
}

static void report(void *outbox, int64_t job, TrialList trials) {
    json_auto_t *json = trial_list_to_json(&trials);
    outbox_add_result(outbox, job, json);
    trial_list_free(&trials);
}

static bool open_package(const json_t *campaign_message, WorkerState *worker_state, Error *error) {
    const json_t *descriptor = json_object_get(campaign_message, "parcel");
    Digest digest = descriptor ? hash_json(descriptor) : (Digest){""};
    if (descriptor && worker_state->package &&
        string_equal(digest.hex, worker_state->descriptor.hex))
        return true;
    package_free(worker_state->package);
    worker_state->descriptor = digest;
    worker_state->package =
        descriptor ? fetch_unpack(descriptor, error)
                   : package_from_json(json_object_get(campaign_message, "package"), error);
    malloc_trim(0); // reading a recording takes ten times the memory that it then needs
    return worker_state->package;
}

static bool set_to_work(Assignment *assignment, WorkerState *worker_state, Error *error) {
    const json_t *campaign_message = assignment->campaign_message;
    if (!open_package(campaign_message, worker_state, error))
        return false;
    const Spec *spec = worker_state->package->spec;
    JobSettings settings = job_settings_from_json(json_object_get(campaign_message, "settings"));
    worker_state->outbox.pace =
        spec->traits->runs_kernels ? 0 : fmax(json_number_at(campaign_message, "pace"), 0);
    worker_state->outbox.delays_crash_reports =
        spec->traits->runs_kernels && json_object_get(campaign_message, "parcel");
    if (worker_state->toolchains && !spec->traits->runs_kernels)
        return fail(error, ERROR_ENVIRONMENT, "a recording has nothing to compile");
    if (worker_state->toolchains) {
        Device toolchain =
            device_from_json(json_object_get(worker_state->toolchains, spec->traits->name));
        assignment->compile_service = compile_service_open(worker_state->package, &toolchain,
                                                           settings, worker_state->limits, error);
    } else {
        Device device = spec->traits->runs_kernels ? device_fitted(&worker_state->device, spec)
                                                   : recording_device(spec);
        assignment->supervisor =
            supervisor_open(worker_state->package, &device, settings, worker_state->limits, report,
                            &worker_state->outbox, error);
    }
    if (!assignment->compile_service && !assignment->supervisor)
        return false;
    connection_send(
        &worker_state->connection, MESSAGE_READY,
        json_pack("{sI}", "assignment", json_integer_at(campaign_message, "assignment")));
    return true;
}

static bool take_lease(Assignment *assignment, WorkerState *worker_state, json_t *lease,
                       Error *error) {
    if (worker_state->is_verbose) {
        AUTO_FREE char *id = string_printf("%lld", json_integer_at(lease, "id"));
        json_object_set(assignment->leases, id, lease);
    }
    Job job;
    if (!worker_state->outbox.is_draining)
        return job_from_json(lease, &job, error) &&
               supervisor_submit(assignment->supervisor, job, error);
    json_auto_t *none = json_array();
    outbox_add_result(&worker_state->outbox, json_integer_at(lease, "id"), none);
    return true;
}

static bool take_leases(Assignment *assignment, WorkerState *worker_state, const json_t *body,
                        Error *error) {
    assignment->help = (size_t)json_integer_at(body, "help");
    const json_t *jobs = json_object_get(body, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (!take_lease(assignment, worker_state, json_array_get(jobs, i), error))
            return false;
    return true;
}

static void take_receipt(Assignment *assignment, WorkerState *worker_state, json_int_t lease_id,
                         bool stored) {
    json_auto_t *result = outbox_acknowledge(&worker_state->outbox, lease_id);
    if (!worker_state->is_verbose)
        return;
    AUTO_FREE char *id = string_printf("%lld", lease_id);
    const json_t *lease = json_object_get(assignment->leases, id);
    size_t index;
    json_t *trial;
    json_array_foreach (json_object_get(result, "trials"), index, trial)
        if (stored && lease && json_is_object(trial) && !json_object_get(lease, "calibrates"))
            log_event(LOG_INFO, "stored",
                      json_pack("{ss ss ss sO sO sO sO?}", "worker",
                                json_text_at(worker_state->connection.hello, "name"), "campaign",
                                json_text_at(assignment->campaign_message, "name"), "stage",
                                json_text_at(lease, "stage"), "shape",
                                json_object_get(lease, "shape"), "config",
                                json_array_get(json_object_get(lease, "configs"), index), "status",
                                json_object_get(trial, "status"), "ms",
                                json_object_get(trial, "ms")));
    json_object_del(assignment->leases, id);
}

static bool obey(Assignment *assignment, WorkerState *worker_state, MessageType type, json_t *body,
                 Error *error) {
    Supervisor *supervisor = assignment->supervisor;
    if (type == MESSAGE_CAMPAIGN || type == MESSAGE_LEAVE) {
        assignment_end(assignment);
        outbox_clear(&worker_state->outbox);
    }
    if (type == MESSAGE_CAMPAIGN) {
        *assignment = (Assignment){json_incref(body), .leases = json_object()};
        const json_t *descriptor = json_object_get(body, "parcel");
        return descriptor ? fetch_begin(&assignment->fetch, descriptor, error)
                          : set_to_work(assignment, worker_state, error);
    }
    if (type == MESSAGE_PIECE)
        return fetch_take_piece(&assignment->fetch, &worker_state->connection, body, error);
    if (type == MESSAGE_LEASE && supervisor)
        return take_leases(assignment, worker_state, body, error);
    if (type == MESSAGE_BUILD && assignment->compile_service)
        return compile_service_request(assignment->compile_service, body, error);
    if (type == MESSAGE_BUILT && supervisor && supervisor_pool(supervisor))
        return pool_deliver(supervisor_pool(supervisor), body, error);
    if (type == MESSAGE_RECALL && supervisor) {
        supervisor_recall(supervisor, json_is_true(json_object_get(body, "finalists_too")));
        outbox_recall(&worker_state->outbox);
    }
    if (type == MESSAGE_ACKNOWLEDGE) {
        const json_t *ids = json_object_get(body, "ids");
        for (size_t i = 0; i < json_array_size(ids); i++)
            take_receipt(assignment, worker_state, json_integer_value(json_array_get(ids, i)),
                         json_is_true(json_object_get(body, "stored")));
    }
    return true;
}

void assignment_obey(Assignment *assignment, WorkerState *worker_state, MessageType type,
                     json_t *body) {
    Error error;
    if (!obey(assignment, worker_state, type, body, &error))
        give_up(assignment, worker_state, MESSAGE_FAULT, &error);
}

static bool advance_fetch(Assignment *assignment, WorkerState *worker_state, Error *error) {
    bool done;
    if (!fetch_advance(&assignment->fetch, &worker_state->connection, &done, error))
        return false;
    if (done)
        fetch_end(&assignment->fetch);
    return !done || set_to_work(assignment, worker_state, error);
}

static bool advance_compile_service(CompileService *compile_service, WorkerState *worker_state,
                                    Error *error) {
    if (!compile_service_advance(compile_service, error))
        return false;
    for (json_t *build_result; (build_result = take_build_result(compile_service));)
        connection_send(&worker_state->connection, MESSAGE_BUILT, build_result);
    return true;
}

void assignment_advance(Assignment *assignment, WorkerState *worker_state) {
    Error error;
    if ((assignment->fetch.wanted && !advance_fetch(assignment, worker_state, &error)) ||
        (assignment->compile_service &&
         !advance_compile_service(assignment->compile_service, worker_state, &error)))
        give_up(assignment, worker_state, MESSAGE_FAULT, &error);
    if (!assignment->supervisor)
        return;
    SupervisorState state = supervisor_advance(assignment->supervisor, &error);
    if (state != SUPERVISOR_WORKING) {
        give_up(assignment, worker_state,
                state == SUPERVISOR_RETIRED ? MESSAGE_RETIRED : MESSAGE_FAULT, &error);
        return;
    }
    Pool *pool = supervisor_pool(assignment->supervisor);
    json_t *record = pool ? pool_take_dependencies(pool) : NULL;
    if (record)
        connection_send(&worker_state->connection, MESSAGE_DEPENDENCIES,
                        json_pack("{sI so}", "assignment",
                                  json_integer_at(assignment->campaign_message, "assignment"),
                                  "record", record));
    for (json_t *order;
         pool && assignment->help && (order = pool_delegate(pool, assignment->help));)
        connection_send(&worker_state->connection, MESSAGE_BUILD, order);
}

void assignment_drain(Assignment *assignment, WorkerState *worker_state) {
    outbox_start_draining(&worker_state->outbox);
    if (assignment->supervisor)
        supervisor_recall(assignment->supervisor, true);
    else
        assignment_end(assignment);
}

bool assignment_is_busy(const Assignment *assignment) {
    return assignment->fetch.wanted ||
           (assignment->supervisor && supervisor_is_busy(assignment->supervisor)) ||
           (assignment->compile_service && compile_service_is_busy(assignment->compile_service));
}

int assignment_descriptor(const Assignment *assignment) {
    return assignment->supervisor ? supervisor_descriptor(assignment->supervisor) : -1;
}
