// What the API shows of campaigns and of the fleet, in the forms that web/openapi.json gives. Only
// the rows of a target are read from measurements.
#pragma once

#include <stdint.h>

#include "db/database.h"

#define COORDINATOR_IS_ALIVE "seen_at > now() - interval '15 seconds'" // for this folder

// For this folder: what the campaign in `submission` waits for, unless it has a coordinator to say.
#define WAIT_OF(submission)                                                                        \
    " CASE WHEN " submission ".state IN ('queued', 'running')"                                     \
    "           AND NOT EXISTS (SELECT FROM coordinators WHERE " COORDINATOR_IS_ALIVE ")"          \
    "      THEN 'a server: no `tiletune serve` is running on this database'"                       \
    "      WHEN " submission ".state = 'queued' THEN coalesce(("                                   \
    "          SELECT reason ->> 'text' FROM coordinators,"                                        \
    "              LATERAL (SELECT waits -> " submission ".campaign_id::text AS reason) AS given"  \
    "          WHERE " COORDINATOR_IS_ALIVE " AND reason IS NOT NULL"                              \
    "          ORDER BY reason -> 'nearness' DESC, coordinators.name LIMIT 1),"                    \
    "          'a server to take it') END"

// For this folder: moves a campaign's "wait", from WAIT_OF, into its "progress".
void status_note_wait(json_t *campaign);

bool status_ping(Database *database, Error *error);

// The summaries of the first campaigns whose ids are above `after`.
json_t *status_campaigns(Database *database, int64_t after, int64_t count, Error *error);
// With its report and targets. Fails with ERROR_INPUT if there is none of that name.
json_t *status_campaign(Database *database, const char *name, Error *error);
// As package_to_json gives it. Fails likewise.
json_t *status_package(Database *database, const char *name, Error *error);

// {"final_round", "searched_since_final"}. Fails with ERROR_INPUT if the campaign lacks the target.
json_t *status_target(Database *database, const char *campaign, int64_t target, Error *error);
// The target's first rows whose keys are above `after`.
json_t *status_rows(Database *database, int64_t target, const char *after, int64_t count,
                    Error *error);

// [{"name", "workers", "counters"}] for those that are alive.
json_t *status_coordinators(Database *database, Error *error);
// [{"state", "campaigns", "trials", "failed"}] for every state.
json_t *status_totals(Database *database, Error *error);
