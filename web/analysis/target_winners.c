#include "web/analysis/target_winners.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/overview.h"
#include "db/trials.h"
#include "web/api_reading.h"

void target_winners_add(TargetWinners *winners, const json_t *campaign, const json_t *target,
                        double max_error) {
    Results *results = &winners->results;
    size_t count = results->target_count;
    const json_t *default_config = json_object_get(target, "default_config");
    *APPEND(winners->items, count) = (TargetWinner){
        campaign, target, api_target_progress(campaign, target),
        .max_error = isnan(max_error) ? json_number_at(target, "max_error") : max_error,
        .default_config = json_is_object(default_config) ? default_config : NULL};
    Target *added = APPEND(results->targets, results->target_count);
    *added = target_from_json(target);
    Error ignored; // the database holds only those that were checked
    objective_from_json(campaign, &added->objective, &added->max_slowdown, &ignored);
}

void target_winners_add_campaign(TargetWinners *winners, const json_t *campaign, double max_error) {
    const json_t *targets = json_object_get(campaign, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++)
        target_winners_add(winners, campaign, json_array_get(targets, i), max_error);
}

static json_t *request_for(const TargetWinner *item, const Target *target) {
    json_t *keys = json_array();
    const json_t *configs[] = {item->default_config,
                               json_object_get(item->progress, "best_config")};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (json_is_object(configs[i])) {
            Digest key = hash_json(configs[i]);
            json_array_append_new(keys, json_string(key.hex));
        }
    }
    return json_pack("{sI ss sf so sb}", "target", (json_int_t)target->id, "objective",
                     metric_table[target->objective].key, "max_error", item->max_error, "keys",
                     keys, "all_finalists", target->objective != METRIC_TIME);
}

static void distribute_rows(Results *results, const json_t *rows) {
    json_auto_t *places = json_object();
    for (size_t i = 0; i < results->target_count; i++)
        json_object_setn_new_nocheck(places, (char *)&results->targets[i].id, sizeof(int64_t),
                                     json_integer((json_int_t)i));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        int64_t id = json_integer_at(row, "target_id");
        Target *target =
            &results->targets[json_integer_value(json_object_getn(places, (char *)&id, sizeof id))];
        if (target_find_row(target, json_object_get(row, "config")))
            continue;
        Row *added = APPEND(target->rows, target->row_count);
        *added = row_from_json(row);
        added->trial.metrics[target->objective].value = json_number_at(row, "cost");
    }
}

// Whether the few rows that were loaded must hold the winner. They do if a finalist wins, since the
// finalists span the whole frontier. They also do if they hold the best of the search, which the
// coordinator names for the campaign's budget unless it was interrupted.
static bool has_enough_rows(const TargetWinner *item, const Target *target) {
    const Winner *winner = &item->winner;
    if (!json_integer_at(item->stored, "trials") || (winner->row && winner->row->finalist))
        return true;
    if (json_is_true(json_object_get(item->stored, "is_settled")) && !winner->row)
        return true;
    const json_t *config = json_object_get(item->progress, "best_config");
    bool was_interrupted =
        names_find(NAMES("running", "done"), json_text_at(item->campaign, "state")) < 0;
    if (!config || was_interrupted || target->objective != METRIC_TIME ||
        item->max_error > json_number_at(item->stored, "max_error"))
        return false;
    const Row *best = target_find_row(target, config);
    return json_is_null(config) || (best && row_meets(best, item->max_error));
}

static bool judge(TargetWinner *item, Target *target, Database *database, Error *error) {
    item->winner = winner_find(target, item->default_config, item->max_error);
    if (!has_enough_rows(item, target) &&
        !measurements_load_leaders(database, target, item->max_error, item->default_config, error))
        return false;
    for (size_t i = 0; i < target->row_count; i++)
        row_apply_budget(&target->rows[i], item->max_error);
    item->winner = winner_find(target, item->default_config, item->max_error);
    return true;
}

bool target_winners_judge(TargetWinners *winners, Database *database, Error *error) {
    Results *results = &winners->results;
    json_auto_t *requests = json_array();
    for (size_t i = 0; i < results->target_count; i++)
        if (json_integer_at(winners->items[i].stored, "trials"))
            json_array_append_new(requests, request_for(&winners->items[i], &results->targets[i]));
    json_auto_t *rows = trials_leading(database, requests, error);
    distribute_rows(results, rows);
    for (size_t i = 0; rows && i < results->target_count; i++)
        if (!judge(&winners->items[i], &results->targets[i], database, error))
            return false;
    return rows;
}

void target_winners_free(TargetWinners *winners) {
    free(winners->items);
    results_free(&winners->results);
}

json_t *target_winners_find_campaign(Database *database, const char *name, Error *error) {
    json_auto_t *found = overview_campaigns(database, &(CampaignFilter){.name = name}, error);
    if (found && !json_array_size(found))
        campaigns_refuse_unknown_name(database, name, error);
    return json_incref(json_array_get(found, 0));
}

const char *campaign_origin(const json_t *campaign) {
    return json_text_at(campaign, "origin");
}
