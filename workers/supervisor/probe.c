#include "workers/supervisor/probe.h"

#include <stdio.h>

#include "core/base/process.h"
#include "core/formats/recording/recording.h"
#include "core/protocol/wire.h"
#include "core/spec/toolchain.h"
#include "workers/backends/backend.h"
#include "workers/toolchains/toolchain.h"

static const double PROBE_SECONDS = 120;

// The question is a device to complete, or "devices".
static json_t *ask(const BackendTraits *traits, const char *question, Error *error) {
    AUTO_TEXT Text output = {0};
    Command command = {.arguments =
                           NAMES(THIS_PROGRAM, "internal", "probe", traits->name, question)};
    if (!process_run(command, PROBE_SECONDS, &output, error)) {
        error_prefix(error, "could not probe the devices");
        return NULL;
    }
    const char *last_line = strrchr(text_string(&output), '\n');
    json_auto_t *reply = last_line ? json_loads(last_line, 0, NULL) : NULL;
    json_t *answer = json_object_get(reply, "answer");
    if (!answer)
        error_from_json(reply, error);
    return json_incref(answer);
}

json_t *probe_devices(const BackendTraits *traits, Error *error) {
    return ask(traits, "devices", error);
}

json_t *probe_accelerators(const BackendTraits **traits, Error *error) {
    Error later, *reason = error; // the first back end's reason is the one to show
    FOR_EACH_BACKEND (each) {
        if (!backend_is_accelerator(each))
            continue;
        *traits = each;
        json_t *devices = probe_devices(each, reason);
        if (devices) {
            *error = (Error){0};
            return devices;
        }
        reason = &later;
    }
    return NULL;
}

bool probe_tool(Tool tool, Device *device, Error *error) {
    AUTO_FREE char *found = tool_describe(tool, error);
    string_copy_into(device->tools[tool], sizeof device->tools[tool], found ? found : "");
    return found;
}

void probe_all_tools(Device *device) {
    Error absent;
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        probe_tool((Tool)tool, device, &absent);
}

// The reason that a tool is absent matters only if the spec cannot do without it.
static bool probe_tools_for(const Spec *spec, Device *device, Error *error) {
    Error absent = {0};
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        if (spec_tools(spec) >> tool & 1)
            probe_tool((Tool)tool, device, &absent);
    return device_has_tools(device, spec, error) ||
           (absent.kind && fail(error, absent.kind, "%s", absent.message));
}

json_t *probe_devices_for(const Spec *spec, Error *error) {
    if (!spec->traits->runs_kernels) {
        Device device = recording_device(spec);
        return json_pack("[o]", device_to_json(&device));
    }
    json_auto_t *devices = probe_devices(spec->traits, error);
    Device machine = {0};
    if (!devices || !probe_tools_for(spec, &machine, error))
        return NULL;
    for (size_t i = json_array_size(devices); i-- > 0;) {
        Device device = device_from_json(json_array_get(devices, i));
        memcpy(device.tools, machine.tools, sizeof device.tools);
        device = device_fitted(&device, spec);
        json_array_set_new(devices, i, device_to_json(&device));
        Error unfit;
        if (spec_variant(spec, &device, &unfit))
            continue;
        json_array_remove(devices, i);
        if (json_array_size(devices) == 0)
            error_set(error, unfit.kind, "%s (%s)", unfit.message, device.name);
    }
    return json_array_size(devices) ? json_incref(devices) : NULL;
}

bool probe_toolchain(const BackendTraits *traits, Device *device, Error *error) {
    json_auto_t *known = device_to_json(device);
    AUTO_FREE char *question = json_to_line(known);
    json_auto_t *answer = ask(traits, question, error);
    if (answer)
        *device = device_from_json(answer);
    return answer;
}

bool probe_toolchain_for(const Spec *spec, Device *device, Error *error) {
    if (!probe_toolchain(spec->traits, device, error) || !probe_tools_for(spec, device, error))
        return false;
    *device = device_fitted(device, spec);
    return true;
}

static json_t *answer(const Backend *backend, const char *question, Error *error) {
    if (string_equal(question, "devices")) {
        json_auto_t *devices = json_array();
        return backend->find_devices(devices, error) ? json_incref(devices) : NULL;
    }
    json_auto_t *known = json_loads(question, 0, NULL);
    Device device = device_from_json(known);
    return backend->describe_toolchain(&device, error) ? device_to_json(&device) : NULL;
}

bool probe_main(const char *backend_name, const char *question, Error *error) {
    const BackendTraits *traits = backend_traits_find(backend_name, error);
    if (!traits)
        return false;
    if (!traits->runs_kernels)
        return fail(error, ERROR_INPUT, "the back end \"%s\" has no devices to probe",
                    traits->name);
    Error missing;
    json_t *given = answer(backend_for(traits), question, &missing);
    json_auto_t *reply = given ? json_pack("{so}", "answer", given) : error_to_json(&missing);
    AUTO_FREE char *line = json_to_line(reply);
    printf("\n%s", line);
    return true;
}
