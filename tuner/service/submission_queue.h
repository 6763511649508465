// The submitted campaigns that have not ended, as one coordinator follows them. It claims one when
// it has a worker for it, releases it when it has had none for a while, and stores how it ended.
#pragma once

#include "tuner/coordinator/coordinator.h"

// The caller sets the first three, which are borrowed, and zeroes the rest.
typedef struct {
    Database *database;
    Coordinator *coordinator;
    const char *name; // this coordinator's
    struct QueuedSubmission **submissions;
    size_t count;
    bool has_new_waits; // since submission_queue_waits
    json_t *sets;       // during a sync: a set's id → its members
} SubmissionQueue;

// These fail only if the database does. The connection, and every lock, may then be gone: call
// submission_queue_forget.

// Learns what was submitted, paused, cancelled or taken over, and claims what it can.
bool submission_queue_sync(SubmissionQueue *submission_queue, Error *error);
// Ends the campaigns that are complete, overdue or broken. Call it after each step.
bool submission_queue_review(SubmissionQueue *submission_queue, Error *error);
bool submission_queue_publish(SubmissionQueue *submission_queue, Error *error); // their progress
// Gives every campaign back to the queue.
// A campaign's id → its wait_reason, for those that this coordinator has not taken.
json_t *submission_queue_waits(SubmissionQueue *submission_queue);
bool submission_queue_release_all(SubmissionQueue *submission_queue, Error *error);

// Drops every campaign, without writing to the database.
void submission_queue_forget(SubmissionQueue *submission_queue);
