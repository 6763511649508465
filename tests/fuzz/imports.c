// A Kernel Tuner cache or T4 results, from the file's bytes to all that an import or a replay
// stores.
#include <math.h>
#include <string.h>

#include "core/campaign/import.h"
#include "core/formats/recording/file.h"
#include "core/formats/recording/recording.h"
#include "tests/fuzz/target.h"

// As the database's constraints have it.
static void check_trial(const LogEntry *entry) {
    Trial trial = import_trial(entry);
    require(trial.status != STATUS_OK ||
                (trial.ms > 0 && isfinite(trial.ms) && trial.error >= 0 && isfinite(trial.error)),
            "a sound trial has a time and an error");
    require(trial.status == STATUS_OK || (isnan(trial.ms) && trial.message),
            "a failure has a message and no time");
    json_auto_t *json = trial_to_json(&trial);
    require(json, "a trial can be written");
    trial_free(&trial);
}

static void check_import(const RecordingLog *log) {
    Error error;
    Package *package = import_package(log, NULL, &error);
    require(package || json_array_size(log->parts) > 1,
            "only shapes that differ keep a log from being stored");
    Package *grown = package ? import_package(log, package->spec, &error) : NULL;
    require(!package || grown, "a file can be imported twice");
    for (size_t i = 0; grown && i < log->entry_count; i++) {
        json_auto_t *config = space_config(log->spec, log->entries[i].point);
        require(space_point(grown->spec, config) != NO_POINT, "the stored space has every entry");
        check_trial(&log->entries[i]);
    }
    for (size_t i = 0; i < json_array_size(log->parts); i++) {
        Device device = import_device(json_array_get(log->parts, i));
        json_auto_t *json = device_model_to_json(&device);
        require(json, "a device can be written");
    }
    package_free(package);
    package_free(grown);
}

static void check_replay(RecordingLog *log) {
    Error error;
    Spec *spec = recording_from_log(log, &error);
    if (!spec)
        return;
    Spec *stored = recording_parse("stored", spec->text, strlen(spec->text), &error);
    require(stored, error.message);
    require(stored->listed_count == spec->listed_count &&
                json_equal(stored->document, spec->document),
            "a stored recording reads back the same");
    spec_free(spec);
    spec_free(stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    AUTO_TEXT Text text = {0};
    text_append(&text, (const char *)bytes, length);
    RecordingLog log = {0};
    Error error;
    if (recording_file_decode("input", &text, &error) &&
        recording_log_parse(&log, "input", text_string(&text), LOG_WHOLE, &error)) {
        check_import(&log);
        check_replay(&log);
    } else {
        require(error.kind == ERROR_INPUT && string_starts_with(error.message, "input"),
                "a refusal names the file");
    }
    recording_log_free(&log);
    return 0;
}
