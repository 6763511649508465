#include "tuner/coordinator/search_cost.h"

void search_cost_learn(CostScale *scale, const Target *target, const Trial *trial,
                       double max_error) {
    if (!status_is_sound(trial->status))
        return;
    scale->most_per_ms =
        fmax(scale->most_per_ms, trial_metric(trial, target->objective) / trial->ms);
    if (trial->error <= max_error && (scale->least_ms == 0 || trial->ms < scale->least_ms))
        scale->least_ms = trial->ms;
}

bool search_cost_is_too_slow(const CostScale *scale, const Target *target, double ms) {
    return target->objective != METRIC_TIME && scale->least_ms > 0 &&
           !is_within_slowdown(ms, scale->least_ms, target->max_slowdown);
}

double search_cost_of(const CostScale *scale, const Target *target, const Trial *trial) {
    double cost = trial_metric(trial, target->objective);
    if (!isnan(cost) && !search_cost_is_too_slow(scale, target, trial->ms))
        return cost;
    return trial->ms * (scale->most_per_ms > 0 ? scale->most_per_ms : 1);
}
