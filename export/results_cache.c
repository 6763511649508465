// A Kernel Tuner cache, with the members that docs/replay.md adds to it.
#include "core/recording/recording.h"
#include "export/formats.h"

// Its values as Python prints them, with commas between.
static char *entry_key(const json_t *config) {
    Text key = {0};
    const char *name, *separator = "";
    json_t *value;
    json_object_foreach ((json_t *)config, name, value) {
        text_add(&key, separator);
        separator = ",";
        if (json_is_string(value))
            text_add(&key, json_string_value(value));
        else if (json_is_boolean(value))
            text_add(&key, json_is_true(value) ? "True" : "False");
        else
            text_add_json(&key, value, 0);
    }
    return text_take(&key);
}

// Under a power cap a final round's times differ from the search's by more than close rivals do,
// and all in a recording must be of one kind.
static Record record_of(const Row *row) {
    const Trial *trial = &row->trial;
    bool sound = status_is_sound(trial->status);
    return (Record){trial->status, sound ? NULL : recording_failure_name(trial->status),
                    sound ? row->search_ms : NAN, trial_known_error(trial),
                    json_number_at(trial->details, "compile_ms")};
}

void write_results_cache(const Results *results, Text *text) {
    const Spec *spec = results->campaign.package->spec;
    const Target *target = results->targets;
    json_t *entries = json_object();
    for (size_t i = 0; i < target->row_count; i++) {
        AUTO_FREE char *key = entry_key(target->rows[i].config);
        Record record = record_of(&target->rows[i]);
        json_object_set_new(entries, key, recording_entry(target->rows[i].config, &record));
    }
    const Row *standard = target_default_row(target, spec);
    json_auto_t *document = recording_document(spec, target->device.name, target->shape,
                                               standard ? standard->config : NULL, entries);
    text_add_json(text, document, 2);
    text_add(text, "\n");
}
