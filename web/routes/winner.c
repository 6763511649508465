// One target's winner under a budget, and how the search came to it.
#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/plan/accuracy.h"
#include "db/measurements.h"
#include "export/table/device_variants.h"
#include "export/table/selection.h"
#include "export/table/winner.h"
#include "web/analysis/row_summary.h"
#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

// The winners under tighter and tighter budgets, leaving out those whose error is smaller only by
// rounding noise. As in `results`, the winner under the campaign's own budget always stays.
static json_t *list_frontier(const TargetRequest *request, const Target *leaders) {
    const Row *own =
        winner_find(leaders, NULL, campaign_budget(request->campaign, leaders->shape)).row;
    json_t *frontier = json_array();
    const Row *row, *last = NULL;
    for (double budget = INFINITY; (row = winner_find(leaders, NULL, budget).row);) {
        bool is_step = !last || error_is_clearly_less(row->trial.error, last->trial.error);
        if (is_step || row == own)
            json_array_append_new(frontier,
                                  row_summary_to_json(row, leaders, request->campaign->package));
        last = is_step ? row : last;
        budget = nextafter(row->trial.error, -1);
    }
    return frontier;
}

// The finalists that are on the whole frontier only for their footprint.
static json_t *list_smaller(const TargetRequest *request, const Target *leaders) {
    RowList whole = ranking_whole_frontier(leaders, true),
            steps = ranking_frontier(leaders, INFINITY, true);
    json_t *smaller = json_array();
    for (size_t i = 0, step = 0; i < whole.count; i++) {
        if (step < steps.count && whole.items[i] == steps.items[step])
            step++;
        else if (whole.items[i]->finalist)
            json_array_append_new(
                smaller, row_summary_to_json(whole.items[i], leaders, request->campaign->package));
    }
    free(whole.items);
    free(steps.items);
    return smaller;
}

static json_t *list_ties(const TargetRequest *request, const Target *leaders) {
    json_t *ties = json_array();
    RowList rows = ranking_ties(leaders, request->max_error);
    for (size_t i = 0; i < rows.count; i++)
        json_array_append_new(
            ties, row_summary_to_json(rows.items[i], leaders, request->campaign->package));
    free(rows.items);
    return ties;
}

// The leaders hold the row of least error, unless all failed.
static json_t *explain(const TargetRequest *request, const Target *leaders) {
    AUTO_FREE char *why = ranking_explain_no_winner(leaders, request->max_error);
    bool all_failed =
        request->target_cache->target.row_count && !winner_find(leaders, NULL, INFINITY).row;
    return json_printable(all_failed ? "every trial failed" : why);
}

// An export takes only one of a shape's device variants.
static bool is_taken(Database *database, const TargetRequest *request, bool *taken, Error *error) {
    const Target *own = &request->target_cache->target;
    Results results = {.campaign = *request->campaign};
    bool good = measurements_load_targets(database, &results, false, error);
    size_t variants = 0;
    for (size_t i = 0; i < results.target_count; i++)
        variants += targets_are_alike(&results.targets[i], own);
    for (size_t i = 0; good && variants > 1 && i < results.target_count; i++)
        good = !targets_are_alike(&results.targets[i], own) ||
               measurements_load_leaders(database, &results.targets[i], request->max_error, NULL,
                                         error);
    AUTO_FREE const Target **preferred = device_variants_to_export(&results, request->max_error);
    for (size_t i = 0; i < results.target_count; i++)
        if (results.targets[i].id == own->id)
            *taken = preferred[i]->id == own->id;
    results.campaign = (Campaign){0}; // it was borrowed
    results_free(&results);
    return good;
}

static json_t *describe_winner(const TargetRequest *request, const Target *leaders, bool taken) {
    json_auto_t *default_config = target_default_config(leaders, request->spec);
    Winner winner = winner_find(leaders, default_config, request->max_error);
    json_t *json = winner_to_json(&winner, leaders, request->campaign->package);
    json_object_update_new(
        json,
        json_pack("{sf sb so so so so so}", "max_error", request->max_error, "exported",
                  taken && winner.row && !winner.is_provisional, "why",
                  winner.row ? json_null() : explain(request, leaders), "ties",
                  list_ties(request, leaders), "default",
                  row_summary_to_json(winner.default_row, leaders, request->campaign->package),
                  "frontier", list_frontier(request, leaders), "smaller",
                  list_smaller(request, leaders)));
    if (leaders->objective != METRIC_TIME)
        json_object_set_new(json, "fastest",
                            row_summary_to_json(ranking_fastest(leaders, request->max_error, true),
                                                leaders, request->campaign->package));
    return json;
}

bool show_winner(Call *call, Error *error) {
    TargetRequest request;
    if (!call_target_request(call, &request, error))
        return false;
    const TargetCache *target_cache = request.target_cache;
    json_t *ids = json_array();
    for (size_t i = 0; i < target_cache->leader_count; i++)
        json_array_append_new(ids,
                              json_integer(target_cache->target.rows[target_cache->leaders[i]].id));
    Target leaders = {.shape = json_incref(target_cache->target.shape),
                      .device = target_cache->target.device};
    target_take_objective(&leaders, request.campaign);
    bool taken = false;
    bool good = row_summaries_load(call->database, ids, request.max_error, &leaders, error) &&
                is_taken(call->database, &request, &taken, error) &&
                call_reply(call, 200, describe_winner(&request, &leaders, taken));
    target_free(&leaders);
    return good;
}

// Finalists were timed again in another way, so only the search's times are compared.
bool show_history(Call *call, Error *error) {
    TargetRequest request;
    if (!call_target_request(call, &request, error))
        return false;
    const TargetCache *target_cache = request.target_cache;
    json_t *steps = json_array();
    double best = INFINITY, default_ms = NAN, seconds = 0;
    for (size_t i = 0; i < target_cache->target.row_count; i++) {
        const Row *row = &target_cache->target.rows[i];
        seconds = fmax(seconds, target_cache->notes[i].seconds - target_cache->notes[0].seconds);
        if (target_cache->notes[i].point == target_cache->default_point &&
            status_is_sound(row->trial.status))
            default_ms = row->search_ms;
        if (row->trial.status != STATUS_OK || !(row->search_ms < best))
            continue;
        best = row->search_ms;
        json_array_append_new(steps,
                              json_pack("{sI sf sI sf}", "trial", (json_int_t)i + 1, "seconds",
                                        seconds, "id", (json_int_t)row->id, "ms", best));
    }
    return call_reply(call, 200,
                      json_pack("{sI sf so so}", "trials",
                                (json_int_t)target_cache->target.row_count, "seconds", seconds,
                                "default_ms", json_number_or_null(default_ms), "steps", steps));
}
