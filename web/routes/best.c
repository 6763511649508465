// The best known configurations. Campaigns are ranked together only where their targets have the
// same key.
#include <stdlib.h>
#include <string.h>

#include "db/overview.h"
#include "web/analysis/conditions.h"
#include "web/analysis/target_winners.h"
#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

static json_t *read_shape(const char *text, Error *error) {
    json_auto_t *wanted = json_object();
    json_auto_t *pairs = json_split(text ? text : "", ", ");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *pair = json_string_value(json_array_get(pairs, i)), *equals = strchr(pair, '=');
        if (*pair && !equals) {
            error_set(error, ERROR_INPUT, "shape: expected key=value, not \"%s\"", pair);
            return NULL;
        }
        if (equals)
            json_object_setn_new(wanted, pair, (size_t)(equals - pair), json_string(equals + 1));
    }
    return json_incref(wanted);
}

static bool has_value(const json_t *own, const char *text) {
    if (json_is_string(own))
        return string_equal(json_string_value(own), text);
    json_auto_t *parsed = json_loads(text, JSON_DECODE_ANY, NULL);
    Value a, b;
    return value_from_json(own, &a) && value_from_json(parsed, &b) && value_equal(a, b);
}

static bool is_wanted(const json_t *target, const char *device, json_t *shape) {
    const char *key;
    json_t *text;
    json_object_foreach (shape, key, text)
        if (!has_value(json_object_get(json_object_get(target, "shape"), key),
                       json_string_value(text)))
            return false;
    return json_integer_at(target, "trials") &&
           (!device || strcasestr(json_text_at(json_object_get(target, "device"), "name"), device));
}

// A list of problems, each a kernel on a device and shape: result key → [[campaign, target]]. All
// are in the order of their newest campaigns.
static json_t *group(const json_t *campaigns, const char *device, json_t *shape) {
    json_auto_t *by_name = json_object();
    size_t i, j;
    json_t *campaign, *target, *problem, *problems = json_array();
    json_array_foreach (campaigns, i, campaign) {
        json_array_foreach (json_object_get(campaign, "targets"), j, target) {
            if (!is_wanted(target, device, shape))
                continue;
            json_auto_t *parts =
                json_pack("[OOO]", json_object_get(campaign, "kernel"),
                          json_object_get(json_object_get(target, "device"), "name"),
                          json_object_get(target, "shape"));
            AUTO_FREE char *name = json_to_canonical_line(parts);
            problem = json_member_made(by_name, name, json_object);
            json_array_append_new(
                json_member_made(problem, json_text_at(target, "key"), json_array),
                json_pack("[OO]", campaign, target));
        }
    }
    const char *name;
    json_object_foreach (by_name, name, problem)
        json_array_append(problems, problem);
    return problems;
}

// A checked winner goes before any provisional one, whose time may be luck.
static bool is_better(const Winner *own, const Winner *best) {
    return own->is_provisional != best->is_provisional
               ? best->is_provisional
               : trial_metric(&own->row->trial, own->objective) <
                     trial_metric(&best->row->trial, best->objective);
}

// A recording's package says nothing of a configuration, and is slow to read.
static json_t *describe_winner(const Call *call, const TargetWinner *best, const Target *target) {
    Error ignored;
    CachedCampaign *cached_campaign =
        !string_equal(campaign_origin(best->campaign), "measured")
            ? NULL
            : campaign_cache_take(call->campaign_cache, call->database,
                                  json_text_at(best->campaign, "name"), &ignored);
    json_t *brief =
        row_summary_to_json(best->winner.row, target,
                            cached_campaign ? cached_campaign_get(cached_campaign)->package : NULL);
    campaign_cache_give_back(call->campaign_cache, cached_campaign);
    return brief;
}

// Of the `count` targets from `first` on, which have the same key. NULL if none has a winner.
static json_t *describe_best(const Call *call, const TargetWinners *target_winners, size_t first,
                             size_t count, json_t **newest_conditions) {
    const TargetWinner *best = NULL;
    json_int_t ranked = 0;
    for (const TargetWinner *own = &target_winners->items[first]; count--; own++) {
        ranked += own->winner.row != NULL;
        if (own->winner.row && (!best || is_better(&own->winner, &best->winner)))
            best = own;
    }
    if (!best)
        return NULL;
    const Target *target = &target_winners->results.targets[best - target_winners->items];
    json_auto_t *conditions = conditions_of(best->campaign, &target->device);
    json_t *differences =
        conditions_compare(*newest_conditions ? conditions : NULL, *newest_conditions);
    if (!*newest_conditions)
        *newest_conditions = json_incref(conditions);
    else if (!json_array_size(differences))
        json_array_append_new(differences, json_string("the sources, the spec or the inputs"));
    return json_pack(
        "{ss so sO ss sI ss ss so sb so sI so}", "kernel", json_text_at(best->campaign, "kernel"),
        "device", json_printable(target->device.name), "shape", target->shape, "campaign",
        json_text_at(best->campaign, "name"), "target", (json_int_t)target->id, "origin",
        campaign_origin(best->campaign), "timing", json_text_at(best->campaign, "timing"), "winner",
        describe_winner(call, best, target), "provisional", best->winner.is_provisional, "gain",
        json_number_or_null(winner_gain(&best->winner)), "campaigns", ranked, "differences",
        differences);
}

static json_t *list_winners(const Call *call, const json_t *problems, double max_error,
                            Error *error) {
    TargetWinners target_winners = {0};
    size_t i, j, first = 0;
    const char *key;
    json_t *problem, *rivals, *rival;
    json_array_foreach (problems, i, problem)
        json_object_foreach (problem, key, rivals)
            json_array_foreach (rivals, j, rival)
                target_winners_add(&target_winners, json_array_get(rival, 0),
                                   json_array_get(rival, 1), max_error);
    json_t *items =
        target_winners_judge(&target_winners, call->database, error) ? json_array() : NULL;
    for (i = 0; items && i < json_array_size(problems); i++) {
        json_auto_t *newest = NULL;
        json_object_foreach (json_array_get(problems, i), key, rivals) {
            json_array_append_new(items, describe_best(call, &target_winners, first,
                                                       json_array_size(rivals), &newest));
            first += json_array_size(rivals);
        }
    }
    target_winners_free(&target_winners);
    return items;
}

bool list_best(Call *call, Error *error) {
    Paging paging;
    double max_error;
    if (!call_paging(call, &paging, error) || !call_budget(call, &max_error, error))
        return false;
    json_auto_t *shape = read_shape(call_option(call, "shape"), error);
    CampaignFilter filter = {.kernel = call_option(call, "kernel")};
    json_auto_t *campaigns = shape ? overview_campaigns(call->database, &filter, error) : NULL;
    json_auto_t *names = campaigns ? overview_names(call->database, error) : NULL;
    if (!names)
        return false;
    json_auto_t *page =
        page_by_position(group(campaigns, call_option(call, "device"), shape), paging);
    json_t *items = list_winners(call, json_object_get(page, "items"), max_error, error);
    json_object_update(page, names);
    return json_object_set_new(page, "items", items) == 0 &&
           call_reply(call, 200, json_incref(page));
}
