#include "workers/backends/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "core/base/error.h"
#include "workers/backends/cuda/library.h"

Driver driver;

bool driver_check(DriverResult result, ErrorKind kind, const char *doing, Error *error) {
    if (result == 0)
        return true;
    const char *name = NULL, *description = NULL;
    driver.error_name(result, &name);
    driver.error_string(result, &description);
    if (!name || !description)
        return fail(error, kind, "%s: CUDA error %d", doing, result);
    return fail(error, kind, "%s: %s (%s)", doing, description, name);
}

bool driver_load(Error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return fail(
            error, ERROR_ENVIRONMENT,
            "there is no NVIDIA driver (libcuda.so.1 was not found); CUDA kernels need a GPU "
            "and its driver");
#define DRIVER_SYMBOL(name, symbol, parameters) {#symbol, &driver.name, false},
    const Symbol symbols[] = {{"cuFuncGetParamInfo", &driver.function_parameter, true},
                              {"cuDeviceGetUuid", &driver.whole_gpu_uuid, false},
                              DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
    if (!library_bind(library, symbols, COUNT_OF(symbols), error))
        return false;
    DriverResult result = driver.init(0);
    if (result == DRIVER_ERROR_NO_DEVICE)
        return fail(error, ERROR_ENVIRONMENT,
                    "no GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    AUTO_FREE char *file = library_file(library);
    const char *release = strstr(file, "libcuda.so.");
    int version = 0;
    driver.version(&version);
    snprintf(driver.release_name, sizeof driver.release_name, "%s (CUDA %d.%d)",
             release ? release + strlen("libcuda.so.") : "unknown", version / 1000,
             version % 1000 / 10);
    return driver_check(result, ERROR_ENVIRONMENT, "could not start the NVIDIA driver", error);
}

int driver_device_attribute(int ordinal, int attribute) {
    int device = 0, value = 0;
    driver.device_get(&device, ordinal);
    driver.device_attribute(&value, attribute, device);
    return value;
}
