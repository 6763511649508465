#include "web/analysis/standings.h"

#include <stdlib.h>

#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/overview.h"
#include "db/trials.h"
#include "export/ranking.h"
#include "web/api_reading.h"

void standings_add(Standings *standings, const json_t *campaign, const json_t *target,
                   double max_error) {
    Results *results = &standings->results;
    size_t count = results->target_count;
    *APPEND(standings->items, count) =
        (Standing){campaign, target, api_target_progress(campaign, target),
                   .max_error = isnan(max_error) ? json_number_at(target, "max_error") : max_error};
    *APPEND(results->targets, results->target_count) = target_from_json(target);
}

void standings_add_campaign(Standings *standings, const json_t *campaign, double max_error) {
    const json_t *targets = json_object_get(campaign, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++)
        standings_add(standings, campaign, json_array_get(targets, i), max_error);
}

// Only for a target that was stored without its default must the package be read.
static bool find_defaults(Standings *standings, Database *database, Error *error) {
    Campaign parsed = {0};
    bool good = true;
    for (size_t i = 0; good && i < standings->results.target_count; i++) {
        Standing *standing = &standings->items[i];
        json_t *stored = json_object_get(standing->stored, "default_config");
        if (json_is_true(json_object_get(standing->stored, "knows_default"))) {
            standing->standard = json_is_object(stored) ? json_incref(stored) : NULL;
            continue;
        }
        if (parsed.id != json_integer_at(standing->campaign, "id")) {
            campaign_free(&parsed);
            good = campaigns_find(database, json_text_at(standing->campaign, "name"), &parsed,
                                  error) ||
                   error->kind == ERROR_INPUT; // one unreadable spec must not hide all the others
        }
        if (parsed.package)
            standing->standard =
                target_default_config(&standings->results.targets[i], parsed.package->spec);
    }
    campaign_free(&parsed);
    return good;
}

static json_t *question_for(const Standing *standing) {
    json_t *keys = json_array();
    const json_t *configs[] = {standing->standard,
                               json_object_get(standing->progress, "best_config")};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (json_is_object(configs[i])) {
            Digest key = hash_json(configs[i]);
            json_array_append_new(keys, json_string(key.hex));
        }
    }
    return json_pack("{sO sf so}", "target", json_object_get(standing->stored, "id"), "max_error",
                     standing->max_error, "keys", keys);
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
static bool is_beyond_doubt(const Standing *standing, const Target *target) {
    const Verdict *verdict = &standing->verdict;
    if (verdict->winner && verdict->winner->finalist)
        return true;
    if (json_is_true(json_object_get(standing->stored, "is_settled")) && !verdict->winner)
        return true;
    const json_t *config = json_object_get(standing->progress, "best_config");
    bool was_cut_short =
        names_find(NAMES("running", "done"), json_text_at(standing->campaign, "state")) < 0;
    if (!config || was_cut_short ||
        standing->max_error > json_number_at(standing->stored, "max_error"))
        return false;
    const Row *best = target_find_row(target, config);
    return json_is_null(config) || (best && row_meets(best, standing->max_error));
}

static bool judge(Standing *standing, Target *target, Database *database, Error *error) {
    standing->verdict = verdict_of(target, standing->standard, standing->max_error);
    if (!is_beyond_doubt(standing, target) &&
        !measurements_load_leaders(database, target, standing->max_error, standing->standard,
                                   error))
        return false;
    for (size_t i = 0; i < target->row_count; i++)
        row_apply_budget(&target->rows[i], standing->max_error);
    standing->verdict = verdict_of(target, standing->standard, standing->max_error);
    return true;
}

bool standings_judge(Standings *standings, Database *database, Error *error) {
    Results *results = &standings->results;
    if (!find_defaults(standings, database, error))
        return false;
    json_auto_t *questions = json_array();
    for (size_t i = 0; i < results->target_count; i++)
        json_array_append_new(questions, question_for(&standings->items[i]));
    json_auto_t *rows = trials_leading(database, questions, error);
    hand_out(results, rows);
    for (size_t i = 0; rows && i < results->target_count; i++)
        if (!judge(&standings->items[i], &results->targets[i], database, error))
            return false;
    return rows;
}

void standings_free(Standings *standings) {
    for (size_t i = 0; i < standings->results.target_count; i++)
        json_decref(standings->items[i].standard);
    free(standings->items);
    results_free(&standings->results);
}

json_t *standings_find_campaign(Database *database, const char *name, Error *error) {
    json_auto_t *found = overview_campaigns(database, &(CampaignFilter){.name = name}, error);
    if (found && !json_array_size(found))
        campaigns_refuse_unknown_name(database, name, error);
    return json_incref(json_array_get(found, 0));
}

const char *campaign_origin(const json_t *campaign) {
    return json_text_at(campaign, "origin");
}
