#include "search/surrogate/acquisition.h"

// The largest discount on a candidate's value for its compile time.
static const double COST_WEIGHT = 0.6;

// The score that a trial must beat: the best within the budget, or a poor score if there is none. A
// trial in flight counts with its predicted score, which keeps the next proposal away from it.
static double find_bar(const Rows *rows, const Surrogate *times, const Surrogate *errors,
                       double error_bar) {
    double best = INFINITY, worst = 0;
    for (size_t i = 0; i < rows->count; i++) {
        bool usable = rows->pending[i] || outcome_is_sound(rows->items[i].outcome);
        worst = fmax(worst, times->scores[i]);
        if (usable && (!errors || errors->scores[i] <= error_bar))
            best = fmin(best, times->scores[i]);
    }
    return isfinite(best) ? best : worst;
}

// An upper bound on a standard normal variable's expected gain, which spares most candidates the
// exact one.
static double gain_ceiling(double z) {
    double u = z * z / 2, least_exp = 1 + u * (1 + u * (0.5 + u * (1.0 / 6)));
    return z > 0 ? z + 0.4 : 0.4 / (least_exp * (1 - z + 1.6 * u));
}

// Not for use under an error budget. There the doubt about the errors makes the search explore, and
// more would send it after fast candidates that have little chance of meeting the budget.
static double exploration_of(const Evidence *evidence) {
    const SearchConstants *constants = evidence->settings.constants;
    return evidence->seen.count % 2 ? constants->exploration : constants->second_exploration;
}

Point acquire(const Evidence *evidence, const Rows *rows, const CandidatePool *pool,
              const Surrogate *times, const Surrogate *errors, const CompileCosts *costs,
              double *promise) {
    double aim = evidence_aim(evidence);
    if (!isfinite(aim))
        errors = NULL;
    double error_bar = errors ? (float)score_of_error(evidence, aim) : 0;
    double bar = find_bar(rows, times, errors, error_bar), best_worth = 0;
    double exploration = errors ? 1 : exploration_of(evidence);
    Point best = NO_POINT;
    for (size_t i = 0; i < pool->count; i++) {
        double mean = times->mean[i], deviation = exploration * times->deviation[i],
               z = (bar - mean) / deviation;
        if (deviation * gain_ceiling(z) < best_worth)
            continue;
        double worth = expected_gain(mean, deviation, bar);
        if (errors && worth > best_worth)
            worth *= normal_below((error_bar - errors->mean[i]) / errors->deviation[i]);
        if (!(worth > best_worth) || point_set_has(&evidence->seen, pool->points[i]))
            continue;
        double cost = compile_cost(costs, evidence, pool->points[i]);
        worth *= 1 - COST_WEIGHT * cost / (1 + cost);
        if (worth > best_worth &&
            !evidence_is_doomed(evidence, pool->points[i], pool->planned[i])) {
            best_worth = worth;
            best = pool->points[i];
        }
    }
    *promise = best_worth;
    return best;
}
