#include "workers/runner/energy_round.h"

#include "core/base/clock.h"
#include "core/campaign/objective.h"
#include "core/plan/energy_bursts.h"

enum { MOST_BURSTS = 7 };
// A finalist this far behind the leader has lost, and one this close to it would only tie.
static const double OUT_OF_CONTENTION = 0.1, CLOSE = 0.04;

static bool is_within_budget(const EnergyRound *round, size_t index) {
    return round->finalists[index].candidate->trial->error <= round->max_error;
}

static bool is_eligible(const EnergyRound *round, size_t index) {
    const EnergyFinalist *own = &round->finalists[index];
    for (size_t i = 0; i < round->count; i++)
        if (is_within_budget(round, i) &&
            !is_within_slowdown(own->ms, round->finalists[i].ms,
                                own->candidate->runner->settings.max_slowdown))
            return false;
    return is_within_budget(round, index);
}

static Estimate estimate_of(const EnergyRound *round, size_t index) {
    return energy_estimate(&round->finalists[index].energy);
}

// Among the eligible ones, of which `index` is one.
static size_t find_leader(const EnergyRound *round, size_t index) {
    for (size_t i = 0; i < round->count; i++)
        if (is_eligible(round, i) &&
            estimate_of(round, i).median < estimate_of(round, index).median)
            index = i;
    return index;
}

static bool needs_another_burst(const EnergyRound *round, size_t index) {
    if (!is_eligible(round, index))
        return false;
    size_t leader = find_leader(round, index);
    Estimate best = estimate_of(round, leader);
    if (round->finalists[index].energy.joules.count < FEWEST_ENERGY_BURSTS)
        return estimate_of(round, index).low <= best.high * (1 + OUT_OF_CONTENTION);
    for (size_t i = 0; i < round->count; i++)
        if (i != leader && (index == leader || index == i) && is_eligible(round, i) &&
            race_is_unclear(best, estimate_of(round, i), CLOSE))
            return true;
    return false;
}

static double precise_seconds(const EnergyFinalist *finalist) {
    return energy_burst_seconds(PRECISE_ENERGY_SECONDS, finalist->ms / 1e3);
}

static bool add_burst(EnergyRound *round, size_t index, bool is_precise) {
    EnergyFinalist *finalist = &round->finalists[index];
    return energy_add_burst(&finalist->energy, finalist->candidate, index, is_precise,
                            &round->fault) &&
           finalist->candidate->trial->status == STATUS_OK;
}

// A warmer device draws more, so the order reverses on each pass.
bool energy_round_measure(void *context) {
    EnergyRound *round = context;
    double ends = clock_now();
    for (size_t i = 0; i < round->count; i++)
        ends += precise_seconds(&round->finalists[i]);
    for (size_t i = 0; i < round->count; i++) {
        round->finalists[i].energy = (Energy){0};
        if (!add_burst(round, i, ends < round->deadline))
            return false;
    }
    for (size_t pass = 1; pass < MOST_BURSTS; pass++) {
        for (size_t turn = 0; turn < round->count; turn++) {
            size_t index = pass % 2 ? round->count - 1 - turn : turn;
            if (clock_now() + precise_seconds(&round->finalists[index]) < round->deadline &&
                needs_another_burst(round, index) && !add_burst(round, index, true))
                return false;
        }
    }
    return true;
}
