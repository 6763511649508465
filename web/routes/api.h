// The API, apart from any transport: web/openapi.json describes it. Whoever calls this has already
// decided that the request is allowed.
#pragma once

#include "db/credentials.h"
#include "web/analysis/campaign_cache.h"
#include "web/api_root.h"
#include "web/routes/hooks.h"

enum { LARGEST_BODY = 32 << 20, DEEPEST_JSON = 32 };

typedef struct {
    Access access;
    bool shows_token; // sound or not
} Caller;

typedef struct {
    const char *method;
    const char *target; // the path and query, still percent-encoded: "/api/v1/campaigns?limit=5"
    const Text *body;   // may be NULL
    Caller caller;
    CampaignCache *campaign_cache; // may be NULL
    Hooks hooks;
} ApiRequest;

typedef struct {
    int status;
    const char *content_type; // static
    Text body;                // the caller frees it
    char allowed[32];         // with status 405: the path's methods
    char file_name[256];      // of a download; may be empty
    bool is_stream;           // the transport is to send events in its place
} ApiResponse;

// A failure is a response too. The connection must be in no transaction, and is left in none.
ApiResponse api_answer(Database *database, const ApiRequest *request);
ApiResponse api_refusal(int status, const Error *error);
// Sets the error for a body over the limit, and returns false.
bool api_refuse_large_body(Error *error);
