// What libtiletune-runtime.so exports. It is for the Python package of the same version alone.
#pragma once

#include "runtime/call.h"

// Answers a question of api.c. The request and the answer are JSON, and the answer lasts until the
// next question. Only one thread may ask at a time. Gives NULL on failure.
const char *tiletune_ask(const char *question, const char *request);
// `words` are the stream, the workspace, and the address of each tensor that the call listed.
LaunchOutcome tiletune_launch(const Call *call, void *const *words);
// For a kernel with host code, these follow a launch in this order, for each of its phases.
size_t tiletune_host_workspace(const Call *call, Phase phase);
bool tiletune_host_run(const Call *call, Phase phase, void *workspace, void *stream);
void tiletune_host_release(const Call *call, Phase phase);
void tiletune_release(Call *call);
// This thread's last failure.
const Error *tiletune_error(void);
