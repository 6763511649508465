#include "tuner/coordinator/scheduler.h"

#include "core/base/clock.h"

// A campaign may want few workers, so those that leave another come in waves that double.
enum { FIRST_WAVE = 4 };
static const double INTERVAL_SECONDS = 0.05;

static int64_t priority_of(const CampaignRun *run) {
    return run->setup.submit_options ? run->setup.submit_options->priority : 0;
}

static double share_of(const DeviceRun *device_run) {
    const RunSetup *setup = &device_run->run->setup;
    double share = setup->submit_options ? (double)setup->submit_options->share : 1;
    return setup->part > 0 ? share * setup->part : share;
}

static void count_helper(const RemoteWorker *helper) {
    for (size_t i = 0; helper->is_ready && !helper->is_leaving && i < helper->run->device_run_count;
         i++)
        if (remote_worker_compiles_for(helper, helper->run->device_runs[i]))
            helper->run->device_runs[i]->helper_jobs += helper->jobs;
}

static void count_worker(const RemoteWorker *worker, double elapsed) {
    DeviceRun *device_run = worker->device_run;
    if (worker->bound_for)
        worker->bound_for->arriving++;
    if (!device_run || worker->flag)
        return;
    device_run->usage += worker->held ? elapsed / share_of(device_run) : 0;
    worker->run->holds_workers |= worker->is_ready;
    if (worker->is_leaving)
        return;
    device_run->workers += worker->is_ready;
    device_run->arriving += !worker->is_ready;
    device_run->proven += worker->is_ready && worker->has_answered;
    device_run->held += worker->held;
    device_run->unfed += worker->is_ready && !worker->held;
    device_run->budget.compilers += worker->jobs;
}

static void take_census(Coordinator *coordinator, double elapsed) {
    for (size_t i = 0; i < coordinator->run_count; i++) {
        CampaignRun *run = coordinator->runs[i];
        run->holds_workers = false;
        for (size_t j = 0; j < run->device_run_count; j++) {
            DeviceRun *device_run = run->device_runs[j];
            device_run->workers = device_run->arriving = device_run->proven = device_run->held =
                device_run->unfed = 0;
            device_run->helper_jobs = device_run->budget.compilers = 0;
        }
    }
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        const RemoteWorker *worker = coordinator->workers[i];
        if (worker->toolchains)
            count_helper(worker);
        else
            count_worker(worker, elapsed);
    }
    for (size_t i = 0; i < coordinator->run_count; i++) {
        for (size_t j = 0; j < coordinator->runs[i]->device_run_count; j++) {
            DeviceRun *device_run = coordinator->runs[i]->device_runs[j];
            Budget *budget = &device_run->budget;
            budget->compilers += device_run->helper_jobs;
            if (budget->most_compilers && budget->most_compilers < budget->compilers)
                budget->compilers = budget->most_compilers;
            device_run->has_no_jobs &=
                device_run->budget.compilers <= device_run->compilers_when_asked;
            device_run->compilers_when_asked = device_run->budget.compilers;
        }
    }
}

static bool is_barred(const RemoteWorker *worker, const CampaignRun *run) {
    return run->failure.kind || clock_now() < worker->retired_until ||
           remote_worker_is_barred(worker, run);
}

// A campaign is tuned on every device type that suits it, even while that device type's workers are
// elsewhere.
static DeviceRun *device_run_for(const RemoteWorker *worker, CampaignRun *run) {
    const RunSetup *setup = &run->setup;
    if (is_barred(worker, run) || !remote_worker_can_run(worker, setup->campaign->package->spec))
        return NULL;
    Device device = remote_worker_device_in(worker, setup->campaign);
    DeviceRun *device_run = run_find_device(run, &device);
    if (!device_run && setup->submit_options && run_has_time_for_more(run) &&
        remote_worker_suits(worker, setup->campaign, setup->submit_options)) {
        device_run = run_add_device(run, &device);
        device_run->awaits_sources = run->campaign_message.offers;
    }
    if (device_run && !worker->flag)
        device_run->last_present = clock_now();
    return device_run;
}

static double workers_over_share(const DeviceRun *device_run, int more) {
    return ((double)(device_run->workers + device_run->arriving) + more) / share_of(device_run);
}

// Whether a worker is better spent on `a`. `in_b` says that it is counted among b's workers.
static bool goes_before(const Coordinator *coordinator, DeviceRun *a, DeviceRun *b, bool in_b) {
    if (priority_of(a->run) != priority_of(b->run))
        return priority_of(a->run) > priority_of(b->run);
    // A campaign that is new, or had no use for workers, is not owed all that it went without.
    double slice = coordinator->rules.slice;
    a->usage = fmax(a->usage, b->usage - 2 * slice);
    b->usage = fmax(b->usage, a->usage - 2 * slice);
    return a->usage + slice * workers_over_share(a, 0) <
           b->usage + slice * workers_over_share(b, -in_b);
}

