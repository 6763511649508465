// Compiling CUDA with NVRTC. Needs no GPU and no driver.
#pragma once

#include "workers/backends/backend.h"

// `options` is an array of strings. Appends to `log` whether or not it succeeds. ERROR_INPUT is the
// source's fault.
bool nvrtc_compile(const char *source, const char *name, const char *arch, const json_t *options,
                   const json_t *cpp_names, Text *cubin, Text *log, Error *error);

// The back end's hooks.
bool cuda_describe_toolchain(Device *device, Error *error);
bool cuda_compile(const Compilation *compilation, const char *binary, Error *error);
void cuda_read_log(const char *log, Trial *trial);
