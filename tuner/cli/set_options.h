// What `tune` and `submit` share for a folder of kernels or a model.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/hf_model/workload.h"

// clang-format off
#define MODEL_OPTIONS                                                                              \
    {"--model", "CONFIG", .help = "instead of a KERNEL: all that this Hugging Face model calls"},  \
    {"--tokens", "N,...", .help = "in the model's passes (default " USUAL_TOKENS ")"},             \
    {"--set", "K=V,...", .help = "how the model runs, as in context=4096,decode=16"},              \
    {"--kernels", "FOLDER", .help = "holds the model's kernels (default: the built-ins)"}
// clang-format on

// Fails unless there is either an operand or a model.
bool check_kernel_or_model(const Arguments *arguments, const char *command, Error *error);
// Fails if any of these options, which are for one kernel, is given.
bool refuse_kernel_options(const Arguments *arguments, const char *const *options, Error *error);
// Also lists on stderr what no kernel covers. Free both whether or not this succeeds.
bool read_model(const Arguments *arguments, bool uses_own_devices, Workload *workload,
                CampaignSet *set, Error *error);
