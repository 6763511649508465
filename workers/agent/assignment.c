#include "workers/agent/assignment.h"

#include <malloc.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "core/formats/recording/recording.h"
#include "core/package/dependencies.h"
#include "core/spec/toolchain.h"

void assignment_end(Assignment *assignment) {
    supervisor_close(assignment->supervisor);
    compile_service_close(assignment->compile_service);
    fetch_end(&assignment->fetch);
    message_free(&assignment->message);
    for (size_t i = 0; i < assignment->logged_count; i++)
        job_free(&assignment->logged_jobs[i]);
    free(assignment->logged_jobs);
    *assignment = (Assignment){0};
}

static void give_up(Assignment *assignment, WorkerState *worker_state, MessageType type,
                    const Error *error) {
    const char *name = worker_state->connection.hello->name;
    if (name && !worker_state->outbox.is_draining)
        log_event(LOG_ERROR, type == MESSAGE_RETIRED ? "device_failed" : "fault",
                  json_pack("{ss ss? so}", "worker", name, "campaign",
                            assignment->message.campaign.name, "message",
                            json_printable(error->message)));
    outbox_add_fault(&worker_state->outbox, type, assignment->message.assignment, error);
    assignment_end(assignment);
}

static void report(void *outbox, int64_t job, TrialList trials) {
    outbox_add_result(outbox, job, trials);
}

static bool open_package(const CampaignMessage *campaign, WorkerState *worker_state, Error *error) {
    const json_t *descriptor = campaign->descriptor;
    Digest digest = descriptor ? hash_json(descriptor) : (Digest){""};
    if (descriptor && worker_state->package &&
        string_equal(digest.hex, worker_state->descriptor.hex))
        return true;
    package_free(worker_state->package);
    worker_state->descriptor = digest;
    worker_state->package =
        descriptor ? fetch_unpack(descriptor, error) : package_from_json(campaign->package, error);
    malloc_trim(0); // reading a recording takes ten times the memory that it then needs
    return worker_state->package;
}

// Only Python could find a module, and this process runs none.
static json_t *unchanged_offers(const json_t *offers, const Device *device) {
    json_t *unchanged = offers ? json_array() : NULL, *offer;
    size_t index;
    json_array_foreach (offers, index, offer) {
        const json_t *record =
            json_object_get(json_object_get(offer, "dependencies"), device->compiler);
        if (!json_object_size(json_object_get(record, dependency_keys[DEPENDENCY_MODULE])) &&
            dependencies_hold(record))
            json_array_append(unchanged, json_object_get(offer, "campaign"));
    }
    return unchanged;
}

static bool set_to_work(Assignment *assignment, WorkerState *worker_state, Error *error) {
    const CampaignMessage *campaign = &assignment->message.campaign;
    const Hello *hello = worker_state->connection.hello;
    if (!open_package(campaign, worker_state, error))
        return false;
    const Spec *spec = worker_state->package->spec;
    JobSettings settings = campaign->settings;
    json_auto_t *unchanged = NULL;
    worker_state->outbox.pace = spec->traits->runs_kernels ? 0 : campaign->pace;
    worker_state->outbox.delays_crash_reports = spec->traits->runs_kernels && campaign->descriptor;
    if (hello->toolchains && !spec->traits->runs_kernels)
        return fail(error, ERROR_ENVIRONMENT, "a recording has nothing to compile");
    if (hello->toolchains) {
        const Device *toolchain =
            toolchain_for(hello->toolchains, hello->toolchain_count, spec->traits);
        if (!toolchain)
            return fail(error, ERROR_ENVIRONMENT, "this worker has no compiler for %s",
                        spec->traits->name);
        assignment->compile_service = compile_service_open(worker_state->package, toolchain,
                                                           settings, worker_state->limits, error);
    } else {
        Device device = spec->traits->runs_kernels ? device_fitted(&hello->device, spec)
                                                   : recording_device(spec);
        unchanged = unchanged_offers(campaign->offers, &device);
        assignment->supervisor =
            supervisor_open(worker_state->package, &device, settings, worker_state->limits, report,
                            &worker_state->outbox, error);
    }
    if (!assignment->compile_service && !assignment->supervisor)
        return false;
    connection_send(&worker_state->connection,
                    &(Message){MESSAGE_READY, .assignment = assignment->message.assignment,
                               .unchanged = unchanged,
                               .measures_energy = assignment->message.campaign.settings.objective ==
                                                  METRIC_ENERGY});
    return true;
}

static Job copy_job(const Job *job) {
    return (Job){job->id, job->stage, json_incref(job->shape), json_incref(job->configs),
                 job->seconds};
}

