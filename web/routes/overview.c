// Campaigns as the dashboard lists them: with progress and gain, whoever runs them.
#include "db/overview.h"
#include "export/table/device_variants.h"
#include "web/analysis/target_winners.h"
#include "web/routes/call_campaign.h"
#include "web/routes/formats.h"
#include "web/routes/routes.h"

static void copy_keys(json_t *to, const json_t *from, const char *const *keys) {
    for (; *keys; keys++) {
        json_t *value = json_object_get(from, *keys);
        json_object_set(to, *keys, value ? value : json_null());
    }
}

// Its targets are in `target_winners`, from `first` on.
static json_t *summarise(const json_t *campaign, const TargetWinners *target_winners,
                         size_t first) {
    json_int_t trials = 0, failed = 0;
    json_t *devices = json_array();
    GeometricMean gain = {0};
    for (size_t i = 0; i < json_array_size(json_object_get(campaign, "targets")); i++) {
        const TargetWinner *target_winner = &target_winners->items[first + i];
        const json_t *target = target_winner->stored;
        trials += json_integer_at(target, "trials");
        failed += json_integer_at(target, "failed");
        json_array_intern(devices,
                          json_incref(json_object_get(json_object_get(target, "device"), "name")));
        mean_add(&gain, winner_gain(&target_winner->winner));
    }
    const char *state = json_text_at(campaign, "state");
    const json_t *progress = json_object_get(campaign, "progress"),
                 *live = string_equal(state, "running") ? progress : NULL;
    json_t *summary = json_object();
    copy_keys(summary, campaign,
              NAMES("id", "name", "kernel", "state", "local", "strategy", "seed", "timing",
                    "objective", "max_slowdown", "max_error", "created_at", "updated_at",
                    "ended_at", "priority", "message", "shape_count"));
    copy_keys(summary, progress, NAMES("goal"));
    copy_keys(summary, live, NAMES("rate", "seconds_left"));
    copy_keys(summary, string_equal(state, "queued") ? progress : live, NAMES("waiting_for"));
    json_object_update_new(summary, json_pack("{ss sI sI sI so so}", "origin",
                                              campaign_origin(campaign), "trials", trials, "failed",
                                              failed, "workers", json_integer_at(live, "workers"),
                                              "devices", devices, "gain", mean_to_json(gain)));
    return summary;
}

static json_t *summarise_all(Database *database, const json_t *campaigns, Error *error) {
    TargetWinners target_winners = {0};
    for (size_t i = 0; i < json_array_size(campaigns); i++)
        target_winners_add_campaign(&target_winners, json_array_get(campaigns, i), NAN);
    json_t *items = target_winners_judge(&target_winners, database, error) ? json_array() : NULL;
    for (size_t i = 0, first = 0; items && i < json_array_size(campaigns); i++) {
        const json_t *campaign = json_array_get(campaigns, i);
        json_array_append_new(items, summarise(campaign, &target_winners, first));
        first += json_array_size(json_object_get(campaign, "targets"));
    }
    target_winners_free(&target_winners);
    return items;
}

bool list_overviews(Call *call, Error *error) {
    Paging paging;
    json_auto_t *states = NULL;
    if (!call_paging(call, &paging, error) ||
        !call_names(call, "state", overview_states, &states, error))
        return false;
    CampaignFilter filter = {.search = call_option(call, "search"),
                             .states = states,
                             .before = paging.after,
                             .count = paging.limit + 1};
    json_auto_t *campaigns = overview_campaigns(call->database, &filter, error);
    json_t *items = campaigns ? summarise_all(call->database, campaigns, error) : NULL;
    return call_reply(call, 200, page_by_key(items, paging.limit, "id"));
}

static json_t *describe_target(const TargetWinners *target_winners, size_t place, const char *label,
                               const Package *package) {
    const TargetWinner *target_winner = &target_winners->items[place];
    const Target *target = &target_winners->results.targets[place];
    json_t *json = json_pack("{so}", "device_label", json_printable(label));
    copy_keys(json, target_winner->stored,
              NAMES("id", "shape", "device", "trials", "failed", "max_error"));
    copy_keys(json, target_winner->progress, NAMES("phase", "goal"));
    json_object_update_new(json, winner_to_json(&target_winner->winner, target, package));
    return json;
}

static json_t *describe_campaign(const json_t *stored, const TargetWinners *target_winners,
                                 const Campaign *campaign) {
    const Spec *spec = campaign->package->spec;
    json_t *json = summarise(stored, target_winners, 0);
    json_t *parameters = json_array(), *targets = json_array();
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_array_append_new(parameters, parameter_to_json(&spec->parameters[i]));
    json_auto_t *labels = device_labels(&target_winners->results);
    for (size_t i = 0; i < target_winners->results.target_count; i++)
        json_array_append_new(targets, describe_target(target_winners, i,
                                                       json_string_value(json_array_get(labels, i)),
                                                       campaign->package));
    json_object_update_new(json, json_pack("{ss so sb so so ss?}", "description",
                                           spec->description ? spec->description : "", "parameters",
                                           parameters, "has_roofline",
                                           spec->flops.tree && spec->bytes.tree, "formats",
                                           export_formats_for(spec), "targets", targets,
                                           "checked_against", campaign_checked_against(campaign)));
    return json;
}

bool show_overview(Call *call, Error *error) {
    const Campaign *campaign = call_campaign(call, error);
    json_auto_t *stored =
        campaign ? target_winners_find_campaign(call->database, campaign->name, error) : NULL;
    TargetWinners target_winners = {0};
    target_winners_add_campaign(&target_winners, stored, NAN);
    bool good = stored && target_winners_judge(&target_winners, call->database, error) &&
                call_reply(call, 200, describe_campaign(stored, &target_winners, campaign));
    target_winners_free(&target_winners);
    return good;
}
