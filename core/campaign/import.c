#include "core/campaign/import.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/formats/recording/recording.h"

static bool have_same_keys(const json_t *a, const json_t *b) {
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)a, key, member)
        if (!json_object_get(b, key) ||
            json_is_string(json_is_array(member) ? json_array_get(member, 0) : member) !=
                json_is_string(json_is_array(member) ? json_array_get(json_object_get(b, key), 0)
                                                     : json_object_get(b, key)))
            return false;
    return json_object_size(a) == json_object_size(b);
}

// The earlier values and their order stand, so that the stored configurations keep their keys.
static bool take_earlier(json_t *document, const Spec *earlier, Error *error) {
    json_t *lists = json_object_get(document, "tune_params"), *values;
    json_auto_t *before = json_deep_copy(json_object_get(earlier->document, "tune_params"));
    if (!have_same_keys(before, lists))
        return fail(error, ERROR_INPUT, "its parameters are not the file's");
    const char *name;
    json_object_foreach (before, name, values)
        json_array_extend(values, json_object_get(lists, name));
    json_object_set(document, "tune_params", before);
    for (const char *const *key = NAMES("tune_params_keys", "shape", "default"); *key; key++)
        json_object_set(document, *key, json_object_get(earlier->document, *key));
    return true;
}

static bool check_shapes(const json_t *parts, const json_t *first, Error *error) {
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *shape = json_object_get(json_array_get(parts, i), "shape");
        AUTO_FREE char *text = settings_to_text(shape);
        AUTO_FREE char *other = settings_to_text(first);
        if (!have_same_keys(first, shape))
            return fail(error, ERROR_INPUT, "the shapes \"%s\" and \"%s\" have different keys",
                        other, text);
    }
    return true;
}

Package *import_package(const RecordingLog *log, const Spec *earlier, Error *error) {
    Spec named = *log->spec;
    named.name = json_text_at(log->header, "kernel_name");
    json_auto_t *document =
        recording_document(&named, "", json_object_get(json_array_get(log->parts, 0), "shape"),
                           named.variants[0].default_config, json_object());
    json_object_set_new(document, "imported", json_true());
    if ((earlier && !take_earlier(document, earlier, error)) ||
        !check_shapes(log->parts, json_object_get(document, "shape"), error))
        return NULL;
    AUTO_FREE char *text = json_to_dense_line(document);
    Package *package = allocate(1, sizeof *package);
    *package = (Package){recording_parse(named.path, text, strlen(text), error), string_copy("/"),
                         .files = json_object(), .tensor_files = json_object()};
    if (package->spec && (!earlier || string_equal(earlier->name, package->spec->name) ||
                          fail(error, ERROR_INPUT, "its kernel is %s, and the file's is %s",
                               earlier->name, package->spec->name)))
        return package;
    package_free(package);
    return NULL;
}

Device import_device(const json_t *part) {
    Device device = device_standing_for(json_text_at(part, "device"), ORIGIN_IMPORTED);
    AUTO_FREE char *driver =
        string_printable(json_text_at(part, "driver"), sizeof device.driver - 1);
    if (*driver)
        string_copy_into(device.driver, sizeof device.driver, driver);
    if (*json_text_at(part, "compiler"))
        string_copy_into(device.compiler, sizeof device.compiler, json_text_at(part, "compiler"));
    return device;
}

Trial import_trial(const LogEntry *entry) {
    Trial trial = record_to_trial(&entry->record, ORIGIN_IMPORTED);
    if (entry->record.failure)
        trial_fail(&trial, entry->record.status, "%s", entry->message);
    json_t *samples = entry->sample_count ? json_array() : NULL;
    for (size_t i = 0; i < entry->sample_count; i++)
        json_array_append_new(samples, json_real(entry->samples[i]));
    if (samples)
        trial_note(&trial, "samples", samples);
    if (entry->metrics)
        trial_note(&trial, "metrics", json_loads(entry->metrics, 0, NULL));
    return trial;
}

double import_max_error(const RecordingLog *log) {
    double stated = json_number_at(log->header, "max_error"), largest = 0;
    for (size_t i = 0; i < log->entry_count; i++)
        largest = fmax(largest, log->entries[i].record.error);
    return stated >= 0 ? stated : largest;
}
