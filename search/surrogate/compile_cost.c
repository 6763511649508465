#include "search/surrogate/compile_cost.h"

// The mean of a value with few trials is pulled towards the overall mean.
static const double DOUBT = 2;

void compile_costs_update(CompileCosts *costs, const Evidence *evidence) {
    const Spec *spec = evidence->space->spec;
    for (; costs->results_counted < evidence->own.count; costs->results_counted++) {
        const Observation *result = &evidence->own.items[costs->results_counted];
        if (result->outcome.compile_ms > 0)
            value_tallies_add(&costs->log_times, spec, result->point,
                              log(result->outcome.compile_ms));
    }
}

void compile_costs_free(CompileCosts *costs) {
    value_tallies_free(&costs->log_times);
}

double compile_cost(const CompileCosts *costs, const Evidence *evidence, Point point) {
    const Spec *spec = evidence->space->spec;
    if (point_set_has(&evidence->binaries, evidence_binary_of(evidence, point)))
        return 0;
    ValueTally tallies[MOST_PARAMETERS];
    value_tallies_find(&costs->log_times, spec, point, tallies);
    double usual = costs->log_times.all.sum / fmax(costs->log_times.all.count, 1), excess = 0;
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (evidence->settings.compiled >> i & 1)
            excess += (tallies[i].sum - usual * tallies[i].count) / (tallies[i].count + DOUBT);
    return exp(excess);
}
