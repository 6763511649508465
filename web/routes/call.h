// One request on its way through a route's handler.
#pragma once

#include <stdint.h>

#include "web/routes/request.h"

typedef struct {
    Database *database;
    json_t *path;  // the route's placeholders → their decoded texts
    json_t *query; // a parameter's name → the list of its decoded texts
    const Text *body;
    Caller caller;
    CampaignCache *campaign_cache;
    Hooks hooks;
    BodySink sink;
    CachedCampaign *cached_campaign; // if the handler took one, it is given back afterwards
    ApiResponse response;
    // The status of an ERROR_INPUT. It starts at 400, and a handler changes it as it goes on.
    int refusal;
} Call;

typedef bool Handler(Call *call, Error *error);

// Of the route's {name}. What is not found from here on is a 404.
const char *call_name(Call *call);
const char *call_option(const Call *call, const char *name); // NULL if absent
// Leaves `value` alone if `text` is NULL.
bool read_count(const char *what, const char *text, int64_t lowest, int64_t highest, int64_t *value,
                Error *error);
// The same for a number of zero or more.
bool read_amount(const char *what, const char *text, double *value, Error *error);
// An option that lists some of `known`, with commas. Leaves `names` alone if it is absent.
bool call_names(const Call *call, const char *option, const char *const *known, json_t **names,
                Error *error);
// The body, which must be an object. `keys` ends with NULL; NULL allows any.
json_t *call_json(const Call *call, const char *const *keys, Error *error);

// Takes the reference. Returns false if `json` is NULL, as it is after a failure.
bool call_reply(Call *call, int status, json_t *json);

typedef struct {
    int64_t after, limit;
} Paging;

bool call_limit(const Call *call, int64_t *limit, Error *error);
// For a list whose cursor is a number.
bool call_paging(const Call *call, Paging *paging, Error *error);
// Makes a page of up to `limit` + 1 items, in which `key` holds the cursor. Takes the reference,
// and passes NULL on.
json_t *page_by_key(json_t *items, int64_t limit, const char *key);
// The same for a whole list, whose cursor is a position.
json_t *page_by_position(json_t *items, Paging paging);
// Makes the response a file of that name, whose body the caller then writes.
void call_start_download(Call *call, const char *content_type, const char *stem,
                         const char *suffix);
