#include "core/device/device.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

static const char *const tool_names[] = {"nvcc", "python", NULL};

bool device_same_model(const Device *a, const Device *b) {
    return string_equal(a->name, b->name) && string_equal(a->arch, b->arch) &&
           a->sm_count == b->sm_count && a->max_shared == b->max_shared &&
           string_equal(a->compiler, b->compiler) && string_equal(a->driver, b->driver);
}

json_t *device_model_to_json(const Device *device) {
    return json_pack("{so ss si si sI so so}", "name", json_printable(device->name), "arch",
                     device->arch, "capability", device->capability, "sm_count", device->sm_count,
                     "max_shared", (json_int_t)device->max_shared, "compiler",
                     json_printable(device->compiler), "driver", json_printable(device->driver));
}

json_t *device_model_and_peaks_to_json(const Device *device) {
    json_t *json = device_model_to_json(device);
    if (device->memory_gb_per_s > 0)
        json_object_set_new(json, "memory_gb_per_s", json_integer(device->memory_gb_per_s));
    if (device->max_sm_mhz > 0)
        json_object_set_new(json, "max_sm_mhz", json_integer(device->max_sm_mhz));
    return json;
}

json_t *device_to_json(const Device *device) {
    json_t *json = device_model_and_peaks_to_json(device);
    json_object_set_new(json, "ordinal", json_integer(device->ordinal));
    json_object_set_new(json, "uuid", json_string(device->uuid));
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        if (*device->tools[tool])
            json_object_set_new(json_member_made(json, "tools", json_object), tool_names[tool],
                                json_printable(device->tools[tool]));
    return json;
}

Device device_from_json(const json_t *json) {
    Device device = {.capability = (int)json_integer_at(json, "capability"),
                     .sm_count = (int)json_integer_at(json, "sm_count"),
                     .max_shared = json_integer_at(json, "max_shared"),
                     .ordinal = (int)json_integer_at(json, "ordinal"),
                     .memory_gb_per_s = (int)json_integer_at(json, "memory_gb_per_s"),
                     .max_sm_mhz = (int)json_integer_at(json, "max_sm_mhz")};
    string_copy_into(device.name, sizeof device.name, json_text_at(json, "name"));
    string_copy_into(device.arch, sizeof device.arch, json_text_at(json, "arch"));
    string_copy_into(device.compiler, sizeof device.compiler, json_text_at(json, "compiler"));
    string_copy_into(device.driver, sizeof device.driver, json_text_at(json, "driver"));
    string_copy_into(device.uuid, sizeof device.uuid, json_text_at(json, "uuid"));
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        string_copy_into(device.tools[tool], sizeof device.tools[tool],
                         json_text_at(json_object_get(json, "tools"), tool_names[tool]));
    return device;
}

bool toolchain_serves(const Device *toolchain, const Device *device) {
    return string_equal(toolchain->compiler, device->compiler) &&
           (device->capability || // a CPU's code depends on the very processor
            (string_equal(toolchain->name, device->name) &&
             string_equal(toolchain->driver, device->driver)));
}

int device_least_cuda_version(const Device *device) {
    enum { OLDEST_MAJOR = 12 }; // the first with cuTensorMapEncodeTiled
    long major = strtol(device->compiler + strcspn(device->compiler, "0123456789"), NULL, 10);
    return 1000 * (major > OLDEST_MAJOR && major < 1000 ? (int)major : OLDEST_MAJOR);
}

const char *const known_architectures[] = {"sm_75", "sm_80",  "sm_86",  "sm_89",
                                           "sm_90", "sm_100", "sm_120", NULL};

bool device_for_arch(const char *arch, Device *device, Error *error) {
    static const struct {
        int capability, sm_count, shared_kib;
    } typical[] = {{120, 170, 99}, {100, 148, 227}, {90, 132, 227}, {89, 128, 99}, {87, 16, 163},
                   {86, 82, 99},   {80, 108, 163},  {75, 40, 64},   {70, 80, 96},  {0, 40, 48}};
    char *suffix = NULL;
    long capability = string_starts_with(arch, "sm_") ? strtol(arch + 3, &suffix, 10) : 0;
    if (capability < 50 || capability > 999 || arch[3] < '1' ||
        names_find(NAMES("", "a", "f"), suffix) < 0)
        return fail(error, ERROR_INPUT, "\"%s\" is not an architecture such as sm_80 or sm_90a",
                    arch);
    size_t row = 0;
    while (typical[row].capability > capability)
        row++;
    *device = (Device){.capability = (int)capability,
                       .sm_count = typical[row].sm_count,
                       .max_shared = (int64_t)typical[row].shared_kib * 1024};
    string_copy_into(device->name, sizeof device->name, arch);
    string_copy_into(device->arch, sizeof device->arch, arch);
    return true;
}