// A search that learns holds back what its workers could not start soon, so it has no jobs
// although it would use more workers.
static bool wants_workers(const DeviceRun *device_run) {
    bool is_searching = false;
    for (size_t i = 0; i < device_run->tuner_count; i++)
        is_searching |= device_run->tuners[i]->searching;
    return !device_run->run->setup.submit_options || !device_run->has_no_jobs ||
           (is_searching && !device_run->unfed && device_run->held > device_run->workers);
}

static DeviceRun *most_deserving(const Coordinator *coordinator, const RemoteWorker *worker) {
    DeviceRun *best = NULL;
    for (size_t i = 0; i < coordinator->run_count; i++) {
        DeviceRun *device_run = device_run_for(worker, coordinator->runs[i]);
        // A flagged worker goes where it can be calibrated again.
        bool wants =
            device_run && (worker->flag ? device_run->workers > 0 : wants_workers(device_run));
        if (wants && device_run != worker->device_run &&
            (!best || goes_before(coordinator, device_run, best, false)))
            best = device_run;
    }
    return best;
}

static bool should_move(const Coordinator *coordinator, const RemoteWorker *worker, DeviceRun *to) {
    DeviceRun *from = worker->device_run;
    if (to->arriving >= (to->workers > FIRST_WAVE ? to->workers : FIRST_WAVE))
        return false;
    if (worker->is_ready && !worker->held && from->has_no_jobs)
        return true;
    bool had_its_turn =
        worker->is_ready && clock_now() - worker->assigned_at >= coordinator->rules.slice;
    return goes_before(coordinator, to, from, true) &&
           (priority_of(to->run) > priority_of(from->run) || had_its_turn ||
            workers_over_share(to, 1) <= workers_over_share(from, -1));
}

static void place_worker(Coordinator *coordinator, RemoteWorker *worker) {
    DeviceRun *best = most_deserving(coordinator, worker), *from = worker->device_run;
    if (from && !worker->is_leaving && !worker->flag && best &&
        should_move(coordinator, worker, best)) {
        *(worker->is_ready ? &from->workers : &from->arriving) -= 1;
        worker->is_leaving = true;
        worker->bound_for = best;
        best->arriving++;
        if (worker->held)
            coordinator_send(coordinator, worker, &(Message){MESSAGE_RECALL, .recall = RECALL_ALL});
    }
    if (from && (!worker->is_leaving || worker->held))
        return;
    if (worker->bound_for && wants_workers(worker->bound_for) &&
        !is_barred(worker, worker->bound_for->run))
        best = worker->bound_for;
    else if (best)
        best->arriving++;
    worker->is_leaving = false;
    worker->bound_for = NULL;
    if (best)
        remote_worker_assign(worker, coordinator->link, best->run, best);
}

// Its workers for each compiler that would help them.
static double need_for(const RemoteWorker *helper, const CampaignRun *run) {
    double need = 0;
    for (size_t i = 0; !is_barred(helper, run) && i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        bool is_counted = helper->run == run && helper->is_ready && !helper->is_leaving;
        if (device_run->workers && remote_worker_compiles_for(helper, device_run))
            need += (double)device_run->workers /
                    (double)(1 + device_run->helper_jobs + (is_counted ? 0 : helper->jobs));
    }
    return need;
}

static void place_helper(Coordinator *coordinator, RemoteWorker *helper) {
    CampaignRun *best = helper->run;
    double most = best ? need_for(helper, best) : 0;
    if (most > 0 && clock_now() - helper->assigned_at < coordinator->rules.slice)
        return;
    for (size_t i = 0; i < coordinator->run_count; i++) {
        double need = need_for(helper, coordinator->runs[i]);
        if (need > most) {
            most = need;
            best = coordinator->runs[i];
        }
    }
    helper->is_leaving = helper->run && best != helper->run;
    if (best != helper->run && !helper->remote_builds)
        remote_worker_assign(helper, coordinator->link, best, NULL);
}

void schedule(Coordinator *coordinator) {
    double now = clock_now(), elapsed = now - coordinator->last_schedule;
    if (elapsed < INTERVAL_SECONDS && !coordinator->schedule_is_urgent)
        return;
    coordinator->last_schedule = now;
    coordinator->schedule_is_urgent = false;
    take_census(coordinator, elapsed);
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *worker = coordinator->workers[i];
        if (!worker->is_gone && !worker->is_draining)
            (worker->toolchains ? place_helper : place_worker)(coordinator, worker);
    }
}
