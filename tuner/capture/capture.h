// `capture`: runs a program, and writes its Triton launches as specs.
#pragma once

#include "core/base/json.h"

typedef struct {
    const char *folder;
    bool with_data; // floating-point inputs too
    char *const *command;
} CaptureRequest;

// If the command fails, what it launched is still written, and the error has its exit status.
bool capture_command_run(const CaptureRequest *request, Error *error);
