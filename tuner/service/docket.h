// The submitted campaigns that have not ended, as one coordinator follows them. It claims one when
// it has a worker for it, lets it go when it has had none for a while, and writes its ending.
#pragma once

#include "tuner/coordinator/coordinator.h"

// The caller sets the first three, which are borrowed, and zeroes the rest.
typedef struct {
    Database *database;
    Coordinator *coordinator;
    const char *name; // this coordinator's
    struct Submission **submissions;
    size_t count;
} Docket;

// These fail only if the database does. The connection, and every lock, may then be gone: call
// docket_forget.

// Learns what was submitted, paused, cancelled or taken over, and claims what it can.
bool docket_sync(Docket *docket, Error *error);
// Ends the campaigns that are complete, overdue or broken. Call it after each step.
bool docket_review(Docket *docket, Error *error);
bool docket_publish(Docket *docket, Error *error); // their progress
// Gives every campaign back to the queue.
bool docket_release_all(Docket *docket, Error *error);

// Drops every campaign, without a word to the database.
void docket_forget(Docket *docket);
