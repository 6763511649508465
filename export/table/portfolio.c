#include "export/table/portfolio.h"

#include <stdlib.h>

#include "core/base/json_set.h"
#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"

// If sets * needs is above this, a greedy choice is improved by swaps instead of trying every set.
static const double MOST_EXHAUSTIVE_WORK = 3e8;

// A need is one shape under one budget.
typedef struct {
    size_t candidate_count, need_count;
    double *slowdowns; // [need][candidate]: cost over the best, less one; infinity if it cannot
    double *weights;   // they sum to one
} Problem;

typedef struct {
    size_t unserved;
    double loss, worst_loss;
} Score;

static bool serves(const Target *target, const Row *row, double max_error) {
    return row && row_meets(row, max_error) &&
           (row->finalist || device_is_recorded(&target->device));
}

json_t *portfolio_candidates(const Demand *demands, size_t count) {
    AUTO_JSON_SET JsonSet candidates = {0};
    for (size_t i = 0; i < count; i++) {
        const Target *target = demands[i].target;
        double max_error = demands[i].max_error;
        RowList rows = device_is_recorded(&target->device)
                           ? ranking_frontier(target, max_error, false)
                           : ranking_order(target, true);
        size_t kept = 0;
        for (size_t j = 0; j < rows.count; j++) {
            bool wanted = serves(target, rows.items[j], max_error);
            for (size_t k = 0; wanted && k < kept; k++)
                wanted = !rows_are_same_program(rows.items[k], rows.items[j]);
            if (wanted) {
                rows.items[kept++] = rows.items[j];
                json_set_add(&candidates, json_incref(rows.items[j]->config));
            }
        }
        free(rows.items);
    }
    return candidates.items ? json_incref(candidates.items) : json_array();
}

static void add_need(Problem *problem, const Demand *demand, const json_t *candidates,
                     double max_error) {
    double *slowdowns = problem->slowdowns + problem->need_count * problem->candidate_count;
    double best = INFINITY;
    for (size_t i = 0; i < problem->candidate_count; i++) {
        const Row *row = target_find_row(demand->target, json_array_get(candidates, i));
        slowdowns[i] = serves(demand->target, row, max_error)
                           ? row_cost_or_estimate(demand->target, row)
                           : INFINITY;
        best = fmin(best, slowdowns[i]);
    }
    if (isinf(best))
        return;
    for (size_t i = 0; i < problem->candidate_count; i++)
        slowdowns[i] = slowdowns[i] / best - 1;
    // With traffic the loss is that of the total time, so a long call weighs more.
    problem->weights[problem->need_count++] = isnan(demand->calls) ? 1 : demand->calls * best;
}

static Problem pose(const Demand *demands, size_t count, const json_t *budgets,
                    const json_t *candidates) {
    size_t most_needs = count * json_array_size(budgets), width = json_array_size(candidates);
    Problem problem = {width, 0, allocate(most_needs * width, sizeof(double)),
                       allocate(most_needs, sizeof(double))};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < json_array_size(budgets); j++)
            add_need(&problem, &demands[i], candidates,
                     fmin(json_number_value(json_array_get(budgets, j)), demands[i].max_error));
    double total = 0;
    for (size_t i = 0; i < problem.need_count; i++)
        total += problem.weights[i];
    for (size_t i = 0; total > 0 && i < problem.need_count; i++)
        problem.weights[i] /= total;
    return problem;
}

static Score score(const Problem *problem, const size_t *set, size_t size) {
    Score result = {0};
    for (size_t need = 0; need < problem->need_count; need++) {
        const double *slowdowns = problem->slowdowns + need * problem->candidate_count;
        double least = INFINITY;
        for (size_t i = 0; i < size; i++)
            least = slowdowns[set[i]] < least ? slowdowns[set[i]] : least;
        if (isinf(least)) {
            result.unserved++;
        } else {
            result.loss += problem->weights[need] * least;
            result.worst_loss = fmax(result.worst_loss, least);
        }
    }
    return result;
}

static bool is_better(Score a, Score b) {
    if (a.unserved != b.unserved)
        return a.unserved < b.unserved;
    return a.loss != b.loss ? a.loss < b.loss : a.worst_loss < b.worst_loss;
}

// Puts the best candidate in one place of the set. Returns whether that is another one.
static bool improve_place(const Problem *problem, size_t *set, size_t size, size_t place) {
    size_t before = set[place], best = before;
    Score least = score(problem, set, size);
    for (size_t i = 0; i < problem->candidate_count; i++) {
        set[place] = i;
        Score own = score(problem, set, size);
        if (is_better(own, least)) {
            least = own;
            best = i;
        }
    }
    set[place] = best;
    return best != before;
}

static void choose_greedily(const Problem *problem, size_t *set, size_t size) {
    for (size_t filled = 1; filled <= size; filled++) {
        set[filled - 1] = set[0];
        for (bool improved = true; improved;) {
            improved = false;
            for (size_t place = filled; place-- > 0;)
                improved |= improve_place(problem, set, filled, place);
        }
    }
}

static void try_every_set(const Problem *problem, size_t *best, size_t size) {
    AUTO_FREE size_t *set = allocate(size, sizeof *set);
    Score least = score(problem, best, size);
    for (size_t i = 0; i < size; i++)
        set[i] = i;
    for (size_t moved = size; moved > 0;) {
        Score own = score(problem, set, size);
        if (is_better(own, least)) {
            least = own;
            memcpy(best, set, size * sizeof *set);
        }
        moved = size;
        while (moved > 0 && set[moved - 1] == problem->candidate_count - size + moved - 1)
            moved--;
        for (size_t i = moved; moved > 0 && i <= size; i++)
            set[i - 1] = i == moved ? set[i - 1] + 1 : set[i - 2] + 1;
    }
}

bool portfolio_choose(const Demand *demands, size_t count, const json_t *budgets, size_t most,
                      Portfolio *portfolio, Error *error) {
    json_auto_t *candidates = portfolio_candidates(demands, count);
    Problem problem = pose(demands, count, budgets, candidates);
    size_t size = most < problem.candidate_count ? most : problem.candidate_count;
    AUTO_FREE size_t *set = allocate(size, sizeof *set);
    double work = (double)(problem.need_count * size);
    for (size_t i = 0; i < size; i++)
        work *= (double)(problem.candidate_count - i) / (double)(i + 1);
    choose_greedily(&problem, set, size);
    Score reached = score(&problem, set, size);
    bool perfect = !reached.unserved && reached.worst_loss == 0;
    if (!perfect && work <= MOST_EXHAUSTIVE_WORK)
        try_every_set(&problem, set, size);
    reached = score(&problem, set, size);
    *portfolio = (Portfolio){json_array(), reached.loss, reached.worst_loss,
                             perfect || work <= MOST_EXHAUSTIVE_WORK};
    for (size_t i = 0; i < size; i++)
        json_array_intern(portfolio->configs, json_incref(json_array_get(candidates, set[i])));
    free(problem.slowdowns);
    free(problem.weights);
    return !reached.unserved ||
           fail(error, ERROR_FAILED,
                "--max-configs %zu is too few on %s: the best set leaves %zu of %zu shapes and "
                "budgets with no configuration",
                most, demands[0].target->device.name, reached.unserved, problem.need_count);
}
