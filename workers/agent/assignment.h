// A worker's part in one campaign, from the coordinator's campaign message until it is told to
// leave.
#pragma once

#include "workers/agent/compile_service.h"
#include "workers/agent/fetch.h"
#include "workers/agent/outbox.h"

// What a worker keeps from one assignment to the next.
typedef struct {
    Connection connection;
    Outbox outbox;
    SupervisorLimits limits;
    bool is_verbose;
    Package *package;  // the last one, since the next campaign is often of the same
    Digest descriptor; // that it came from
} WorkerState;

// A zeroed one is no assignment.
typedef struct {
    Message message; // the campaign message that began it
    Fetch fetch;
    Supervisor *supervisor; // one of these is set once the files are here
    CompileService *compile_service;
    Job *logged_jobs; // a verbose worker's, until their results are acknowledged
    size_t logged_count;
    size_t help; // how many builds may be away with compile-only workers
} Assignment;

// A fault goes to the coordinator and ends the assignment, so none of these fails.
void assignment_obey(Assignment *assignment, WorkerState *worker_state, const Message *message);
void assignment_advance(Assignment *assignment, WorkerState *worker_state);
void assignment_drain(Assignment *assignment, WorkerState *worker_state);
void assignment_end(Assignment *assignment);

bool assignment_is_busy(const Assignment *assignment);
int assignment_descriptor(const Assignment *assignment); // to wait on; may be -1
