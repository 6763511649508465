#include "search/surrogate/compile_cost.h"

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
    return exp(value_tallies_excess(&costs->log_times, spec, evidence->settings.compiled, point));
}
