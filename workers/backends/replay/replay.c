// Answers from a recording. Nothing is compiled or run, and every trial says so.
#include "core/formats/recording/recording.h"
#include "workers/backends/backend.h"

static Trial recall(const Spec *spec, const json_t *config) {
    const Record *record = recording_find(spec, space_point(spec, config));
    if (record)
        return record_to_trial(record, ORIGIN_REPLAYED);
    Trial trial = trial_make();
    trial_note(&trial, origin_names[ORIGIN_REPLAYED], json_true());
    trial_fail(&trial, STATUS_LAUNCH_ERROR, "it is not in the recording");
    return trial;
}

const Backend replay_backend = {.name = "replay", .recall = recall};
