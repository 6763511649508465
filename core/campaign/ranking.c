#include "core/campaign/ranking.h"

#include <stdlib.h>

#include "core/plan/accuracy.h"
#include "core/plan/footprint.h"

// Values this close are a tie however narrow their intervals, since such a lead does not repeat.
static const double RESOLUTION = 0.005;
// A lead over the incumbent is the largest of many, so it must be larger.
static const double LEAST_GAIN = 0.01;
// No tie is wider than this, however wide the intervals are.
static const double CLOSE = 0.04;

bool row_meets(const Row *row, double max_error) {
    return status_is_sound(row->trial.status) && row->trial.error <= max_error;
}

bool rows_are_same_program(const Row *a, const Row *b) {
    const char *ours = a->trial.program, *theirs = b->trial.program;
    return a == b || (ours && theirs && string_equal(ours, theirs));
}

bool trials_tie_in(Metric metric, const Trial *best, const Trial *other) {
    MetricValue lead = best->metrics[metric], next = other->metrics[metric];
    bool either_way = metric == METRIC_TIME && (other->brief_ms <= best->brief_ms ||
                                                other->sustained_ms <= best->sustained_ms);
    return next.value <= lead.value * (1 + RESOLUTION) ||
           (next.value <= lead.value * (1 + CLOSE) && (next.low <= lead.high || either_way));
}

bool trials_tie(const Trial *best, const Trial *other) {
    return trials_tie_in(METRIC_TIME, best, other);
}

bool is_clear_gain(MetricValue lead, MetricValue standing) {
    return lead.value * (1 + LEAST_GAIN) < standing.value && !(standing.low <= lead.high);
}

bool row_is_listed_but_wrong(const Row *row, double max_error) {
    return row->trial.shortlisted && !row_meets(row, max_error) &&
           (row->trial.status == STATUS_WRONG || status_is_sound(row->trial.status));
}

char *row_describe_wrong(const Row *row) {
    return row->trial.status == STATUS_WRONG ? trial_headline(&row->trial)
                                             : string_printf("its error is %.2g", row->trial.error);
}

double row_cost(const Target *target, const Row *row) {
    return trial_metric(&row->trial, target->objective);
}

double row_cost_or_estimate(const Target *target, const Row *row) {
    double cost = row_cost(target, row), most_per_ms = NAN;
    for (size_t i = 0; isnan(cost) && i < target->row_count; i++)
        most_per_ms =
            fmax(most_per_ms, row_cost(target, &target->rows[i]) / target->rows[i].trial.ms);
    return isnan(cost) ? row->trial.ms * most_per_ms : cost;
}

const Row *ranking_fastest(const Target *target, double max_error, bool prefer_finalists) {
    const Row *fastest = NULL;
    for (const Row *row = target->rows; row < target->rows + target->row_count; row++)
        if (row_meets(row, max_error) &&
            (!fastest || (prefer_finalists && row->finalist != fastest->finalist
                              ? row->finalist
                              : row->trial.ms < fastest->trial.ms)))
            fastest = row;
    return fastest;
}

bool ranking_allows(const Target *target, const Row *fastest, const Trial *trial) {
    return target->objective == METRIC_TIME || !fastest ||
           is_within_slowdown(trial->ms, fastest->trial.ms, target->max_slowdown);
}

typedef struct {
    const Target *target;
    bool prefer_finalists;
} Order;

static int by_cost(const void *first, const void *second, void *context) {
    const Target *target = ((const Order *)context)->target;
    const Row *a = *(const Row *const *)first, *b = *(const Row *const *)second;
    int order = real_compare(row_cost(target, a), row_cost(target, b));
    order = order ? order : real_compare(a->trial.ms, b->trial.ms);
    order = order ? order : real_compare(a->trial.error, b->trial.error);
    return order ? order : (a > b) - (a < b);
}

// In bands: the rows within the bound of the fastest, then those within the bound of the fastest
// that is left, and so on.
static void sort_by_cost(const Target *target, RowList list) {
    Order by_time = {.target = &(Target){.objective = METRIC_TIME}};
    qsort_r(list.items, list.count, sizeof(Row *), by_cost, &by_time);
    if (target->objective == METRIC_TIME)
        return;
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (++end < list.count &&
               ranking_allows(target, list.items[first], &list.items[end]->trial))
            continue;
        qsort_r(list.items + first, end - first, sizeof(Row *), by_cost,
                &(Order){.target = target});
    }
}

static int by_status(const Row *a, const Row *b, bool prefer_finalists) {
    if (a->trial.status != b->trial.status)
        return (int)a->trial.status - (int)b->trial.status;
    return prefer_finalists ? b->finalist - a->finalist : 0;
}

static int by_status_and_cost(const void *first, const void *second, void *context) {
    int order = by_status(*(const Row *const *)first, *(const Row *const *)second,
                          ((const Order *)context)->prefer_finalists);
    return order ? order : by_cost(first, second, context);
}

RowList ranking_order(const Target *target, bool prefer_finalists) {
    RowList list = {allocate(target->row_count, sizeof(Row *)), target->row_count};
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = &target->rows[i];
    qsort_r(list.items, list.count, sizeof(Row *), by_status_and_cost,
            &(Order){target, prefer_finalists});
    if (target->objective == METRIC_TIME)
        return list;
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (++end < list.count &&
               by_status(list.items[first], list.items[end], prefer_finalists) == 0)
            continue;
        sort_by_cost(target, (RowList){list.items + first, end - first});
    }
    return list;
}

