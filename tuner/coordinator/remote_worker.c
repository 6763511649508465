#include "tuner/coordinator/remote_worker.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/formats/recording/recording.h"
#include "core/spec/toolchain.h"

enum { LONGEST_NAME = 100, MOST_SLOTS = 4096, PACED_SLOTS = 2, REMOTE_BUILDS_PER_COMPILER = 2 };

static bool is_printable(const char *text) {
    AUTO_FREE char *clean = string_printable(text, SIZE_MAX);
    return string_equal(text, clean);
}

RemoteWorker *remote_worker_new(const Peer *peer, const json_t *hello, Error *error) {
    const char *spoken = json_text_at(hello, "language"), *name = json_text_at(hello, "name");
    const BackendTraits *traits = backend_traits_find(spoken, error);
    json_int_t jobs = json_integer_at(hello, "jobs"), slots = json_integer_at(hello, "slots");
    json_t *toolchains = json_object_get(hello, "toolchains");
    Device device = device_from_json(json_object_get(hello, "device"));
    if (!traits || jobs < 0 || jobs > MOST_SLOTS || slots < 1 || slots > MOST_SLOTS ||
        (toolchains &&
         (!json_is_object(toolchains) || json_object_size(toolchains) > MOST_BACKENDS)) ||
        !is_printable(device.arch) || !is_printable(device.uuid)) {
        error_set(error, ERROR_INPUT, "its hello is malformed");
        return NULL;
    }
    RemoteWorker *worker = allocate(1, sizeof *worker);
    *worker = (RemoteWorker){*peer,
                             *name ? string_printable(name, LONGEST_NAME) : NULL,
                             string_printable(json_text_at(hello, "host"), LONGEST_NAME),
                             (pid_t)json_integer_at(hello, "process"),
                             traits,
                             device,
                             json_incref(toolchains),
                             (size_t)jobs,
                             (size_t)slots,
                             clock_now(),
                             clock_now(),
                             .receipts = json_array(),
                             .bars = json_object(),
                             .speed_record.slowdown = NAN};
    return worker;
}

void remote_worker_free(RemoteWorker *worker) {
    remote_worker_unassign(worker, false);
    free(worker->name);
    free(worker->host);
    free(worker->leases);
    json_decref(worker->toolchains);
    json_decref(worker->receipts);
    json_decref(worker->bars);
    free(worker);
}

void remote_worker_assign(RemoteWorker *worker, Link *link, CampaignRun *run,
                          DeviceRun *device_run) {
    remote_worker_unassign(worker, false);
    worker->run = run;
    worker->device_run = device_run;
    worker->assigned_at = clock_now();
    json_t *campaign_message = json_copy(run->campaign_message);
    json_object_set_new(campaign_message, "assignment", json_integer(++worker->assignment));
    link_send(link, &worker->peer, MESSAGE_CAMPAIGN, campaign_message);
}

static Lease take_at(RemoteWorker *worker, size_t index) {
    Lease lease = worker->leases[index];
    memmove(&worker->leases[index], &worker->leases[index + 1],
            (--worker->held - index) * sizeof lease);
    if (!lease.tuner) {
        worker->device_run->readings_out--;
        worker->speed_record.is_being_read = false;
    }
    return lease;
}

size_t remote_worker_unassign(RemoteWorker *worker, bool to_blame) {
    size_t set_aside = 0;
    while (worker->held) {
        Lease lease = take_at(worker, 0);
        if (!lease.tuner)
            job_free(&lease.job);
        else if (to_blame)
            set_aside += device_run_lose_lease(worker->device_run, lease);
        else
            device_run_requeue(worker->device_run, lease);
    }
    json_decref(worker->fetch);
    worker->fetch = NULL;
    worker->run = NULL;
    worker->device_run = worker->bound_for = NULL;
    worker->is_ready = worker->is_leaving = false;
    worker->remote_builds = 0;
    worker->speed_record = (SpeedRecord){.slowdown = worker->speed_record.slowdown};
    return set_aside;
}

// How many of its builds may be with compile-only workers.
static size_t help_of(const RemoteWorker *worker) {
    const DeviceRun *device_run = worker->device_run;
    size_t sharers = device_run->workers ? device_run->workers : 1;
    size_t help = (REMOTE_BUILDS_PER_COMPILER * device_run->helper_jobs + sharers - 1) / sharers;
    return help < MOST_SLOTS ? help : MOST_SLOTS;
}

void remote_worker_lend(RemoteWorker *worker, Lease lease, int64_t id) {
    lease.job.id = id;
    *APPEND(worker->leases, worker->held) = lease;
    worker->unsent++;
    if (!lease.tuner) {
        worker->device_run->readings_out++;
        worker->speed_record.is_being_read = true;
    }
}

void remote_worker_send_leases(RemoteWorker *worker, Link *link) {
    if (!worker->unsent)
        return;
    json_t *jobs = json_array();
    for (; worker->unsent; worker->unsent--) {
        const Lease *lease = &worker->leases[worker->held - worker->unsent];
        json_t *job = job_to_json(&lease->job);
        if (!lease->tuner)
            json_object_set_new(job, "calibrates", json_true());
        json_array_append_new(jobs, job);
    }
    link_send(link, &worker->peer, MESSAGE_LEASE,
              json_pack("{so sI}", "jobs", jobs, "help", (json_int_t)help_of(worker)));
}

bool remote_worker_take_lease(RemoteWorker *worker, int64_t id, Lease *lease) {
    for (size_t i = 0; i < worker->held; i++) {
        if (worker->leases[i].job.id == id) {
            *lease = take_at(worker, i);
            return true;
        }
    }
    return false;
}

bool remote_worker_has_room(const RemoteWorker *worker) {
    const SubmitOptions *submit_options = worker->run->setup.submit_options;
    size_t slots =
        submit_options && submit_options->pace > 0 ? PACED_SLOTS : worker->slots + help_of(worker);
    return worker->held < slots && !(worker->held && worker->leases[0].losses);
}

Device remote_worker_device_in(const RemoteWorker *worker, const Campaign *campaign) {
    const Spec *spec = campaign->package->spec;
    return spec->traits->runs_kernels ? device_fitted(&worker->device, spec)
                                      : recording_device(spec);
}

bool remote_worker_can_run(const RemoteWorker *worker, const Spec *spec) {
    Error lacking;
    return worker->traits == spec->traits && device_has_tools(&worker->device, spec, &lacking);
}

bool remote_worker_suits(const RemoteWorker *worker, const Campaign *campaign,
                         const SubmitOptions *submit_options) {
    if (worker->toolchains || !remote_worker_can_run(worker, campaign->package->spec))
        return false;
    Device device = remote_worker_device_in(worker, campaign);
    return !submit_options || campaign_suits(campaign, submit_options, &device);
}

bool remote_worker_compiles_for(const RemoteWorker *worker, const DeviceRun *device_run) {
    const Spec *spec = device_run->run->setup.campaign->package->spec;
    const json_t *known =
        spec->traits->runs_kernels ? json_object_get(worker->toolchains, spec->traits->name) : NULL;
    Device toolchain = device_from_json(known);
    toolchain = device_fitted(&toolchain, spec);
    return known && toolchain_serves(&toolchain, &device_run->device);
}
