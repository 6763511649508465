// What a worker has to tell the coordinator of its leases: held until it is due, and a result then
// kept until it is acknowledged. A zeroed Outbox is empty.
#pragma once

#include "workers/agent/connection.h"

typedef struct {
    struct PendingMessage *pending_messages; // oldest first
    size_t count;
    double pace; // the seconds that each trial of a recording lasts
    double last_due;
    bool delays_crash_reports; // a cluster's scheduler may signal compilers and kernels before the
                               // worker
    bool is_draining;          // so their deaths now say nothing of the code
} Outbox;

// Takes `trials`, which is empty for a lease that is given back.
void outbox_add_result(Outbox *outbox, int64_t lease, TrialList trials);
void outbox_add_fault(Outbox *outbox, MessageType type, int64_t assignment, const Error *error);
// Gives back the paced trials that have not begun.
void outbox_recall(Outbox *outbox);
void outbox_start_draining(Outbox *outbox);

// Sends what is due. Returns the seconds until more is, or infinity.
double outbox_flush(Outbox *outbox, Connection *connection);
// Hands over the lease's trials, or an empty list if its result is not here.
TrialList outbox_acknowledge(Outbox *outbox, int64_t lease);
void outbox_clear(Outbox *outbox);