static void favour_incumbent(const Target *target, RowList list, const Row *fastest) {
    size_t place = 0;
    while (place < list.count && !list.items[place]->trial.shortlisted)
        place++;
    if (place == list.count)
        return;
    const Row *incumbent = list.items[place];
    const Trial *lead = &list.items[0]->trial, *standing = &incumbent->trial;
    Metric metric = target->objective;
    if (isnan(standing->metrics[metric].value) || !ranking_allows(target, fastest, standing))
        return;
    if (is_clear_gain(lead->metrics[metric], standing->metrics[metric]) &&
        !trials_tie_in(metric, lead, standing))
        return;
    for (; place; place--)
        list.items[place] = list.items[place - 1];
    list.items[0] = incumbent;
}

static RowList contenders(const Target *target, double max_error, bool prefer_finalists) {
    bool only_finalists = false;
    for (size_t i = 0; prefer_finalists && i < target->row_count; i++)
        only_finalists |= target->rows[i].finalist && row_meets(&target->rows[i], max_error);
    RowList list = {allocate(target->row_count, sizeof(Row *)), 0};
    for (size_t i = 0; i < target->row_count; i++)
        if (row_meets(&target->rows[i], max_error) && (target->rows[i].finalist || !only_finalists))
            list.items[list.count++] = &target->rows[i];
    sort_by_cost(target, list);
    favour_incumbent(target, list, ranking_fastest(target, max_error, prefer_finalists));
    return list;
}

const Row *ranking_incumbent(const Target *target, double max_error) {
    const Row *best = NULL;
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (row->trial.shortlisted && row_meets(row, max_error) &&
            (!best || (row->finalist != best->finalist
                           ? row->finalist
                           : by_cost(&row, &best, &(Order){.target = target}) < 0)))
            best = row;
    }
    return best;
}

const Row *ranking_winner(const Target *target, double max_error) {
    RowList list = contenders(target, max_error, true);
    const Row *winner = list.count ? list.items[0] : NULL;
    free(list.items);
    return winner;
}

RowList ranking_frontier(const Target *target, double max_error, bool prefer_finalists) {
    RowList list = contenders(target, max_error, prefer_finalists);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++)
        if (kept == 0 ||
            error_is_clearly_less(list.items[i]->trial.error, list.items[kept - 1]->trial.error))
            list.items[kept++] = list.items[i];
    list.count = kept;
    return list;
}

static bool beats_each(const Trial *trial, const Row *const *others, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!error_is_clearly_less(trial->error, others[i]->trial.error) &&
            !footprint_is_clearly_less(trial->footprint_bytes, others[i]->trial.footprint_bytes))
            return false;
    return true;
}

RowList ranking_whole_frontier(const Target *target, bool prefer_finalists) {
    RowList list = contenders(target, INFINITY, prefer_finalists);
    double step_error = INFINITY;
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        const Trial *trial = &list.items[i]->trial;
        bool is_step = !kept || error_is_clearly_less(trial->error, step_error);
        step_error = is_step ? trial->error : step_error;
        if (is_step || (trial->footprint_bytes && beats_each(trial, list.items, kept)))
            list.items[kept++] = list.items[i];
    }
    list.count = kept;
    return list;
}

void ranking_mark_frontiers(Results *results) {
    for (size_t i = 0; i < results->target_count; i++) {
        Target *target = &results->targets[i];
        RowList frontier = ranking_whole_frontier(target, true);
        for (size_t j = 0; j < frontier.count; j++)
            target->rows[frontier.items[j] - target->rows].frontier = true;
        free(frontier.items);
        // The budget may fall between two errors that the frontier does not tell apart.
        const Row *winner =
            ranking_winner(target, campaign_budget(&results->campaign, target->shape));
        if (winner && winner->finalist)
            target->rows[winner - target->rows].frontier = true;
    }
}

RowList ranking_ties(const Target *target, double max_error) {
    RowList list = contenders(target, max_error, true);
    const Row *winner = list.count ? list.items[0] : NULL;
    const Row *fastest = ranking_fastest(target, max_error, true);
    size_t kept = 0;
    for (size_t i = 1; winner && winner->finalist && i < list.count; i++)
        if (trials_tie_in(target->objective, &winner->trial, &list.items[i]->trial) &&
            ranking_allows(target, fastest, &list.items[i]->trial))
            list.items[kept++] = list.items[i];
    list.count = kept;
    return list;
}

char *ranking_explain_no_winner(const Target *target, double max_error) {
    json_auto_t *counts = json_object();
    const Trial *commonest = NULL;
    json_int_t most = 0;
    double least_error = INFINITY;
    for (size_t i = 0; i < target->row_count; i++) {
        const Trial *trial = &target->rows[i].trial;
        if (status_is_sound(trial->status)) {
            least_error = fmin(least_error, trial->error);
            continue;
        }
        AUTO_FREE char *cause = trial_cause(trial);
        json_int_t count = json_integer_at(counts, cause) + 1;
        json_object_set_new(counts, cause, json_integer(count));
        if (count > most) {
            most = count;
            commonest = trial;
        }
    }
    if (isfinite(least_error))
        return string_printf("the least error is %.3g, over the budget of %g (see --max-error)",
                             least_error, max_error);
    if (!commonest)
        return string_copy("no trial has finished");
    AUTO_FREE char *headline = trial_headline(commonest);
    return string_printf("every trial failed; the commonest cause (%lld of %zu) is %s: %s", most,
                         target->row_count, status_names[commonest->status], headline);
}
