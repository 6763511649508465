#include "tuner/local_run.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/home.h"
#include "core/process.h"
#include "tuner/commands.h"
#include "tuner/local_workers.h"
#include "tuner/progress.h"

enum { TICK_MS = 50 };

static void announce(const LocalRun *run, const Progress *progress, Track *const *tracks,
                     size_t count) {
    const Campaign *campaign = run->campaign;
    size_t devices = json_array_size(run->devices), shapes = json_array_size(campaign->shapes);
    AUTO_FREE char *where = devices == 1
                                ? string_copy(json_text_at(json_array_get(run->devices, 0), "name"))
                                : string_printf("%zu GPUs", devices);
    say("Tuning %s on %s as campaign \"%s\", %zu shape%s.", campaign->package->spec->name, where,
        campaign->name, shapes, shapes == 1 ? "" : "s");
    if (progress->resumed_from)
        say("Resuming after %llu trials.", (unsigned long long)progress->resumed_from);
    size_t steered = 0;
    for (size_t i = 0; i < count; i++)
        steered += tracks[i]->transfer.stored_hints > 0;
    if (steered)
        say("Earlier campaigns of this kernel steer the search (see --no-transfer).");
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

static bool drive(const LocalRun *run, Coordinator *coordinator, Link *link, const char *endpoint,
                  int *stop_signal, Error *error) {
    size_t count;
    Track *const *tracks = coordinator_tracks(coordinator, &count);
    Progress progress = progress_start(tracks, count, run->budget.deadline);
    announce(run, &progress, tracks, count);
    LocalWorkers *workers = local_workers_new(endpoint, run->devices, run->limits);
    bool healthy = true;
    for (;;) {
        *stop_signal = signals_take(run->signals);
        healthy = coordinator_step(coordinator, error);
        if (!healthy || *stop_signal || coordinator_is_finished(coordinator) ||
            !(healthy = local_workers_tend(workers, coordinator, error)))
            break;
        for (char *notice; (notice = coordinator_take_notice(coordinator)); free(notice)) {
            progress_erase(&progress);
            say("Warning: %s", notice);
        }
        progress_show(&progress, tracks, count);
        link_wait(link, run->signals, -1, TICK_MS);
    }
    local_workers_stop(workers);
    progress_erase(&progress);
    report_early_ends(tracks, count);
    return healthy;
}

bool local_run(const LocalRun *run, int *stop_signal, Error *error) {
    Scratch scratch = {0};
    Link link = {0};
    if (!scratch_open(&scratch, error))
        return false;
    // Through /proc, because a socket's path is limited to about a hundred bytes.
    AUTO_FREE char *endpoint =
        string_printf("ipc:///proc/%d/fd/%d/socket", getpid(), scratch.descriptor);
    Coordinator *coordinator = coordinator_new(run->database, &link, run->campaign, run->epoch,
                                               run->settings, run->budget);
    bool healthy = link_listen(&link, endpoint, error);
    for (size_t i = 0; healthy && i < json_array_size(run->devices); i++) {
        Device device = device_from_json(json_array_get(run->devices, i));
        healthy = coordinator_add_device(coordinator, &device, error);
    }
    healthy = healthy && coordinator_seek_hints(coordinator, error) &&
              drive(run, coordinator, &link, endpoint, stop_signal, error);
    coordinator_free(coordinator);
    link_close(&link);
    scratch_close(&scratch);
    return healthy;
}
