#include "core/formats/recording/ktt.h"

json_t *ktt_metadata(const json_t *header) {
    const json_t *metadata = json_object_get(header, "Metadata");
    return json_pack("{ss sO*}", "device_name", json_text_at(metadata, "Device"), "timeunit",
                     json_object_get(metadata, "TimeUnit"));
}

static json_t *configuration_of(const json_t *pairs, Error *error) {
    json_auto_t *config = json_object();
    bool is_valid = json_is_array(pairs);
    for (size_t i = 0; is_valid && i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        const char *name = json_string_value(json_object_get(pair, "Name"));
        is_valid = name && !json_object_get(config, name) &&
                   json_object_set(config, name, json_object_get(pair, "Value")) == 0;
    }
    if (!is_valid)
        error_set(error, ERROR_INPUT, "\"Configuration\" must list each Name once, with its Value");
    return is_valid ? json_incref(config) : NULL;
}

// `function` is "" unless the result has several launches.
static void add_measurement(json_t *measurements, const char *function, const char *name,
                            json_t *value) {
    if (json_is_number(value))
        json_array_append_new(
            measurements, json_pack("{so sO}", "name",
                                    json_sprintf("%s%s%s", function, *function ? "." : "", name),
                                    "value", value));
}

static void add_launch(json_t *measurements, const json_t *launch, const char *function) {
    const char *name;
    size_t index;
    json_t *item;
    json_object_foreach (json_object_get(launch, "CompilationData"), name, item)
        add_measurement(measurements, function, name, item);
    for (const char *const *key = NAMES("PowerUsage", "EnergyConsumption"); *key; key++)
        add_measurement(measurements, function, *key, json_object_get(launch, *key));
    json_array_foreach (json_object_get(json_object_get(launch, "ProfilingData"), "Counters"),
                        index, item)
        add_measurement(measurements, function, json_text_at(item, "Name"),
                        json_object_get(item, "Value"));
}

json_t *ktt_result_as_t4(const json_t *result, Error *error) {
    static const char *const statuses[] = {
        "Ok", "ComputationFailed", "ValidationFailed", "CompilationFailed", "DeviceLimitsExceeded",
        NULL};
    static const char *const invalidities[] = {"correct", "runtime", "correctness", "compile",
                                               "constraints"};
    int status = names_find(statuses, json_text_at(result, "Status"));
    if (status < 0) {
        error_unknown_name(error, "Status", json_text_at(result, "Status"), statuses);
        return NULL;
    }
    json_t *config = configuration_of(json_object_get(result, "Configuration"), error);
    if (!config)
        return NULL;
    json_t *measurements = json_array();
    add_measurement(measurements, "", "time", json_object_get(result, "TotalDuration"));
    const json_t *launches = json_object_get(result, "ComputationResults");
    for (size_t i = 0; i < json_array_size(launches); i++) {
        const json_t *launch = json_array_get(launches, i);
        add_launch(measurements, launch,
                   json_array_size(launches) > 1 ? json_text_at(launch, "KernelFunction") : "");
    }
    return json_pack("{so so ss ss s{sO*} ss so*}", "configuration", config, "measurements",
                     measurements, "invalidity", invalidities[status], "kernel_name",
                     json_text_at(result, "KernelName"), "times", "compilation",
                     json_object_get(result, "CompilationOverhead"), "timestamp",
                     json_text_at(result, "Timestamp"), "message",
                     status ? json_sprintf("recorded as %s", statuses[status]) : NULL);
}
