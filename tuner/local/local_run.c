#include "tuner/local/local_run.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/home.h"
#include "core/base/process.h"
#include "tuner/common/console.h"
#include "tuner/coordinator/coordinator.h"
#include "tuner/coordinator/shape_opening.h"
#include "tuner/local/local_report.h"
#include "tuner/local/progress.h"
#include "tuner/local/run_progress.h"
#include "workers/agent/worker_processes.h"

enum { TICK_MS = 50, MOST_FRUITLESS_STARTS = 12 };

typedef struct {
    const LocalRun *asked;
    CampaignRun *run;
    Coordinator *coordinator;
    Progress progress;
    bool has_told_start;
    WorkerProcesses processes; // one for each device
    int *fruitless_starts;     // for each worker: starts in a row that gave no result
    json_t *healthy_devices;   // those that have not retired
} Tuning;

static void announce(const LocalRun *run) {
    const Campaign *campaign = run->campaign;
    size_t devices = json_array_size(run->devices), shapes = json_array_size(campaign->shapes);
    AUTO_FREE char *where = devices == 1
                                ? string_copy(json_text_at(json_array_get(run->devices, 0), "name"))
                                : string_printf("%zu GPUs", devices);
    say("Tuning %s on %s as campaign \"%s\", %zu shape%s.", campaign->package->spec->name, where,
        campaign->name, shapes, plural(shapes));
}

// Once every shape's target has been read, which with many shapes is after the first trials.
static void tell_start(Tuning *tuning) {
    const CampaignRun *run = tuning->run;
    size_t earlier = 0, imported = 0;
    for (size_t i = 0; i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        if (tuning->has_told_start || device_run->shapes.stored < device_run->shapes.count)
            return;
        for (size_t j = 0; j < device_run->tuner_count; j++) {
            earlier += device_run->tuners[j]->search_hints.stored_hints;
            imported += device_run->tuners[j]->search_hints.imported_hints;
        }
    }
    tuning->has_told_start = true;
    progress_erase(&tuning->progress);
    uint64_t before = run_totals(run).measured_before;
    if (before)
        say("Resuming after %llu trial%s.", (unsigned long long)before, plural(before));
    if (earlier || imported)
        say("%s of this kernel steer the search (see --no-transfer).",
            !imported ? "Earlier campaigns"
            : earlier ? "Earlier campaigns and imported results"
                      : "Imported results");
}

static void report_early_ends(const DeviceRun *device_run) {
    TargetTuner *const *tuners = device_run->tuners;
    if (device_run->shapes_given_up)
        say("Stopped early on %zu shape%s, since all trials failed (see --give-up-after).",
            device_run->shapes_given_up, plural(device_run->shapes_given_up));
    for (size_t i = 0; i < device_run->tuner_count; i++) {
        AUTO_FREE char *shape = settings_to_text(tuners[i]->target.shape);
        if (tuners[i]->gave_up)
            say("Stopped early on %s, since all of %llu trials failed (see --give-up-after).",
                shape, (unsigned long long)tuners[i]->measured);
        else if (tuners[i]->lost_patience)
            say("Stopped on %s after %llu trials, since the last %zu gained nothing.", shape,
                (unsigned long long)tuners[i]->measured,
                search_trials_without_gain(tuners[i]->search));
    }
}

static void retire(Tuning *tuning, const json_t *failed, const char *cause) {
    Device device = device_from_json(failed);
    bool has_same_type = false;
    for (size_t i = json_array_size(tuning->healthy_devices); i-- > 0;) {
        Device other = device_from_json(json_array_get(tuning->healthy_devices, i));
        if (other.ordinal == device.ordinal)
            json_array_remove(tuning->healthy_devices, i);
        else
            has_same_type |= device_same_model(&other, &device);
    }
    Error error;
    error_set(&error, ERROR_ENVIRONMENT, "device %d (%s) failed its probe and is retired: %s",
              device.ordinal, device.name, cause);
    progress_erase(&tuning->progress);
    if (has_same_type)
        say("Warning: %s", error.message);
    else
        run_fail(tuning->run, &error);
}

static void take_event(void *tuning, LogLevel level, const char *event, json_t *fields) {
    (void)level;
    if (string_equal(event, "device_failed"))
        retire(tuning, json_object_get(fields, "device"), json_text_at(fields, "message"));
    json_decref(fields);
}

