#include "tuner/coordinator/time_plan.h"

#include <math.h>

#include "core/plan/check_runs.h"
#include "core/plan/energy_bursts.h"

// These follow the runner's stages. What they miss is corrected by the measured scales.
enum { HURRIED_ROUND_RUNS = 6, FULL_ROUND_RUNS = 10, ROUND_VERIFICATIONS = 2 };
// A finalist's bursts and brief timing, by [on_host][is_hurried]. A GPU may be at its power cap.
static const double SAMPLING_SECONDS[2][2] = {{1.0, 0.2}, {0.1, 0.03}};
// A winner that misses its checks is lost, so their estimate gets this margin.
static const double MARGIN = 1.15;

double check_seconds(const StepCosts *costs, double run, bool is_first) {
    double inputs = FRESH_SEEDS + costs->check_shapes, once = run + costs->verification;
    double each_input =
        fmax(FEWEST_CHECKED_RUNS * once, fmin(CHECKED_SECONDS, MOST_CHECKED_RUNS * once));
    double set_up = costs->on_host || is_first ? costs->start + (inputs + 1) * costs->reference : 0;
    return costs->check_scale * (costs->compile + set_up + run + inputs * each_input);
}

static double energy_seconds(const StepCosts *costs, double run, bool is_hurried) {
    if (!costs->measures_energy)
        return 0;
    return is_hurried ? energy_burst_seconds(ROUGH_ENERGY_SECONDS, run)
                      : FEWEST_ENERGY_BURSTS * energy_burst_seconds(PRECISE_ENERGY_SECONDS, run);
}

double round_seconds(const StepCosts *costs, const Contender *finalists, size_t count,
                     bool is_hurried) {
    double seconds = count && costs->on_host ? costs->start + costs->reference : 0;
    for (size_t i = 0; i < count; i++)
        seconds += (is_hurried ? HURRIED_ROUND_RUNS : FULL_ROUND_RUNS) * finalists[i].run +
                   ROUND_VERIFICATIONS * costs->verification +
                   SAMPLING_SECONDS[costs->on_host][is_hurried] +
                   energy_seconds(costs, finalists[i].run, is_hurried);
    return costs->round_scale * seconds;
}

double finals_seconds(const StepCosts *costs, const Contender *finalists, size_t count,
                      bool is_hurried) {
    double seconds = round_seconds(costs, finalists, count, is_hurried);
    for (size_t i = 0, checks = 0; i < count; i++)
        if (!finalists[i].is_checked)
            seconds += check_seconds(costs, finalists[i].run, checks++ == 0);
    return seconds;
}

// A race of two needs few samples, and is worth more than a precise time for one.
size_t finalists_that_fit(const StepCosts *costs, const Contender *contenders, size_t count,
                          size_t fewest, double seconds) {
    size_t fit = fewest < count ? fewest : count;
    while (fit < count && finals_seconds(costs, contenders, fit + 1, fit < 2) <= seconds)
        fit++;
    return fit;
}

static double weight_of(const TargetNeeds *target) {
    return target->share * target->full;
}

TimePlan time_plan_make(const TargetNeeds *targets, size_t count, TimeLeft time) {
    double least = 0, full = 0, longest = 0, trials_out = 0, untried = 0, untried_out = 0;
    bool is_searching = false, lacks_costs = false;
    TimePlan plan = {0};
    for (const TargetNeeds *target = targets; target < targets + count; target++) {
        is_searching |= target->is_searching;
        trials_out += target->trial * (double)target->trials_out;
        if (target->is_untried && target->has_begun) {
            untried_out += MARGIN * target->least;
        } else if (target->is_untried && target->is_searching) {
            untried += target->trial + MARGIN * target->least;
            lacks_costs |= target->trial == 0;
        } else if (target->has_begun) {
            least += MARGIN * target->least;
            longest = fmax(longest, MARGIN * target->least);
            full += target->full;
            plan.weight += weight_of(target);
        }
    }
    // One target's finals mostly follow each other, however many devices there are.
    double devices = fmax(1, time.devices), left = time.left * devices;
    double lanes = fmin(devices, fmax(1, (double)count)), most = time.most_reserved * lanes;
    double needed = fmax(least / lanes, longest) * devices;
    double later = untried + untried_out;
    plan.reserve = fmax(needed, fmin(full, most) * devices / lanes);
    plan.searches_end = left <= (later > 0 ? needed : plan.reserve);
    plan.for_defaults = left - needed - untried_out - trials_out;
    plan.for_trials = lacks_costs ? 0 : left - plan.reserve - later - trials_out;
    double for_finals = time.left * lanes - (is_searching ? later : 0);
    plan.for_extras = fmax(0, (is_searching ? fmin(for_finals, most) : for_finals) - least);
    return plan;
}

static double cost_of_trial(const TargetNeeds *target) {
    return target->trial + (target->has_begun ? 0 : MARGIN * target->least);
}

static bool is_default(const TargetNeeds *target) {
    return target->is_untried && !target->has_begun;
}

bool time_plan_allows_trial(const TimePlan *plan, const TargetNeeds *target) {
    return cost_of_trial(target) < (is_default(target) ? plan->for_defaults : plan->for_trials);
}

void time_plan_book_trial(TimePlan *plan, TargetNeeds *target) {
    plan->for_defaults -= cost_of_trial(target);
    plan->for_trials -= is_default(target) ? 0 : cost_of_trial(target);
    target->has_begun = true;
}

double time_plan_finals_of(const TimePlan *plan, const TargetNeeds *target) {
    double weight = weight_of(target);
    return target->least + plan->for_extras * (weight < plan->weight ? weight / plan->weight : 1);
}

double time_plan_grace(double budget) {
    return fmax(0.05 * budget, 1);
}
