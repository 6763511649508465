#include "tuner/local/local_run.h"

#include <signal.h>
#include <stdlib.h>

#include "core/base/process.h"
#include "tuner/common/console.h"
#include "tuner/coordinator/shape_opening.h"
#include "tuner/local/local_report.h"
#include "tuner/local/progress.h"
#include "tuner/local/run_progress.h"
#include "workers/toolchains/toolchain.h"

// Only one link can be waited on, so several runs are looked at more often.
enum { TICK_MS = 50, SHARED_TICK_MS = 5 };

typedef struct Tuning {
    const LocalRun *asked;
    CampaignRun *run;
    WorkerGroup *workers;
    Progress progress;
    bool has_told_start;
    LocalReport report;
    bool has_begun;
    json_t *healthy_devices; // those that have not retired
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
        AUTO_FREE char *shape = shape_to_text(tuners[i]->target.shape);
        if (tuners[i]->gave_up)
            say("Stopped early on %s, since all of %llu trials failed (see --give-up-after).",
                shape, (unsigned long long)tuners[i]->measured);
        else if (tuners[i]->lost_patience)
            say("Stopped on %s after %llu trials, since the last %zu gained nothing.", shape,
                (unsigned long long)tuners[i]->measured,
                search_trials_without_gain(tuners[i]->search));
    }
}

