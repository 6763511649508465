#include "tuner/sets/shares.h"

#include "export/table/winner.h"

// This much is spread evenly, since a shape that costs little may still be easy to improve.
static const double EVEN_SHARE = 0.1;
static const double FIRST_FINALS_SECONDS = 0.5;
// Python imports PyTorch in a compiler and in two runners before a search has a checked result.
static const double SHORTEST_SECONDS = 1, SHORTEST_GPU_PYTHON_SECONDS = 20;

Budget budget_for_first_pass(const Spec *spec, Budget whole) {
    return (Budget){.trials = 1,
                    .deadline = whole.deadline,
                    .grace = whole.grace,
                    .alone = true,
                    .finals_seconds = spec->shortlist_count ? FIRST_FINALS_SECONDS : 0};
}

bool has_had_first_pass(const Results *results) {
    const Campaign *campaign = &results->campaign;
    bool complete = results->target_count >= json_array_size(campaign->shapes);
    for (size_t i = 0; complete && i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        const Row *winner = winner_in_campaign(campaign, target);
        complete = target->row_count && (!winner || winner->finalist) &&
                   !target_untried_count(target, campaign->package->spec);
    }
    return complete;
}

double shortest_search_seconds(const Spec *spec) {
    return spec->arrays && !spec->traits->on_host ? SHORTEST_GPU_PYTHON_SECONDS : SHORTEST_SECONDS;
}

json_t *shape_costs(const Results *results) {
    const Campaign *campaign = &results->campaign;
    json_auto_t *times = json_object();
    for (size_t i = 0; i < results->target_count; i++) {
        const Row *best = winner_in_campaign(campaign, &results->targets[i]);
        Digest shape = hash_json(results->targets[i].shape);
        double earlier = json_object_get(times, shape.hex) ? json_number_at(times, shape.hex) : 0;
        json_object_set_new(times, shape.hex,
                            json_number_or_null(best ? earlier + best->trial.ms : NAN));
    }
    json_t *costs = json_array(), *shape;
    size_t index;
    json_array_foreach (campaign->shapes, index, shape)
        json_array_append_new(costs,
                              json_number_or_null(json_number_at(times, hash_json(shape).hex) *
                                                  campaign_calls(campaign, shape)));
    return costs;
}

typedef struct {
    double total, highest, count;
} Totals;

// A shape without a winner counts as the costliest does, since a table lacks a row for it.
static Totals add_up(const json_t *costs) {
    Totals totals = {0};
    double unknown = 0;
    for (size_t i = 0; i < json_array_size(costs); i++) {
        size_t index;
        json_t *cost;
        json_array_foreach (json_array_get(costs, i), index, cost) {
            totals.total += json_number_value(cost);
            totals.highest = fmax(totals.highest, json_number_value(cost));
            totals.count++;
            unknown += !json_is_number(cost);
        }
    }
    totals.highest = totals.highest > 0 ? totals.highest : 1;
    totals.total += unknown * totals.highest;
    return totals;
}

static double share_of(const json_t *cost, Totals totals) {
    double own = json_is_number(cost) ? json_number_value(cost) : totals.highest;
    return totals.total > 0 ? EVEN_SHARE / totals.count + (1 - EVEN_SHARE) * own / totals.total
                            : 1 / totals.count;
}

double *shape_shares(const json_t *costs, size_t campaign) {
    Totals totals = add_up(costs);
    const json_t *own = json_array_get(costs, campaign);
    double *shares = allocate(json_array_size(own), sizeof *shares);
    for (size_t i = 0; i < json_array_size(own); i++)
        shares[i] = share_of(json_array_get(own, i), totals);
    return shares;
}

double *campaign_shares(const json_t *costs) {
    Totals totals = add_up(costs);
    double *shares = allocate(json_array_size(costs), sizeof *shares);
    for (size_t i = 0; i < json_array_size(costs); i++)
        for (size_t j = 0; j < json_array_size(json_array_get(costs, i)); j++)
            shares[i] += share_of(json_array_get(json_array_get(costs, i), j), totals);
    return shares;
}
