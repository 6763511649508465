// Decodes a frame, and gives every reader every object in its body. Beside what the sanitizers
// catch, whatever a reader accepts must be fit to send on, and must read back the same.
#include <math.h>
#include <sodium.h>

#include "core/base/files.h"
#include "core/campaign/submit_options.h"
#include "core/package/descriptor.h"
#include "core/protocol/message.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/target.h"

enum { DEEPEST_READ = 4 };

static void read_job(const json_t *json) {
    Job job;
    Error error;
    if (!job_from_json(json, &job, &error))
        return;
    json_auto_t *written = job_to_json(&job);
    require(json_array_size(json_object_get(written, "configs")), "a job has configurations");
    job_free(&job);
}

static void read_trial(const json_t *json) {
    Trial trial = trial_from_json(json, true);
    require(!status_is_sound(trial.status) ||
                (trial.ms > 0 && isfinite(trial.ms) && isfinite(trial.error)),
            "a sound trial has a time and an error");
    json_auto_t *written = trial_to_json(&trial);
    require(json_is_string(json_object_get(written, "message")), "a trial's message is UTF-8");
    Trial again = trial_from_json(written, true);
    require(again.status == trial.status, "a trial keeps its status");
    free(trial_headline(&trial));
    trial_free(&again);
    trial_free(&trial);
}

static void read_device(const json_t *json) {
    Device device = device_from_json(json);
    json_auto_t *written = device_to_json(&device);
    require(json_object_get(written, "arch") && json_object_get(written, "uuid"),
            "a device can be written");
    device_answers_to(&device, device.arch);
}

static void read_submit_options(const json_t *json) {
    SubmitOptions submit_options, again;
    Error error;
    if (submit_options_from_json(json, &submit_options, &error)) {
        json_auto_t *written = submit_options_to_json(&submit_options);
        require(submit_options_from_json(written, &again, &error), "written orders can be read");
        json_auto_t *rewritten = submit_options_to_json(&again);
        require(json_equal(written, rewritten), "orders read back the same");
        submit_options_free(&again);
    }
    submit_options_free(&submit_options);
}

static void require_stays_in_folder(const char *path) {
    while (string_starts_with(path, "../")) // package_unpack makes room for these
        path += 3;
    AUTO_FREE char *parts = string_printf("/%s/", path);
    require(!strstr(parts, "/../") && !strstr(parts, "//"), "a source's path stays in its folder");
}

static void read_descriptor(const json_t *json, Input *input) {
    Error error;
    json_auto_t *files = descriptor_files(json, &error);
    Package *package = descriptor_unpack(json, input_read_file, input, &error);
    if (!package)
        return;
    require(files, "an unpacked parcel lists its files");
    AUTO_FREE const char **paths = json_names(package->files);
    for (const char **path = paths; *path; path++)
        require_stays_in_folder(*path);
    json_auto_t *written = package_to_json(package);
    Package *again = package_from_json(written, &error);
    require(again && string_equal(package_digest(again).hex, package_digest(package).hex),
            "a package reads back the same");
    package_compiled_parameters(package);
    package_free(again);
    package_free(package);
}

static void read_all(json_t *json, int depth, Input *input) {
    if (depth > DEEPEST_READ)
        return;
    Error error;
    error_from_json(json, &error);
    job_settings_from_json(json);
    read_job(json);
    read_trial(json);
    read_device(json);
    read_submit_options(json);
    read_descriptor(json, input);
    const char *key;
    size_t index;
    json_t *member;
    json_object_foreach (json, key, member)
        read_all(member, depth + 1, input);
    json_array_foreach (json, index, member)
        read_all(member, depth + 1, input);
}

static void read_message(MessageType type, json_t *body) {
    AUTO_MESSAGE Message message;
    Error error;
    if (!message_decode(&message, type, body, &error))
        return;
    json_auto_t *written = message_encode(&message);
    AUTO_MESSAGE Message again;
    require(message_decode(&again, type, written, &error), "a decoded message can be sent on");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    require(sodium_init() >= 0, "libsodium starts");
    Input input = {(const char *)bytes, length}, frame = input_part(input, 0);
    MessageType type, type_again;
    Error error = {0};
    json_auto_t *body = wire_decode(frame.bytes, frame.length, &type, &error);
    require(body ? json_is_object(body) : *error.message, "a frame gives a body or an error");
    if (!body || type == MESSAGE_FOREIGN)
        return 0;
    AUTO_FREE char *encoded = wire_encode(type, json_incref(body));
    json_auto_t *again = wire_decode(encoded, strlen(encoded), &type_again, &error);
    require(json_equal(body, again) && type == type_again, "a message reads back the same");
    read_message(type, body);
    read_all(body, 0, &input);
    return 0;
}
