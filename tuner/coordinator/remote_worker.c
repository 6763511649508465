#include "tuner/coordinator/remote_worker.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/formats/recording/recording.h"
#include "core/spec/toolchain.h"

enum { LONGEST_NAME = 100, PACED_SLOTS = 2, REMOTE_BUILDS_PER_COMPILER = 2 };

RemoteWorker *remote_worker_new(const Peer *peer, const Hello *hello) {
    RemoteWorker *worker = allocate(1, sizeof *worker);
    *worker = (RemoteWorker){
        .peer = *peer,
        .name = hello->name && *hello->name ? string_printable(hello->name, LONGEST_NAME) : NULL,
        .host = string_printable(hello->host, LONGEST_NAME),
        .process = hello->process,
        .traits = hello->traits,
        .device = hello->device,
        .jobs = (size_t)hello->jobs,
        .slots = (size_t)hello->slots,
        .joined = clock_now(),
        .heard = clock_now(),
        .speed_record.slowdown = NAN};
    if (hello->toolchains)
        worker->toolchains = allocate(hello->toolchain_count + 1, sizeof *worker->toolchains);
    for (size_t i = 0; worker->toolchains && i < hello->toolchain_count; i++)
        worker->toolchains[worker->toolchain_count++] = hello->toolchains[i];
    return worker;
}

void remote_worker_free(RemoteWorker *worker) {
    remote_worker_unassign(worker, false);
    free(worker->name);
    free(worker->host);
    free(worker->leases);
    free(worker->toolchains);
    free(worker->receipts);
    free(worker->bars);
    free(worker);
}

void remote_worker_assign(RemoteWorker *worker, Link *link, CampaignRun *run,
                          DeviceRun *device_run) {
    remote_worker_unassign(worker, false);
    worker->run = run;
    worker->device_run = device_run;
    worker->assigned_at = clock_now();
    message_send(
        link, &worker->peer,
        &(Message){MESSAGE_CAMPAIGN, ++worker->assignment, .campaign = run->campaign_message});
}

static Bar *find_bar(const RemoteWorker *worker, const CampaignRun *run) {
    for (size_t i = 0; i < worker->bar_count; i++)
        if (worker->bars[i].campaign == run->setup.campaign->id)
            return &worker->bars[i];
    return NULL;
}

void remote_worker_bar(RemoteWorker *worker, const CampaignRun *run, double until) {
    Bar *bar = find_bar(worker, run);
    if (!bar)
        bar = APPEND(worker->bars, worker->bar_count);
    *bar = (Bar){run->setup.campaign->id, until};
}

bool remote_worker_is_barred(const RemoteWorker *worker, const CampaignRun *run) {
    const Bar *bar = find_bar(worker, run);
    return bar && clock_now() < bar->until;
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
    worker->fetch.is_waiting = false;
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
    size_t count = worker->unsent;
    const Lease *leases = &worker->leases[worker->held - count];
    AUTO_FREE LeasedJob *jobs = allocate(count, sizeof *jobs);
    for (size_t i = 0; i < count; i++)
        jobs[i] = (LeasedJob){leases[i].job, .calibrates = !leases[i].tuner};
    worker->unsent = 0;
    message_send(link, &worker->peer,
                 &(Message){MESSAGE_LEASE, .lease = {jobs, count, help_of(worker)}});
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
    const Device *known = toolchain_for(worker->toolchains, worker->toolchain_count, spec->traits);
    if (!known || !spec->traits->runs_kernels)
        return false;
    Device toolchain = device_fitted(known, spec);
    return toolchain_serves(&toolchain, &device_run->device);
}