static void report_remaining_gain(const CampaignRun *run) {
    RemainingGains gains = run_totals(run).gains;
    if (gains.most == 0)
        return;
    AUTO_FREE char *shape = shape_to_text(gains.shape_with_most);
    const char *kernel = run->setup.campaign->package->spec->name;
    if (gains.count == 1)
        say("A longer search of %s may gain about %.1f%%.", kernel, 100 * gains.most);
    else
        say("A longer search of %s may gain about %.1f%% on average, and %.1f%% on %s.", kernel,
            100 * gains.sum / (double)gains.count, 100 * gains.most, shape);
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

static bool is_finished(const CampaignRun *run) {
    for (size_t i = 0; i < run->device_run_count; i++)
        if (!device_run_is_finished(run->device_runs[i]))
            return false;
    return true;
}

// Returns whether the run goes on.
static bool step(Tuning *tuning, const LocalRuns *runs) {
    if (!tuning->has_begun)
        return false;
    coordinator_step(tuning->workers->coordinator);
    tell_start(tuning);
    if (tuning->run->failure.kind || runs->stop_signal || is_finished(tuning->run) ||
        run_must_stop(tuning->run))
        return false;
    Error error;
    if (!worker_group_keep_running(tuning->workers, &error))
        run_fail(tuning->run, &error);
    if (runs->count == 1)
        progress_show(&tuning->progress, tuning->run);
    local_report_update(&tuning->report, tuning->run);
    return true;
}

static void conclude(Tuning *tuning, int stop_signal) {
    Error error;
    if (!stop_signal && !tuning->run->failure.kind &&
        !run_store_other_shapes(tuning->run, tuning->asked->database, &error))
        run_fail(tuning->run, &error);
    local_report_end(tuning->run, stop_signal);
    progress_erase(&tuning->progress);
    for (size_t i = 0; i < tuning->run->device_run_count; i++)
        report_early_ends(tuning->run->device_runs[i]);
    if (!tuning->run->failure.kind)
        report_remaining_gain(tuning->run);
}

static WorkerGroup *take_workers(LocalRuns *runs, const LocalRun *asked, Error *error) {
    const BackendTraits *traits = asked->campaign->package->spec->traits;
    for (size_t i = 0; i < runs->idle_count; i++) {
        WorkerGroup *group = runs->idle[i];
        if (group->traits == traits && json_equal(group->devices, asked->devices)) {
            runs->idle[i] = runs->idle[--runs->idle_count];
            return group;
        }
    }
    return worker_group_open(&runs->processes, traits, asked->devices, asked->limits, error);
}

// Workers that have done slow imports are kept for the next run, unless their own had trouble.
static void release_workers(LocalRuns *runs, const Tuning *tuning) {
    WorkerGroup *group = tuning->workers;
    const Spec *spec = tuning->asked->campaign->package->spec;
    coordinator_remove_run(group->coordinator, tuning->run);
    group->sink = NULL;
    if (spec->traits->runs_kernels && kernel_toolchain(spec)->preloading &&
        !tuning->run->failure.kind && json_equal(tuning->healthy_devices, group->devices))
        *APPEND(runs->idle, runs->idle_count) = group;
    else
        worker_group_close(group);
}

static bool begin(LocalRuns *runs, Tuning *tuning) {
    const LocalRun *asked = tuning->asked;
    Error error;
    WorkerGroup *group = tuning->workers = take_workers(runs, asked, &error);
    if (!group)
        return run_fail(tuning->run, &error);
    group->sink = take_event;
    group->context = tuning;
    coordinator_add_run(group->coordinator, tuning->run);
    for (size_t i = 0; i < json_array_size(asked->devices); i++) {
        Device device = device_from_json(json_array_get(asked->devices, i));
        if (!run_find_device(tuning->run, &device))
            run_add_device(tuning->run, &device);
    }
    run_open_shapes(tuning->run, INFINITY, &(size_t){0});
    if (tuning->run->failure.kind)
        return false;
    tuning->progress = progress_start(asked->budget.deadline);
    announce(asked);
    tell_start(tuning);
    return true;
}

void local_runs_start(LocalRuns *runs, const LocalRun *asked) {
    Tuning *tuning = *APPEND(runs->items, runs->count) = allocate(1, sizeof *tuning);
    *tuning = (Tuning){asked,
                       run_new((RunSetup){asked->database, asked->campaign, asked->epoch,
                                          asked->settings, .budget = asked->budget}),
                       .healthy_devices = json_copy((json_t *)asked->devices)};
    tuning->has_begun = begin(runs, tuning);
}

static const LocalRun *end(LocalRuns *runs, size_t index, Error *failure) {
    Tuning *tuning = runs->items[index];
    const LocalRun *asked = tuning->asked;
    runs->items[index] = runs->items[--runs->count];
    if (tuning->has_begun)
        conclude(tuning, runs->stop_signal);
    if (tuning->workers)
        release_workers(runs, tuning);
    *failure = tuning->run->failure;
    run_free(tuning->run);
    json_decref(tuning->healthy_devices);
    free(tuning);
    return asked;
}

const LocalRun *local_runs_wait(LocalRuns *runs, Error *failure) {
    int signals = runs->items[0]->asked->signals;
    for (size_t turn = 0;; turn = turn + 1 < runs->count ? turn + 1 : 0) {
        if (!runs->stop_signal)
            runs->stop_signal = signals_take(signals);
        bool has_more_to_do = false;
        for (size_t i = 0; i < runs->count; i++) {
            if (!step(runs->items[i], runs))
                return end(runs, i, failure);
            has_more_to_do |= runs->items[i]->workers->coordinator->has_more_to_do;
        }
        for (size_t i = 0; i < runs->idle_count; i++)
            coordinator_step(runs->idle[i]->coordinator);
        long tick = runs->count > 1 ? SHARED_TICK_MS : TICK_MS;
        link_wait(&runs->items[turn]->workers->link, signals, -1, has_more_to_do ? 0 : tick);
    }
}

void local_runs_close(LocalRuns *runs) {
    worker_processes_signal(&runs->processes, SIGINT); // so that they end side by side
    while (runs->idle_count)
        worker_group_close(runs->idle[--runs->idle_count]);
    worker_processes_stop(&runs->processes);
    free(runs->idle);
    free(runs->items);
}

bool local_run(const LocalRun *asked, int *stop_signal, Error *error) {
    LocalRuns runs = {0};
    Error failure;
    local_runs_start(&runs, asked);
    local_runs_wait(&runs, &failure);
    *stop_signal = runs.stop_signal;
    local_runs_close(&runs);
    if (failure.kind)
        *error = failure;
    return !failure.kind;
}
