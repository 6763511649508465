// A request to the API and its response, apart from any transport.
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

typedef struct ApiResponse ApiResponse;

// Takes the part of a download's body that is ready, and leaves the body empty.
typedef struct {
    bool (*take)(void *context, ApiResponse *response, Error *error);
    void *context;
} BodySink;

typedef struct {
    const char *method;
    const char *target; // the path and query, still percent-encoded: "/api/v1/campaigns?limit=5"
    const Text *body;   // may be NULL
    Caller caller;
    CampaignCache *campaign_cache; // may be NULL
    Hooks hooks;
    BodySink sink; // zeroed: the response has the whole body
} ApiRequest;

struct ApiResponse {
    int status;
    const char *content_type; // static
    Text body;                // the caller frees it
    char allowed[32];         // with status 405: the path's methods
    char file_name[256];      // of a download; may be empty
    bool is_stream;           // the transport is to send events in its place
};
