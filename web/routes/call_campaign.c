#include "web/routes/call_campaign.h"

#include <stdlib.h>
#include <string.h>

bool call_budget(const Call *call, double *max_error, Error *error) {
    *max_error = NAN;
    if (json_array_size(json_object_get(call->query, "max_error")) > 1)
        return fail(error, ERROR_INPUT, "max_error is given twice");
    return read_amount("max_error", call_option(call, "max_error"), max_error, error);
}

const Campaign *call_campaign(Call *call, Error *error) {
    call->cached_campaign =
        campaign_cache_take(call->campaign_cache, call->database, call_name(call), error);
    return call->cached_campaign ? cached_campaign_get(call->cached_campaign) : NULL;
}

bool call_target_request(Call *call, TargetRequest *request, Error *error) {
    int64_t target = 0;
    if (!call_budget(call, &request->max_error, error) ||
        !read_count("the target", json_text_at(call->path, "target"), 1, INT64_MAX, &target, error))
        return false;
    const Campaign *campaign = call_campaign(call, error);
    TargetCache *target_cache =
        campaign ? cached_campaign_target(call->cached_campaign, call->database, target, error)
                 : NULL;
    if (!target_cache)
        return false;
    if (isnan(request->max_error))
        request->max_error = campaign_budget(campaign, target_cache->target.shape);
    *request = (TargetRequest){campaign, campaign->package->spec, target_cache, request->max_error};
    target_cache_apply_budget(target_cache, request->max_error);
    call->refusal = 400;
    return true;
}

bool find_parameter(const Spec *spec, const char *option, const char *name, size_t *place,
                    Error *error) {
    const char *names[MOST_PARAMETERS + 1] = {0};
    for (size_t i = 0; i < spec->parameter_count; i++)
        names[i] = spec->parameters[i].name;
    int found = names_find(names, name);
    *place = (size_t)found;
    if (found >= 0)
        return true;
    error_unknown_name(error, "parameter", name, names);
    return fail_within(error, "%s", option);
}

json_t *parameter_to_json(const Parameter *parameter) {
    return json_pack("{ss so}", "name", parameter->name, "values",
                     parameter_values_to_json(parameter));
}

static bool read_statuses(const Call *call, Filter *filter, Error *error) {
    json_auto_t *names = NULL;
    if (!call_names(call, "status", status_names, &names, error))
        return false;
    unsigned asked = names ? 0 : ANY_STATUS;
    for (size_t i = 0; i < json_array_size(names); i++)
        asked |= 1U << names_find(status_names, json_string_value(json_array_get(names, i)));
    filter->statuses &= asked;
    return true;
}

// As in "TILE:0,2".
static bool read_condition(const Spec *spec, char *condition, Filter *filter, Error *error) {
    const char *name = strsep(&condition, ":");
    size_t place;
    if (!condition)
        return fail(error, ERROR_INPUT, "where: expected NAME:POSITION,..., not \"%s\"", name);
    if (!find_parameter(spec, "where", name, &place, error))
        return false;
    if (filter->allowed[place])
        return fail(error, ERROR_INPUT, "where: %s is given twice", name);
    size_t count = spec->parameters[place].count;
    filter->allowed[place] = allocate(count, sizeof(bool));
    while (condition && *condition) {
        int64_t position;
        if (!read_count(name, strsep(&condition, ","), 0, (int64_t)count - 1, &position, error))
            return fail_within(error, "where");
        filter->allowed[place][position] = true;
    }
    return true;
}

static bool read_filter(const Call *call, const Spec *spec, Filter *filter, Error *error) {
    const char *where = call_option(call, "where");
    AUTO_FREE char *conditions = string_copy(where ? where : "");
    for (char *rest = conditions; rest && *rest;)
        if (!read_condition(spec, strsep(&rest, ";"), filter, error))
            return false;
    const char *const names[] = {"ms_from", "ms_to", "error_from", "error_to"};
    double *bounds[] = {&filter->ms.low, &filter->ms.high, &filter->error.low, &filter->error.high};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!read_amount(names[i], call_option(call, names[i]), bounds[i], error))
            return false;
    int64_t cause = NO_CAUSE;
    bool good = read_count("cause", call_option(call, "cause"), 0, INT32_MAX, &cause, error);
    filter->cause = (int)cause;
    return good && read_statuses(call, filter, error);
}

bool call_row_matches(const Call *call, const TargetRequest *request, unsigned statuses,
                      RowMatches *row_matches, Error *error) {
    Filter filter = filter_of(statuses);
    bool good = read_filter(call, request->spec, &filter, error);
    if (good)
        *row_matches = row_matches_find(request->target_cache, &filter);
    filter_free(&filter);
    return good;
}
