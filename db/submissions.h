// Handing campaigns to the fleet, and what their users do to them afterwards. Each change is one
// transaction that raises the campaign's epoch, which fences off its coordinator.
#pragma once

#include "core/campaign/change.h"
#include "core/campaign/submit_options.h"
#include "db/database.h"

// Owns all that it points to.
typedef struct {
    Campaign campaign; // its name may be NULL
    Given given;
    SubmitOptions submit_options;
    double deadline;         // in seconds from now, or NaN
    json_t *files;           // digest → bytes
    bool baseline_is_latest; // then a campaign that has begun keeps the one that it began with
} Submission;

void submission_free(Submission *submission);

// Queues a new campaign or a stored one, and sets its name. Fails with ERROR_INPUT if a file is
// missing, if the name is of `tune`, or if what is pinned has changed and something was measured.
bool submissions_submit(Database *database, Submission *submission, bool *resumed, Error *error);

typedef enum { ACTION_PAUSE, ACTION_RESUME, ACTION_CANCEL } Action;

// Doing it twice is doing it once. Fails with ERROR_INPUT if the state does not allow it.
bool submissions_act(Database *database, const char *name, Action action, Error *error);
// Deletes a campaign of either kind, and the files that only it used.
bool submissions_delete(Database *database, const char *name, Error *error);
// For `tune`: fails with ERROR_INPUT if the name is the fleet's.
bool submissions_leave_name(Database *database, const char *name, Error *error);
