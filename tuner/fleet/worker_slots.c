#include "tuner/fleet/worker_slots.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/environment.h"
#include "core/base/log.h"
#include "core/campaign/names.h"
#include "workers/supervisor/probe.h"

typedef struct {
    const BackendTraits *traits;
    Device device;
    char label[32]; // its name's last part
} Wanted;

typedef struct {
    Wanted *items;
    size_t count;
} WantedList;

static void want(WantedList *list, const BackendTraits *traits, const json_t *found) {
    Wanted *wanted = APPEND(list->items, list->count);
    *wanted = (Wanted){traits, .device = device_from_json(found)};
    AUTO_FREE char *label =
        traits->on_host ? string_copy(traits->worker_label)
                        : string_printf("%s%d", traits->worker_label, wanted->device.ordinal);
    string_copy_into(wanted->label, sizeof wanted->label, label);
}

static bool want_cpu(WantedList *list, Error *error) {
    const BackendTraits *traits = backend_traits_named("c");
    json_auto_t *found = probe_devices(traits, error);
    if (found)
        want(list, traits, json_array_get(found, 0));
    return found;
}

static bool want_gpu(WantedList *list, const BackendTraits *traits, const json_t *gpus,
                     const char *text, Error *error) {
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        AUTO_FREE char *ordinal = string_printf("%lld", json_integer_at(gpu, "ordinal"));
        if (string_equal(text, ordinal) || string_equal(text, json_text_at(gpu, "uuid"))) {
            want(list, traits, gpu);
            return true;
        }
    }
    AUTO_TEXT Text known = {0};
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        text_printf(&known, "\n  %lld  %s  %s", json_integer_at(gpu, "ordinal"),
                    json_text_at(gpu, "uuid"), json_text_at(gpu, "name"));
    }
    return fail(error, ERROR_INPUT, "--device %s: this machine's GPUs are numbered 0 to %zu:%s",
                text, json_array_size(gpus) - 1, text_string(&known));
}

static bool want_named(WantedList *list, const json_t *texts, Error *error) {
    const BackendTraits *traits = NULL;
    json_auto_t *gpus = NULL;
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        bool is_cpu = string_equal(text, "cpu");
        if (!is_cpu && (!*text || text[strspn(text, "0123456789")]) &&
            !string_starts_with(text, "GPU-") && !string_starts_with(text, "MIG-"))
            return fail(error, ERROR_INPUT,
                        "--device must be a GPU's number or UUID, a MIG slice's UUID, or \"cpu\", "
                        "not \"%s\"",
                        text);
        if (!is_cpu && !gpus && !(gpus = probe_accelerators(&traits, error)))
            return fail_within(error, "--device %s", text);
        if (is_cpu ? !want_cpu(list, error) : !want_gpu(list, traits, gpus, text, error))
            return false;
        for (size_t j = 0; j + 1 < list->count; j++)
            if (string_equal(list->items[j].label, list->items[list->count - 1].label))
                return fail(error, ERROR_INPUT, "--device %s repeats an earlier device", text);
    }
    return true;
}

static bool want_all(WantedList *list, Error *error) {
    Error no_gpu;
    const BackendTraits *traits;
    json_auto_t *gpus = probe_accelerators(&traits, &no_gpu);
    for (size_t i = 0; i < json_array_size(gpus); i++)
        want(list, traits, json_array_get(gpus, i));
    if (!gpus)
        log_event(LOG_WARNING, "no_gpu",
                  json_pack("{so}", "message", json_printable(no_gpu.message)));
    return gpus || want_cpu(list, error);
}

static void want_replay(WantedList *list, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        Wanted *wanted = APPEND(list->items, list->count);
        *wanted = (Wanted){backend_traits_named("replay"),
                           .device = {.name = "recordings", .arch = "replay", .ordinal = (int)i}};
        AUTO_FREE char *label = string_printf("%s%d", wanted->traits->worker_label, (int)i);
        string_copy_into(wanted->label, sizeof wanted->label, label);
    }
}

static bool want_compiler(WantedList *list, json_t *toolchains, Error *error) {
    Device machine = {0};
    probe_all_tools(&machine);
    FOR_EACH_BACKEND (traits) {
        Device device = machine;
        if (traits->runs_kernels && probe_toolchain(traits, &device, error))
            json_object_set_new(toolchains, traits->name, device_to_json(&device));
    }
    *APPEND(list->items, list->count) =
        (Wanted){backend_traits_named("c"), .device.name = "compiler", .label = "compile"};
    return json_object_size(toolchains) || fail_within(error, "--compile-only");
}

static bool find_wanted(const SlotOptions *options, WantedList *list, json_t *toolchains,
                        Error *error) {
    const json_t *named = options->devices;
    bool compile_only = options->compile_only;
    int64_t replayers = options->replay_workers;
    if (compile_only + (named != NULL) + (replayers > 0) > 1)
        return fail(error, ERROR_INPUT, "give only one of --device, --replay and --compile-only");
    want_replay(list, replayers);
    if (compile_only)
        return want_compiler(list, toolchains, error);
    if (replayers || !(named ? want_named(list, named, error) : want_all(list, error)))
        return replayers;
    Device machine = {0};
    probe_all_tools(&machine);
    for (size_t i = 0; i < list->count; i++)
        memcpy(list->items[i].device.tools, machine.tools, sizeof machine.tools);
    return true;
}

bool worker_slots_add_all(const SlotOptions *options, WorkerSetup common,
                          WorkerProcesses *processes, json_t *names, Error *error) {
    AUTO_FREE char *host = host_name();
    const char *given = options->name;
    AUTO_FREE char *machine = string_printable(given ? given : host, 64);
    WantedList list = {0};
    json_auto_t *toolchains = json_object();
    bool found = (!given || name_check("--name", given, error)) &&

                 find_wanted(options, &list, toolchains, error);
    if (found) {
        common.limits = supervisor_limits(options->limits, (int)list.count);
        common.toolchains = json_object_size(toolchains) ? toolchains : NULL;
    }
    for (size_t i = 0; found && i < list.count; i++) {
        json_array_append_new(names, json_sprintf("%s/%s", machine, list.items[i].label));
        common.name = json_string_value(json_array_get(names, i));
        common.traits = list.items[i].traits;
        common.device = list.items[i].device;
        worker_processes_add(processes, &common);
    }
    free(list.items);
    return found;
}
