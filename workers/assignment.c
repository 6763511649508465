#include "workers/assignment.h"

#include <malloc.h>

#include "core/log.h"
#include "core/recording/recording.h"
#include "core/toolchain.h"

void assignment_end(Assignment *assignment) {
    supervisor_close(assignment->supervisor);
    workshop_close(assignment->workshop);
    fetch_end(&assignment->fetch);
    json_decref(assignment->briefing);
    json_decref(assignment->leases);
    *assignment = (Assignment){0};
}

static void give_up(Assignment *assignment, Post *post, MessageType type, const Error *error) {
    const json_t *name = json_object_get(post->connection.hello, "name");
    if (name && !post->outbox.is_draining)
        log_event(LOG_ERROR, type == MESSAGE_RETIRED ? "device_failed" : "fault",
                  json_pack("{sO ss so}", "worker", name, "campaign",
                            json_text_at(assignment->briefing, "name"), "message",
                            json_printable(error->message)));
    outbox_add_fault(&post->outbox, type, json_integer_at(assignment->briefing, "assignment"),
                     error);
    assignment_end(assignment);
}

static void report(void *outbox, int64_t job, json_t *trials) {
    outbox_add_result(outbox, job, trials);
}

static bool open_package(const json_t *briefing, Post *post, Error *error) {
    const json_t *parcel = json_object_get(briefing, "parcel");
    Digest digest = parcel ? hash_json(parcel) : (Digest){""};
    if (parcel && post->package && string_equal(digest.hex, post->parcel.hex))
        return true;
    package_free(post->package);
    post->parcel = digest;
    post->package = parcel ? fetch_unpack(parcel, error)
                           : package_from_json(json_object_get(briefing, "package"), error);
    malloc_trim(0); // reading a recording takes ten times the memory that it then needs
    return post->package;
}

static bool set_to_work(Assignment *assignment, Post *post, Error *error) {
    const json_t *briefing = assignment->briefing;
    if (!open_package(briefing, post, error))
        return false;
    const Spec *spec = post->package->spec;
    JobSettings settings = job_settings_from_json(json_object_get(briefing, "settings"));
    post->outbox.pace = spec->recording ? fmax(json_number_at(briefing, "pace"), 0) : 0;
    post->outbox.is_wary = !spec->recording && json_object_get(briefing, "parcel");
    if (post->toolchains && spec->recording)
        return fail(error, ERROR_ENVIRONMENT, "a recording has nothing to compile");
    if (post->toolchains) {
        Device toolchain =
            device_from_json(json_object_get(post->toolchains, language_names[spec->language]));
        assignment->workshop =
            workshop_open(post->package, &toolchain, settings, post->limits, error);
    } else {
        Device device =
            spec->recording ? recording_device(spec) : device_fitted(&post->device, spec);
        assignment->supervisor = supervisor_open(post->package, &device, settings, post->limits,
                                                 report, &post->outbox, error);
    }
    if (!assignment->workshop && !assignment->supervisor)
        return false;
    connection_send(&post->connection, MESSAGE_READY,
                    json_pack("{sI}", "assignment", json_integer_at(briefing, "assignment")));
    return true;
}

static bool take_lease(Assignment *assignment, Post *post, json_t *lease, Error *error) {
    if (post->is_verbose) {
        AUTO_FREE char *id = string_printf("%lld", json_integer_at(lease, "id"));
        json_object_set(assignment->leases, id, lease);
    }
    Job job;
    if (!post->outbox.is_draining)
        return job_from_json(lease, &job, error) &&
               supervisor_submit(assignment->supervisor, job, error);
    json_auto_t *none = json_array();
    outbox_add_result(&post->outbox, json_integer_at(lease, "id"), none);
    return true;
}

