#include "workers/backends/cuda/mig.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/files.h"
#include "workers/backends/cuda/library.h"

enum { NVML_UUID_BYTES = 96 };
static const char VISIBLE[] = "CUDA_VISIBLE_DEVICES";

typedef struct {
    int (*init)(void);
    int (*shut_down)(void);
    int (*gpu_count)(unsigned *count);
    int (*gpu_at)(unsigned index, void **gpu);
    int (*most_slices)(void *gpu, unsigned *count);
    int (*slice_at)(void *gpu, unsigned index, void **slice);
    int (*uuid)(void *device, char *uuid, unsigned size);
} Nvml;

static void list_slices_of(const Nvml *nvml, unsigned index, json_t *uuids) {
    void *gpu, *slice;
    unsigned most = 0;
    if (nvml->gpu_at(index, &gpu) != 0 || nvml->most_slices(gpu, &most) != 0)
        return;
    for (unsigned i = 0; i < most; i++) {
        char uuid[NVML_UUID_BYTES];
        if (nvml->slice_at(gpu, i, &slice) == 0 && nvml->uuid(slice, uuid, sizeof uuid) == 0)
            json_array_append_new(uuids, json_printable(uuid));
    }
}

static json_t *list_all_slices(void) {
    Nvml nvml;
    const Symbol symbols[] = {{"nvmlInit_v2", &nvml.init, false},
                              {"nvmlShutdown", &nvml.shut_down, false},
                              {"nvmlDeviceGetCount_v2", &nvml.gpu_count, false},
                              {"nvmlDeviceGetHandleByIndex_v2", &nvml.gpu_at, false},
                              {"nvmlDeviceGetMaxMigDeviceCount", &nvml.most_slices, false},
                              {"nvmlDeviceGetMigDeviceHandleByIndex", &nvml.slice_at, false},
                              {"nvmlDeviceGetUUID", &nvml.uuid, false}};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    json_t *uuids = json_array();
    Error ignored;
    if (!library || !library_bind(library, symbols, COUNT_OF(symbols), &ignored) ||
        nvml.init() != 0)
        return uuids;
    unsigned count = 0;
    nvml.gpu_count(&count);
    for (unsigned i = 0; i < count; i++)
        list_slices_of(&nvml, i, uuids);
    nvml.shut_down();
    return uuids;
}

// Fails for a slice that this user or container may not use.
static bool describe_in_child(const char *uuid, DescribeFirstGpu *describe, Device *device) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        Error ignored;
        setenv(VISIBLE, uuid, 1);
        _exit(!describe(device, &ignored) || !write_all(ends[1], device, sizeof *device));
    }
    close(ends[1]);
    bool described = child > 0 && read(ends[0], device, sizeof *device) == sizeof *device;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return described;
}

json_t *mig_find_slices(DescribeFirstGpu *describe) {
    const char *visible = getenv(VISIBLE);
    json_auto_t *names = visible ? json_split(visible, ",") : list_all_slices();
    json_t *slices = json_array();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        Device device = {0};
        if (string_starts_with(name, MIG_PREFIX) && describe_in_child(name, describe, &device))
            json_array_append_new(slices, device_to_json(&device));
    }
    return slices;
}

void mig_select(Device *device) {
    if (!string_starts_with(device->uuid, MIG_PREFIX))
        return;
    setenv(VISIBLE, device->uuid, 1);
    device->ordinal = 0;
}
