// A folder whose subfolders each hold a kernel.json, as `capture` writes it.
#pragma once

#include "tuner/sets/set.h"

// It owns all that it points to.
typedef struct {
    CampaignSet set;
    Results *results; // of its members
    json_t *devices;  // by what the kernels need of a machine
} KernelFolder;

// Whether an operand names one, and not a kernel.
bool is_kernel_folder(const char *operand);
// Free it whether or not this succeeds.
bool kernel_folder_load(KernelFolder *folder, const char *path, Error *error);
bool kernel_folder_find_devices(KernelFolder *folder, Error *error); // of this machine
void kernel_folder_free(KernelFolder *folder);
