#include "search/cost_shares.h"

#include <math.h>

#include "core/base/json.h"

// This much is spread evenly, since a shape that costs little may still be easy to improve.
static const double EVEN_SHARE = 0.1;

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