// Starts the workers, and restarts those that die, unless one keeps dying without doing any work.
static bool keep_workers_running(Tuning *tuning, Error *error) {
    for (size_t i = 0; i < tuning->processes.count; i++) {
        int status, *fruitless = &tuning->fruitless_starts[i];
        pid_t ended = worker_processes_reap(&tuning->processes, i, &status);
        if (ended)
            *fruitless = coordinator_lose_process(tuning->coordinator, ended) ? 0 : *fruitless + 1;
        if (*fruitless == MOST_FRUITLESS_STARTS) {
            AUTO_FREE char *end = process_describe_end(status);
            return fail(error, ERROR_ENVIRONMENT, "the worker for %s keeps dying; the last one %s",
                        json_text_at(json_array_get(tuning->asked->devices, i), "name"), end);
        }
        if (!tuning->processes.processes[i] &&
            !worker_processes_start(&tuning->processes, i, error))
            return false;
    }
    return true;
}

static bool is_finished(const CampaignRun *run) {
    for (size_t i = 0; i < run->device_run_count; i++)
        if (!device_run_is_finished(run->device_runs[i]))
            return false;
    return true;
}

static void drive(Tuning *tuning, int *stop_signal) {
    const LocalRun *asked = tuning->asked;
    tuning->progress = progress_start(asked->budget.deadline);
    announce(asked);
    tell_start(tuning);
    LocalReport report = {0};
    for (Error error;; link_wait(tuning->coordinator->link, asked->signals, -1,
                                 tuning->coordinator->has_more_to_do ? 0 : TICK_MS)) {
        *stop_signal = signals_take(asked->signals);
        coordinator_step(tuning->coordinator);
        tell_start(tuning);
        if (tuning->run->failure.kind || *stop_signal || is_finished(tuning->run) ||
            run_must_stop(tuning->run))
            break;
        if (!keep_workers_running(tuning, &error))
            run_fail(tuning->run, &error);
        progress_show(&tuning->progress, tuning->run);
        local_report_update(&report, tuning->run);
    }
    Error error;
    if (!*stop_signal && !tuning->run->failure.kind &&
        !run_store_other_shapes(tuning->run, asked->database, &error))
        run_fail(tuning->run, &error);
    local_report_end(tuning->run, *stop_signal);
    progress_erase(&tuning->progress);
    for (size_t i = 0; i < tuning->run->device_run_count; i++)
        report_early_ends(tuning->run->device_runs[i]);
}

static bool prepare(Tuning *tuning, const char *endpoint) {
    const LocalRun *asked = tuning->asked;
    json_auto_t *endpoints = json_pack("[s]", endpoint);
    for (size_t i = 0; i < json_array_size(asked->devices); i++) {
        Device device = device_from_json(json_array_get(asked->devices, i));
        worker_processes_add(&tuning->processes,
                             &(WorkerSetup){endpoints, asked->campaign->package->spec->traits,
                                            device, .limits = asked->limits});
        if (!run_find_device(tuning->run, &device))
            run_add_device(tuning->run, &device);
    }
    run_open_shapes(tuning->run, INFINITY);
    return !tuning->run->failure.kind;
}

bool local_run(const LocalRun *asked, int *stop_signal, Error *error) {
    Scratch scratch = {0};
    Link link = {0};
    if (!scratch_open(&scratch, error))
        return false;
    // Through /proc, because a socket's path is limited to about a hundred bytes.
    AUTO_FREE char *endpoint =
        string_printf("ipc:///proc/%d/fd/%d/socket", getpid(), scratch.descriptor);
    AUTO_FREE int *fruitless_starts = allocate(json_array_size(asked->devices), sizeof(int));
    json_auto_t *healthy_devices = json_copy((json_t *)asked->devices);
    Tuning tuning = {asked,
                     run_new((RunSetup){asked->database, asked->campaign, asked->epoch,
                                        asked->settings, .budget = asked->budget}),
                     .fruitless_starts = fruitless_starts, .healthy_devices = healthy_devices};
    tuning.coordinator = coordinator_new(&link, (FleetRules){0}, take_event, &tuning);
    coordinator_add_run(tuning.coordinator, tuning.run);
    if (!link_listen(&link, endpoint, NULL, NULL, error))
        run_fail(tuning.run, error);
    else if (prepare(&tuning, endpoint))
        drive(&tuning, stop_signal);
    worker_processes_stop(&tuning.processes);
    bool healthy = !tuning.run->failure.kind;
    if (!healthy)
        *error = tuning.run->failure;
    coordinator_remove_run(tuning.coordinator, tuning.run);
    coordinator_free(tuning.coordinator);
    run_free(tuning.run);
    link_close(&link, 0);
    scratch_close(&scratch);
    return healthy;
}