static bool take_leases(Assignment *assignment, WorkerState *worker_state, const Message *message,
                        Error *error) {
    assignment->help = message->lease.help;
    for (size_t i = 0; i < message->lease.count; i++) {
        const LeasedJob *leased = &message->lease.jobs[i];
        if (worker_state->is_verbose && !leased->calibrates)
            *APPEND(assignment->logged_jobs, assignment->logged_count) = copy_job(&leased->job);
        if (worker_state->outbox.is_draining)
            outbox_add_result(&worker_state->outbox, leased->job.id, (TrialList){0});
        else if (!supervisor_submit(assignment->supervisor, copy_job(&leased->job), error))
            return false;
    }
    return true;
}

static void log_stored(const Assignment *assignment, const WorkerState *worker_state,
                       const Job *job, const TrialList *trials) {
    for (size_t i = 0; i < trials->count; i++) {
        const Trial *trial = trials->items[i];
        if (trial)
            log_event(LOG_INFO, "stored",
                      json_pack("{ss? ss ss sO sO ss so}", "worker",
                                worker_state->connection.hello->name, "campaign",
                                assignment->message.campaign.name, "stage", stage_names[job->stage],
                                "shape", job->shape, "config", json_array_get(job->configs, i),
                                "status", status_names[trial->status], "ms",
                                json_number_or_null(trial->ms)));
    }
}

static void take_receipt(Assignment *assignment, WorkerState *worker_state, int64_t lease,
                         bool stored) {
    AUTO_TRIALS TrialList trials = outbox_acknowledge(&worker_state->outbox, lease);
    for (size_t i = 0; i < assignment->logged_count; i++) {
        Job *job = &assignment->logged_jobs[i];
        if (job->id != lease)
            continue;
        if (stored)
            log_stored(assignment, worker_state, job, &trials);
        job_free(job);
        *job = assignment->logged_jobs[--assignment->logged_count];
        return;
    }
}

static bool obey(Assignment *assignment, WorkerState *worker_state, const Message *message,
                 Error *error) {
    MessageType type = message->type;
    Supervisor *supervisor = assignment->supervisor;
    if (type == MESSAGE_CAMPAIGN || type == MESSAGE_LEAVE) {
        assignment_end(assignment);
        outbox_clear(&worker_state->outbox);
    }
    if (type == MESSAGE_CAMPAIGN) {
        assignment->message = *message;
        json_incref(message->body);
        const json_t *descriptor = message->campaign.descriptor;
        return descriptor ? fetch_begin(&assignment->fetch, descriptor, error)
                          : set_to_work(assignment, worker_state, error);
    }
    if (type == MESSAGE_PIECE)
        return fetch_take_piece(&assignment->fetch, &worker_state->connection, &message->piece,
                                error);
    if (type == MESSAGE_LEASE && supervisor)
        return take_leases(assignment, worker_state, message, error);
    if (type == MESSAGE_BUILD && assignment->compile_service)
        return compile_service_request(assignment->compile_service, &message->build, error);
    if (type == MESSAGE_BUILT && supervisor && supervisor_pool(supervisor))
        return pool_deliver(supervisor_pool(supervisor), &message->built, error);
    if (type == MESSAGE_RECALL && supervisor) {
        supervisor_recall(supervisor, message->recall);
        outbox_recall(&worker_state->outbox);
    }
    for (size_t i = 0; type == MESSAGE_ACKNOWLEDGE && i < message->acknowledgement.count; i++)
        take_receipt(assignment, worker_state, message->acknowledgement.leases[i],
                     message->acknowledgement.stored);
    return true;
}

void assignment_obey(Assignment *assignment, WorkerState *worker_state, const Message *message) {
    Error error;
    if (!obey(assignment, worker_state, message, &error))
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
    for (BuildResult result; take_build_result(compile_service, &result);
         build_result_free(&result))
        connection_send(&worker_state->connection, &(Message){MESSAGE_BUILT, .built = result});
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
    json_auto_t *record = pool ? pool_take_dependencies(pool) : NULL;
    if (record)
        connection_send(&worker_state->connection,
                        &(Message){MESSAGE_DEPENDENCIES, assignment->message.assignment,
                                   .dependencies = record});
    BuildRequest request;
    while (pool && assignment->help && pool_delegate(pool, assignment->help, &request))
        connection_send(&worker_state->connection, &(Message){MESSAGE_BUILD, .build = request});
}

// For the job in hand. The rest of the 2 s that a stop may take is for reporting it.
static const double DRAINING_SECONDS = 1;

void assignment_drain(Assignment *assignment, WorkerState *worker_state) {
    outbox_start_draining(&worker_state->outbox);
    if (!assignment->supervisor) {
        assignment_end(assignment);
        return;
    }
    supervisor_recall(assignment->supervisor, RECALL_ALL);
    supervisor_hurry(assignment->supervisor, DRAINING_SECONDS);
}

bool assignment_is_busy(const Assignment *assignment) {
    return assignment->fetch.wanted ||
           (assignment->supervisor && supervisor_is_busy(assignment->supervisor)) ||
           (assignment->compile_service && compile_service_is_busy(assignment->compile_service));
}

int assignment_descriptor(const Assignment *assignment) {
    return assignment->supervisor ? supervisor_descriptor(assignment->supervisor) : -1;
}
