// What an operator needs of a kind of device.
#pragma once

#include "runtime/kernel.h"

typedef struct {
    // The most bytes that a tensor is held to. PyTorch gives a CPU's tensors 64, which is also the
    // most that an instruction needs.
    size_t alignment;
    bool (*describe)(int ordinal, Device *device, Error *error);
    // These two give what stays loaded, or NULL.
    void *(*load)(const Kernel *kernel, const Device *tuned, const Text *binary, int ordinal,
                  Error *error);
    void *(*upload)(const void *values, size_t bytes, int ordinal, Error *error);
    // Does once what every launch of one phase of the plan needs. The caller frees the result.
    void *(*bind)(void *loaded, const Plan *plan, Phase phase, Error *error);
    // `tensors` are indexed as in the spec. Any number of threads may call it.
    bool (*launch)(void *bound, const Plan *plan, void *const *tensors, void *stream, Error *error);
} Launcher;

extern const Launcher cpu_launcher, cuda_launcher;
