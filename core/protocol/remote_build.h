// A build that one worker asks of a compile-only worker, and the answer. The coordinator relays
// both.
#pragma once

#include "core/plan/recipe.h"
#include "core/trial/trial.h"

// Borrows all that it points to.
typedef struct {
    Digest key;
    RecipeOrigin origin; // as it came, so the receiver must check it against the spec
    // The coordinator adds these. Until then, `requester` is 0.
    int64_t requester; // the peer's id
    Device device;     // the requester's
} BuildRequest;

// Owns all but `helper`. One that is zeroed apart from its key and requester declines the build.
typedef struct {
    Digest key;
    int64_t requester;
    const char *helper; // the worker that made it; NULL until the coordinator adds it
    bool is_filled;     // if not, the rest is zeroed
    Trial outcome;      // ok or the failure; its details are what the compiler reported
    Text binary;
    json_t *dependencies; // a record of core/package/dependencies.h, or NULL
} BuildResult;

void build_result_free(BuildResult *result);

// For core/protocol/message.c, which checks the key and the requester. Other faults in a message
// only get the build declined.
json_t *build_request_to_json(const BuildRequest *request);
BuildRequest build_request_from_json(const json_t *json);
json_t *build_result_to_json(const BuildResult *result);
BuildResult build_result_from_json(const json_t *json);