static bool take_leases(Assignment *assignment, Post *post, const json_t *body, Error *error) {
    assignment->help = (size_t)json_integer_at(body, "help");
    const json_t *jobs = json_object_get(body, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (!take_lease(assignment, post, json_array_get(jobs, i), error))
            return false;
    return true;
}

static void take_receipt(Assignment *assignment, Post *post, json_int_t lease_id, bool stored) {
    json_auto_t *result = outbox_acknowledge(&post->outbox, lease_id);
    if (!post->is_verbose)
        return;
    AUTO_FREE char *id = string_printf("%lld", lease_id);
    const json_t *lease = json_object_get(assignment->leases, id);
    size_t index;
    json_t *trial;
    json_array_foreach (json_object_get(result, "trials"), index, trial)
        if (stored && lease && json_is_object(trial) && !json_object_get(lease, "calibrates"))
            log_event(LOG_INFO, "stored",
                      json_pack("{ss ss ss sO sO sO sO?}", "worker",
                                json_text_at(post->connection.hello, "name"), "campaign",
                                json_text_at(assignment->briefing, "name"), "stage",
                                json_text_at(lease, "stage"), "shape",
                                json_object_get(lease, "shape"), "config",
                                json_array_get(json_object_get(lease, "configs"), index), "status",
                                json_object_get(trial, "status"), "ms",
                                json_object_get(trial, "ms")));
    json_object_del(assignment->leases, id);
}

static bool obey(Assignment *assignment, Post *post, MessageType type, json_t *body, Error *error) {
    Supervisor *supervisor = assignment->supervisor;
    if (type == MESSAGE_CAMPAIGN || type == MESSAGE_LEAVE) {
        assignment_end(assignment);
        outbox_clear(&post->outbox);
    }
    if (type == MESSAGE_CAMPAIGN) {
        *assignment = (Assignment){json_incref(body), .leases = json_object()};
        const json_t *parcel = json_object_get(body, "parcel");
        return parcel ? fetch_begin(&assignment->fetch, parcel, error)
                      : set_to_work(assignment, post, error);
    }
    if (type == MESSAGE_PIECE)
        return fetch_take_piece(&assignment->fetch, &post->connection, body, error);
    if (type == MESSAGE_LEASE && supervisor)
        return take_leases(assignment, post, body, error);
    if (type == MESSAGE_BUILD && assignment->workshop)
        return workshop_order(assignment->workshop, body, error);
    if (type == MESSAGE_BUILT && supervisor && supervisor_pool(supervisor))
        return pool_deliver(supervisor_pool(supervisor), body, error);
    if (type == MESSAGE_RECALL && supervisor) {
        supervisor_recall(supervisor, json_is_true(json_object_get(body, "finalists_too")));
        outbox_recall(&post->outbox);
    }
    if (type == MESSAGE_ACKNOWLEDGE) {
        const json_t *ids = json_object_get(body, "ids");
        for (size_t i = 0; i < json_array_size(ids); i++)
            take_receipt(assignment, post, json_integer_value(json_array_get(ids, i)),
                         json_is_true(json_object_get(body, "stored")));
    }
    return true;
}

void assignment_obey(Assignment *assignment, Post *post, MessageType type, json_t *body) {
    Error error;
    if (!obey(assignment, post, type, body, &error))
        give_up(assignment, post, MESSAGE_FAULT, &error);
}

static bool advance_fetch(Assignment *assignment, Post *post, Error *error) {
    bool done;
    if (!fetch_advance(&assignment->fetch, &post->connection, &done, error))
        return false;
    if (done)
        fetch_end(&assignment->fetch);
    return !done || set_to_work(assignment, post, error);
}

static bool advance_workshop(Workshop *workshop, Post *post, Error *error) {
    if (!workshop_advance(workshop, error))
        return false;
    for (json_t *shipment; (shipment = workshop_take_shipment(workshop));)
        connection_send(&post->connection, MESSAGE_BUILT, shipment);
    return true;
}

void assignment_advance(Assignment *assignment, Post *post) {
    Error error;
    if ((assignment->fetch.wanted && !advance_fetch(assignment, post, &error)) ||
        (assignment->workshop && !advance_workshop(assignment->workshop, post, &error)))
        give_up(assignment, post, MESSAGE_FAULT, &error);
    if (!assignment->supervisor)
        return;
    SupervisorState state = supervisor_advance(assignment->supervisor, &error);
    if (state != SUPERVISOR_WORKING) {
        give_up(assignment, post, state == SUPERVISOR_RETIRED ? MESSAGE_RETIRED : MESSAGE_FAULT,
                &error);
        return;
    }
    Pool *pool = supervisor_pool(assignment->supervisor);
    json_t *record = pool ? pool_take_dependencies(pool) : NULL;
    if (record)
        connection_send(&post->connection, MESSAGE_DEPENDENCIES,
                        json_pack("{sI so}", "assignment",
                                  json_integer_at(assignment->briefing, "assignment"), "record",
                                  record));
    for (json_t *order;
         pool && assignment->help && (order = pool_delegate(pool, assignment->help));)
        connection_send(&post->connection, MESSAGE_BUILD, order);
}

void assignment_drain(Assignment *assignment, Post *post) {
    outbox_start_draining(&post->outbox);
    if (assignment->supervisor)
        supervisor_recall(assignment->supervisor, true);
    else
        assignment_end(assignment);
}

bool assignment_is_busy(const Assignment *assignment) {
    return assignment->fetch.wanted ||
           (assignment->supervisor && supervisor_is_busy(assignment->supervisor)) ||
           (assignment->workshop && workshop_is_busy(assignment->workshop));
}

int assignment_descriptor(const Assignment *assignment) {
    return assignment->supervisor ? supervisor_descriptor(assignment->supervisor) : -1;
}
