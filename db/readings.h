// The few columns of a target's measurements that charts need, read fast and in no order.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"

// Its texts last only for the call of the hook.
typedef struct {
    int64_t id;
    const char *config; // as JSON
    Stage stage;
    int round;
    Status status;
    double ms, error, joules; // NaN if not measured
    double seconds;           // when it was stored
    const char *message;      // NULL unless it failed
} Reading;

typedef void ReadingHook(void *context, const Reading *reading);

// A target's measurements get rising ids, in the order of their commits.
typedef struct {
    int64_t target;
    int64_t after, last; // the ids to read beyond, and that of its newest
    int64_t trials;      // how many it has in all
    bool with_energy;    // reading it is slow, since it lies among the details
} ReadingRange;

// It needs a transaction.
bool readings_stream(Database *database, ReadingRange range, ReadingHook *take, void *context,
                     Error *error);
// {"id", "shape", "device", "trials", "last_measurement", "set_aside" (a count)}. Fails with
// ERROR_INPUT unless the target is the campaign's.
json_t *readings_describe_target(Database *database, const Campaign *campaign, int64_t target,
                                 Error *error);
