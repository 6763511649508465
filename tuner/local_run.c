#include "tuner/local_run.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/home.h"
#include "core/process.h"
#include "tuner/commands.h"
#include "tuner/coordinator/coordinator.h"
#include "tuner/progress.h"
#include "tuner/service/local_report.h"
#include "workers/crew.h"

enum { TICK_MS = 50, MOST_FRUITLESS_STARTS = 12 };

typedef struct {
    const LocalRun *asked;
    CampaignRun *run;
    Coordinator *coordinator;
    Track **tracks;
    size_t track_count;
    Progress progress;
    Crew crew;             // a post for each device
    int *fruitless_starts; // of each post, in a row
    json_t *sound_devices; // those that have not retired
} Tuning;

static void announce(const LocalRun *run, const Progress *progress, Track *const *tracks,
                     size_t count) {
    const Campaign *campaign = run->campaign;
    size_t devices = json_array_size(run->devices), shapes = json_array_size(campaign->shapes);
    AUTO_FREE char *where = devices == 1
                                ? string_copy(json_text_at(json_array_get(run->devices, 0), "name"))
                                : string_printf("%zu GPUs", devices);
    say("Tuning %s on %s as campaign \"%s\", %zu shape%s.", campaign->package->spec->name, where,
        campaign->name, shapes, plural(shapes));
    if (progress->resumed_from)
        say("Resuming after %llu trial%s.", (unsigned long long)progress->resumed_from,
            plural(progress->resumed_from));
    size_t earlier = 0, imported = 0;
    for (size_t i = 0; i < count; i++) {
        earlier += tracks[i]->transfer.stored_hints;
        imported += tracks[i]->transfer.imported_hints;
    }
    if (earlier || imported)
        say("%s of this kernel steer the search (see --no-transfer).",
            !imported ? "Earlier campaigns"
            : earlier ? "Earlier campaigns and imported results"
                      : "Imported results");
}

static void report_early_ends(Track *const *tracks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *shape = settings_to_text(tracks[i]->target.shape);
        if (tracks[i]->gave_up)
            say("Stopped early on %s, since all of %llu trials failed (see --give-up-after).",
                shape, (unsigned long long)tracks[i]->measured);
        else if (tracks[i]->lost_patience)
            say("Stopped on %s after %llu trials, since the last %zu gained nothing.", shape,
                (unsigned long long)tracks[i]->measured,
                search_trials_without_gain(tracks[i]->search));
    }
}

static void retire(Tuning *tuning, const json_t *failed, const char *cause) {
    Device device = device_from_json(failed);
    bool has_like = false;
    for (size_t i = json_array_size(tuning->sound_devices); i-- > 0;) {
        Device other = device_from_json(json_array_get(tuning->sound_devices, i));
        if (other.ordinal == device.ordinal)
            json_array_remove(tuning->sound_devices, i);
        else
            has_like |= device_same_model(&other, &device);
    }
    Error error;
    error_set(&error, ERROR_ENVIRONMENT, "device %d (%s) failed its probe and is retired: %s",
              device.ordinal, device.name, cause);
    progress_erase(&tuning->progress);
    if (has_like)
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

// Starts the workers, and again those that die, unless one keeps dying without doing any work.
static bool tend_crew(Tuning *tuning, Error *error) {
    for (size_t i = 0; i < tuning->crew.count; i++) {
        int status, *fruitless = &tuning->fruitless_starts[i];
        pid_t ended = crew_reap(&tuning->crew, i, &status);
        if (ended)
            *fruitless = coordinator_lose_process(tuning->coordinator, ended) ? 0 : *fruitless + 1;
        if (*fruitless == MOST_FRUITLESS_STARTS) {
            AUTO_FREE char *end = process_describe_end(status);
            return fail(error, ERROR_ENVIRONMENT, "the worker for %s keeps dying; the last one %s",
                        json_text_at(json_array_get(tuning->asked->devices, i), "name"), end);
        }
        if (!tuning->crew.processes[i] && !crew_start(&tuning->crew, i, error))
            return false;
    }
    return true;
}

static bool is_finished(const CampaignRun *run) {
    for (size_t i = 0; i < run->model_count; i++)
        if (!model_is_finished(run->models[i]))
            return false;
    return true;
}

static void drive(Tuning *tuning, int *stop_signal) {
    const LocalRun *asked = tuning->asked;
    tuning->progress = progress_start(tuning->tracks, tuning->track_count, asked->budget.deadline);
    announce(asked, &tuning->progress, tuning->tracks, tuning->track_count);
    LocalReport report = {0};
    for (Error error;; link_wait(tuning->coordinator->link, asked->signals, -1,
                                 tuning->coordinator->has_more_to_do ? 0 : TICK_MS)) {
        *stop_signal = signals_take(asked->signals);
        coordinator_step(tuning->coordinator);
        if (tuning->run->failure.kind || *stop_signal || is_finished(tuning->run))
            break;
        if (!tend_crew(tuning, &error))
            run_fail(tuning->run, &error);
        progress_show(&tuning->progress, tuning->tracks, tuning->track_count);
        local_report_update(&report, tuning->run);
    }
    local_report_end(tuning->run, *stop_signal);
    progress_erase(&tuning->progress);
    report_early_ends(tuning->tracks, tuning->track_count);
}

static bool prepare(Tuning *tuning, const char *endpoint) {
    const LocalRun *asked = tuning->asked;
    json_auto_t *endpoints = json_pack("[s]", endpoint);
    for (size_t i = 0; i < json_array_size(asked->devices); i++) {
        Device device = device_from_json(json_array_get(asked->devices, i));
        crew_add_post(&tuning->crew,
                      &(WorkerSetup){endpoints, asked->campaign->package->spec->language, device,
                                     .limits = asked->limits});
        if (run_find_model(tuning->run, &device))
            continue;
        Model *model = run_add_model(tuning->run, &device);
        if (!model)
            return false;
        for (size_t j = 0; j < model->track_count; j++)
            *APPEND(tuning->tracks, tuning->track_count) = &model->tracks[j];
    }
    return run_seek_hints(tuning->run, 0);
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
    json_auto_t *sound_devices = json_copy((json_t *)asked->devices);
    Tuning tuning = {asked,
                     run_new((RunSetup){asked->database, asked->campaign, asked->epoch,
                                        asked->settings, .budget = asked->budget}),
                     .fruitless_starts = fruitless_starts, .sound_devices = sound_devices};
    tuning.coordinator = coordinator_new(&link, (FleetRules){0}, take_event, &tuning);
    coordinator_add_run(tuning.coordinator, tuning.run);
    if (!link_listen(&link, endpoint, NULL, NULL, error))
        run_fail(tuning.run, error);
    else if (prepare(&tuning, endpoint))
        drive(&tuning, stop_signal);
    crew_stop(&tuning.crew);
    bool healthy = !tuning.run->failure.kind;
    if (!healthy)
        *error = tuning.run->failure;
    coordinator_remove_run(tuning.coordinator, tuning.run);
    coordinator_free(tuning.coordinator);
    run_free(tuning.run);
    free(tuning.tracks);
    link_close(&link, 0);
    scratch_close(&scratch);
    return healthy;
}
