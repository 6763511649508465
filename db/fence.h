// For this folder: how a coordinator's write is refused once its campaign has another epoch.
#pragma once

#include "core/base/json.h"

// A common table expression that has a row only while $1's "epoch" is that of its "campaign". Its
// lock makes whoever raises the epoch wait for the write.
#define OWNED_CAMPAIGN                                                                             \
    "owned AS (SELECT id FROM campaigns WHERE id = ($1 ->> 'campaign')::bigint"                    \
    "          AND epoch = ($1 ->> 'epoch')::bigint FOR SHARE)"

// `rows` are from a statement that selects from `owned`, or NULL if that failed.
static inline bool ownership_holds(const json_t *rows, Error *error) {
    return rows &&
           (json_array_size(rows) ||
            fail(error, ERROR_ENVIRONMENT, "another coordinator has taken the campaign over"));
}
