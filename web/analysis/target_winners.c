#include "web/analysis/target_winners.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/overview.h"
#include "db/trials.h"
#include "web/api_reading.h"

void target_winners_add(TargetWinners *target_winners, const json_t *campaign, const json_t *target,
                        double max_error) {
    Results *results = &target_winners->results;
    size_t count = results->target_count;
    *APPEND(target_winners->items, count) = (TargetWinner){
        campaign, target, api_target_progress(campaign, target),
        .max_error = isnan(max_error) ? json_number_at(target, "max_error") : max_error};
    *APPEND(results->targets, results->target_count) = target_from_json(target);
}

void target_winners_add_campaign(TargetWinners *target_winners, const json_t *campaign,
                                 double max_error) {
    const json_t *targets = json_object_get(campaign, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++)
        target_winners_add(target_winners, campaign, json_array_get(targets, i), max_error);
}

// Only for a target that was stored without its default must the package be read.
static bool find_defaults(TargetWinners *target_winners, Database *database, Error *error) {
    Campaign parsed = {0};
    bool good = true;
    for (size_t i = 0; good && i < target_winners->results.target_count; i++) {
        TargetWinner *target_winner = &target_winners->items[i];
        json_t *stored = json_object_get(target_winner->stored, "default_config");
        if (json_is_true(json_object_get(target_winner->stored, "knows_default"))) {
            target_winner->standard = json_is_object(stored) ? json_incref(stored) : NULL;
            continue;
        }
        if (parsed.id != json_integer_at(target_winner->campaign, "id")) {
            campaign_free(&parsed);
            good = campaigns_find(database, json_text_at(target_winner->campaign, "name"), &parsed,
                                  error) ||
                   error->kind == ERROR_INPUT; // one unreadable spec must not hide all the others
        }
        if (parsed.package)
            target_winner->standard =
                target_default_config(&target_winners->results.targets[i], parsed.package->spec);
    }
    campaign_free(&parsed);
    return good;
}

static json_t *question_for(const TargetWinner *target_winner) {
    json_t *keys = json_array();
    const json_t *configs[] = {target_winner->standard,
                               json_object_get(target_winner->progress, "best_config")};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (json_is_object(configs[i])) {
            Digest key = hash_json(configs[i]);
            json_array_append_new(keys, json_string(key.hex));
        }
    }
    return json_pack("{sO sf so}", "target", json_object_get(target_winner->stored, "id"),
                     "max_error", target_winner->max_error, "keys", keys);
}

static void hand_out(Results *results, const json_t *rows) {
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
        if (!target_find_row(target, json_object_get(row, "config")))
            *APPEND(target->rows, target->row_count) = row_from_json(row);
    }
}

// Finalists span the whole frontier, and a coordinator names the best of its search under the
// campaign's budget, unless it was cut short. Where neither settles it, all of the target must be
// looked through.
static bool is_beyond_doubt(const TargetWinner *target_winner, const Target *target) {
    const Verdict *verdict = &target_winner->verdict;
    if (verdict->winner && verdict->winner->finalist)
        return true;
    if (json_is_true(json_object_get(target_winner->stored, "is_settled")) && !verdict->winner)
        return true;
    const json_t *config = json_object_get(target_winner->progress, "best_config");
    bool was_cut_short =
        names_find(NAMES("running", "done"), json_text_at(target_winner->campaign, "state")) < 0;
    if (!config || was_cut_short ||
        target_winner->max_error > json_number_at(target_winner->stored, "max_error"))
        return false;
    const Row *best = target_find_row(target, config);
    return json_is_null(config) || (best && row_meets(best, target_winner->max_error));
}

static bool judge(TargetWinner *target_winner, Target *target, Database *database, Error *error) {
    target_winner->verdict = verdict_of(target, target_winner->standard, target_winner->max_error);
    if (!is_beyond_doubt(target_winner, target) &&
        !measurements_load_leaders(database, target, target_winner->max_error,
                                   target_winner->standard, error))
        return false;
    for (size_t i = 0; i < target->row_count; i++)
        row_apply_budget(&target->rows[i], target_winner->max_error);
    target_winner->verdict = verdict_of(target, target_winner->standard, target_winner->max_error);
    return true;
}

bool target_winners_judge(TargetWinners *target_winners, Database *database, Error *error) {
    Results *results = &target_winners->results;
    if (!find_defaults(target_winners, database, error))
        return false;
    json_auto_t *questions = json_array();
    for (size_t i = 0; i < results->target_count; i++)
        json_array_append_new(questions, question_for(&target_winners->items[i]));
    json_auto_t *rows = trials_leading(database, questions, error);
    hand_out(results, rows);
    for (size_t i = 0; rows && i < results->target_count; i++)
        if (!judge(&target_winners->items[i], &results->targets[i], database, error))
            return false;
    return rows;
}

void target_winners_free(TargetWinners *target_winners) {
    for (size_t i = 0; i < target_winners->results.target_count; i++)
        json_decref(target_winners->items[i].standard);
    free(target_winners->items);
    results_free(&target_winners->results);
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
