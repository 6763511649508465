#include "tuner/hf_model/shares.h"

#include "export/table/winner.h"

// This much is spread evenly, since a shape that costs little may still be easy to improve.
static const double EVEN_SHARE = 0.1;

double part_cost(const Part *part, const Target *target) {
    const Row *best = winner_in_campaign(&part->results.campaign, target);
    return best ? best->trial.ms * json_number_at(part_use(part, target->shape), "calls") : NAN;
}

// On all device types together.
static double shape_cost(const Part *part, size_t shape) {
    double cost = 0;
    for (size_t i = 0; i < part->results.target_count; i++)
        if (json_equal(part->results.targets[i].shape,
                       json_array_get(part->results.campaign.shapes, shape)))
            cost += part_cost(part, &part->results.targets[i]);
    return cost;
}

// A shape without a winner counts as the costliest does, since the header lacks a row for it.
double *workload_shares(const Workload *workload, const Part *part) {
    double total = 0, highest = 0, count = 0, unknown = 0;
    for (size_t i = 0; i < workload->part_count; i++) {
        for (size_t j = 0; j < json_array_size(workload->parts[i].uses); j++) {
            double cost = shape_cost(&workload->parts[i], j);
            total += cost > 0 ? cost : 0;
            highest = fmax(highest, cost);
            unknown += !(cost > 0);
            count++;
        }
    }
    highest = highest > 0 ? highest : 1;
    total += unknown * highest;
    double *shares = allocate(json_array_size(part->uses), sizeof *shares);
    for (size_t i = 0; i < json_array_size(part->uses); i++) {
        double cost = shape_cost(part, i);
        shares[i] = EVEN_SHARE / count + (1 - EVEN_SHARE) * (cost > 0 ? cost : highest) / total;
    }
    return shares;
}
