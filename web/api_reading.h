// For the API's clients: naming things in requests, and turning answers back into structs.
#pragma once

#include "core/campaign/campaign.h"

// Percent-encodes a path's segment or a query's value. The caller frees it.
char *api_escape(const char *text);
// The error in the body of a response whose status is 400 or more.
void api_read_error(int status, const Text *body, Error *error);

// Gives the JSON that a GET of `target`, which starts with API_ROOT, answers.
typedef json_t *ApiGetter(void *context, const char *target, Error *error);
// The items of all of a list's pages. `path` has no query.
json_t *api_read_list(ApiGetter *get, void *context, const char *path, Error *error);
// What campaigns_find and measurements_load_targets would load. Free the results either way.
bool api_read_results(ApiGetter *get, void *context, const char *name, bool with_rows,
                      Results *results, Error *error);
// What the coordinator last said of one of a campaign's targets, or NULL.
const json_t *api_target_progress(const json_t *campaign, const json_t *target);
