// Answers from a recording. Nothing is compiled or run, and every trial says so.
#include "core/recording.h"
#include "workers/backend.h"

static Trial recall(const Spec *spec, const json_t *config) {
    const Record *record = recording_find(spec, space_point(spec, config));
    Trial trial = trial_make();
    trial_note(&trial, "replayed", json_true());
    if (!record) {
        trial_fail(&trial, STATUS_LAUNCH_ERROR, "it is not in the recording");
        return trial;
    }
    if (!isnan(record->compile_ms))
        trial_note(&trial, "compile_ms", json_real(record->compile_ms));
    if (record->failure) {
        trial_fail(&trial, record->status, "recorded as %s", record->failure);
        return trial;
    }
    trial.ms = record->ms;
    trial.error = fmax(record->error, 0);
    if (isnan(record->error))
        trial_note(&trial, "error_unknown", json_true());
    return trial;
}

const Backend replay_backend = {.recall = recall};
