// A device as a worker found it, with everything about it that could change a result.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "core/base/error.h"

// What some kernels need besides the device's usual compiler.
typedef enum { TOOL_NVCC, TOOL_PYTHON, TOOL_COUNT } Tool;

typedef struct {
    char name[128];
    char arch[16];                   // the compiler's target: "sm_90a", "x86_64"
    int capability;                  // 90 for compute capability 9.0; 0 for a CPU
    int sm_count;                    // multiprocessors, or a CPU's cores
    int64_t max_shared;              // bytes of shared memory that a block may ask for
    char compiler[128];              // name and version
    char driver[64];                 // a GPU's driver, or a digest of a CPU's instruction sets
    int ordinal;                     // among the devices that the process can see
    char uuid[64];                   // of the physical device; empty for a CPU
    int memory_gb_per_s, max_sm_mhz; // a GPU's peaks, as its driver gives them; 0 if unknown
    char tools[TOOL_COUNT][128];     // names and versions; empty if absent, or not looked for
} Device;

// The fields before `ordinal` are the device model. Only results of one device model are compared.
bool device_same_model(const Device *a, const Device *b);
json_t *device_model_to_json(const Device *device);
json_t *device_model_and_peaks_to_json(const Device *device); // those peaks that are known
json_t *device_to_json(const Device *device);
Device device_from_json(const json_t *json);

// Whether a machine with this toolchain makes the same binaries as the device's own machine would.
bool toolchain_serves(const Device *toolchain, const Device *device);

// The oldest driver that loads a GPU's binaries, as cuDriverGetVersion numbers it: 13000 for those
// of NVRTC 13.x.
int device_least_cuda_version(const Device *device);

// Those whose typical GPU has the architecture's true limit of shared memory. It ends with NULL.
extern const char *const known_architectures[];
// A typical GPU of an architecture such as "sm_90a", for compiling where there is none.
bool device_for_arch(const char *arch, Device *device, Error *error);
