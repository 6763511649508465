// Choosing a few configurations that serve all the shapes of a device nearly as well as each
// shape's own winner.
#pragma once

#include "core/campaign/campaign.h"

typedef struct {
    const Target *target;
    double calls;     // its share of the traffic, or NaN if all shapes count alike
    double max_error; // the loosest budget on its shape
} Demand;

typedef struct {
    json_t *configs;         // the caller's to release
    double loss, worst_loss; // as shares of the best time: overall, and on one shape and budget
    bool proven;             // every set was tried
} Portfolio;

// The finalists of any of the shapes that meet the budget there; one of each program.
json_t *portfolio_candidates(const Demand *demands, size_t count);
// Only a finalist can serve a shape. Fails with ERROR_FAILED if no set that it finds serves every
// shape under every budget that has a winner.
bool portfolio_choose(const Demand *demands, size_t count, const json_t *budgets, size_t most,
                      Portfolio *portfolio, Error *error);
