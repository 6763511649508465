// What the dashboard's routes read from a request: its campaign, its target, a budget and a filter.
#pragma once

#include "web/analysis/row_filter.h"
#include "web/routes/call.h"

#define FILTER_OPTIONS "status", "ms_from", "ms_to", "error_from", "error_to", "cause", "where"

// NaN if the request names none.
bool call_budget(const Call *call, double *max_error, Error *error);

// These come before any query of the call, and what they give lasts until it ends.

const Campaign *call_campaign(Call *call, Error *error);

typedef struct {
    const Campaign *campaign;
    const Spec *spec;
    const TargetCache *target_cache; // under the budget
    double max_error;
} TargetRequest;

bool call_target_request(Call *call, TargetRequest *subject, Error *error);

// The rows of these statuses that pass the request's filter.
bool call_row_matches(const Call *call, const TargetRequest *subject, unsigned statuses,
                      RowMatches *row_matches, Error *error);
// `option` is for the message.
bool find_parameter(const Spec *spec, const char *option, const char *name, size_t *place,
                    Error *error);
json_t *parameter_to_json(const Parameter *parameter);
