// The state that all parts of the runner share, and its messages to the supervisor.
#pragma once

#include "core/campaign/job.h"
#include "core/plan/recipe.h"
#include "workers/backends/backend.h"
#include "workers/common/channel.h"
#include "workers/common/runner_messages.h"

typedef struct {
    const Backend *backend;
    Project project;
    JobSettings settings;
    const char *folder; // the supervisor's, with the binaries by key
    size_t memory;      // the device's
    size_t guard_bytes;
    bool sanitizing;        // under a tool that needs exact allocations and makes times meaningless
    bool tainted;           // its memory or its device may be damaged, so it ends after this job
    bool may_hold_state;    // a kernel's code has run in this process
    bool has_reported_pass; // of the job in hand, whose ragged shapes are left
    int lock;               // on the device, among all of the machine's runners
    const struct Loaded *kept; // if not NULL, later runs of the same binary share its load
    Channel channel;
    struct Problem *problems; // most recently used first
    double busy_ms;           // spent in the candidates' launches during this job
} Runner;

void runner_send(Runner *runner, RunnerMessage message);
// Tell the supervisor what the runner is about to do, which starts a new deadline and says whose
// fault a crash would be.
void runner_enter_candidate(Runner *runner, size_t index);
void runner_enter_program(Runner *runner, ProgramKind kind);
// The trial has passed all but the ragged shapes. It is the job's answer if the runner now ends.
void runner_report_pass(Runner *runner, const Trial *trial, const json_t *ragged_shape);
