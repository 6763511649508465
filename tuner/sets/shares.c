#include "tuner/sets/shares.h"

#include "export/table/winner.h"

static const double FIRST_FINALS_SECONDS = 0.5;
// A search has no gain to show before it has opened the GPU, compiled, and checked a finalist.
static const double SHORTEST_SECONDS = 1, SHORTEST_GPU_PYTHON_SECONDS = 10;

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
