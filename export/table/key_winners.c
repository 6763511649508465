#include "export/table/key_winners.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/spec/shape_use.h"
#include "export/table/winner.h"

// One configuration over all of a key's targets.
typedef struct {
    const json_t *config; // NULL: there is none
    double ms;
    MetricValue cost;
    bool is_shortlisted; // on every target
    bool is_finalist;    // on some
} Total;

// A shape that is never called still decides among configurations, if no other does.
static const double FEWEST_CALLS = 1e-9;

static Total total_of(const Campaign *campaign, const KeyWinner *key, const json_t *config) {
    Total total = {config, .is_shortlisted = true};
    bool is_checked = false; // a check covers the other shapes of the key
    for (size_t i = 0; i < key->count; i++) {
        const Target *target = key->targets[i];
        const Row *row = target_find_row(target, config);
        if (!row || !row_meets(row, campaign_budget(campaign, target->shape)))
            return (Total){0};
        const Trial *trial = &row->trial;
        double calls = fmax(campaign_calls(campaign, target->shape), FEWEST_CALLS);
        MetricValue own = trial->metrics[target->objective];
        own.value = row_cost_or_estimate(target, row);
        total.ms += calls * trial->ms;
        total.cost.value += calls * own.value;
        total.cost.low += calls * fmin(own.low, own.value);
        total.cost.high += calls * fmax(own.high, own.value);
        total.is_shortlisted &= trial->shortlisted;
        total.is_finalist |= row->finalist;
        is_checked |= row_is_exportable(target, row);
    }
    return is_checked ? total : (Total){0};
}

static bool is_better(Total total, Total best) {
    if (!total.config || !best.config)
        return total.config;
    return total.is_finalist != best.is_finalist ? total.is_finalist
                                                 : total.cost.value < best.cost.value;
}

// Of the configurations that serve all of the key's targets, finalists first.
static double least_ms(const Campaign *campaign, const KeyWinner *key) {
    Total fastest = {0};
    const Target *first = key->targets[0];
    for (size_t i = 0; i < first->row_count; i++) {
        Total total = total_of(campaign, key, first->rows[i].config);
        total.cost.value = total.ms;
        fastest = is_better(total, fastest) ? total : fastest;
    }
    return fastest.ms;
}

static void choose_for_several(const Campaign *campaign, KeyWinner *key) {
    Total best = {0}, incumbent = {0};
    const Target *first = key->targets[0];
    double fastest_ms = campaign->objective == METRIC_TIME ? INFINITY : least_ms(campaign, key);
    for (size_t i = 0; i < first->row_count; i++) {
        Total total = total_of(campaign, key, first->rows[i].config);
        if (!is_within_slowdown(total.ms, fastest_ms, campaign->max_slowdown))
            continue;
        best = is_better(total, best) ? total : best;
        incumbent = total.is_shortlisted && is_better(total, incumbent) ? total : incumbent;
    }
    if (incumbent.config && !is_clear_gain(best.cost, incumbent.cost))
        best = incumbent;
    key->config = best.config;
    key->incumbent_config = incumbent.config;
    key->ms = best.config ? best.ms : NAN;
    key->incumbent_ms = incumbent.config ? incumbent.ms : NAN;
}

static void choose_for_one(const Campaign *campaign, KeyWinner *key) {
    const Target *target = key->targets[0];
    Winner winner = winner_find(target, NULL, campaign_budget(campaign, target->shape));
    const Row *row = winner.is_provisional ? NULL : winner.row;
    double calls = campaign_calls(campaign, target->shape);
    key->config = row ? row->config : NULL;
    key->incumbent_config = winner.incumbent ? winner.incumbent->config : NULL;
    key->ms = row ? calls * row->trial.ms : NAN;
    key->incumbent_ms = winner.incumbent ? calls * winner.incumbent->trial.ms : NAN;
}

static bool is_complete(const Spec *spec, const KeyWinner *key) {
    json_auto_t *others = shapes_sharing_key(spec, key->targets[0]->shape);
    bool complete = key->count > json_array_size(others);
    for (size_t i = 0; complete && i < key->count; i++)
        complete = !target_untried_count(key->targets[i], spec);
    return complete;
}

KeyWinners key_winners_find(const Results *results) {
    const Spec *spec = results->campaign.package->spec;
    KeyWinners winners = {0};
    json_auto_t *places = json_object();
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        json_t *key = shape_tuning_key(spec, target->shape);
        json_auto_t *parts = json_pack("[oo]", device_model_to_json(&target->device),
                                       key ? key : json_pack("{sO}", "shape", target->shape));
        Digest digest = hash_json(parts);
        size_t place = json_object_get(places, digest.hex)
                           ? (size_t)json_integer_at(places, digest.hex)
                           : winners.count;
        json_object_set_new(places, digest.hex, json_integer((json_int_t)place));
        if (place >= winners.count)
            *APPEND(winners.items, winners.count) = (KeyWinner){0};
        KeyWinner *winner = &winners.items[place];
        *APPEND(winner->targets, winner->count) = target;
    }
    for (size_t i = 0; i < winners.count; i++) {
        KeyWinner *key = &winners.items[i];
        (key->count > 1 ? choose_for_several : choose_for_one)(&results->campaign, key);
        key->is_shortlisted = key->config && json_equal(key->config, key->incumbent_config);
        key->is_complete = is_complete(spec, key);
    }
    return winners;
}

void key_winners_free(KeyWinners *winners) {
    for (size_t i = 0; i < winners->count; i++)
        free(winners->items[i].targets);
    free(winners->items);
    *winners = (KeyWinners){0};
}
