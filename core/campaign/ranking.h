// Choosing among the rows of one target, by its objective. Finalists were checked harder and timed
// side by side, so where any of them meets a budget, no other row is considered.
//
// Under an objective other than time, "least cost" is among the rows within the target's
// `max_slowdown` of the fastest. The slower rows follow, ranked among themselves in the same way.
#pragma once

#include "core/campaign/campaign.h"

// Pointers into a target's rows. The caller frees `items`.
typedef struct {
    const Row **items;
    size_t count;
} RowList;

double row_cost(const Target *target, const Row *row); // its value of the objective
// The same, but a row that was too slow to be measured counts as drawing the most that any drew.
double row_cost_or_estimate(const Target *target, const Row *row);
bool row_meets(const Row *row, double max_error);
bool rows_are_same_program(const Row *a, const Row *b);
// Whether `other` is close behind, and the measurements cannot show it to be slower.
bool trials_tie(const Trial *best, const Trial *other);
bool trials_tie_in(Metric metric, const Trial *best, const Trial *other);

// Whether `lead` is less than `standing` by more than the noise of either.
bool is_clear_gain(MetricValue lead, MetricValue standing);
// Whether the shortlist has it, and it ran, but its results were wrong or over the budget.
bool row_is_listed_but_wrong(const Row *row, double max_error);
char *row_describe_wrong(const Row *row); // of such a row. The caller frees it

// The fastest row within the budget, or NULL.
const Row *ranking_fastest(const Target *target, double max_error, bool prefer_finalists);
// Whether a trial is fast enough beside that row to win. Under the time objective, any is.
bool ranking_allows(const Target *target, const Row *fastest, const Trial *trial);
// The best row of the shortlist within the budget, or NULL.
const Row *ranking_incumbent(const Target *target, double max_error);
// The row of least cost within the budget, or NULL. The incumbent counts as that unless it is
// clearly beaten. The row may be unchecked, so this is for choosing
// what to measure or keep. To report a winner, ask export/table/winner.h.
const Row *ranking_winner(const Target *target, double max_error);
// The winner, then each costlier row whose error is clearly less than that of the one before.
RowList ranking_frontier(const Target *target, double max_error, bool prefer_finalists);
// That frontier with no limit on the error, and among its rows those that earn a place by their
// footprint: against each row before them, their error or their footprint is clearly less.
RowList ranking_whole_frontier(const Target *target, bool prefer_finalists);
// Sets `frontier` in the rows on each target's whole frontier, and in its winner.
void ranking_mark_frontiers(Results *results);
// The other finalists within the budget that tie with the winner.
RowList ranking_ties(const Target *target, double max_error);
// Every row: by status, finalists first if asked, then least cost first.
RowList ranking_order(const Target *target, bool prefer_finalists);

// Why no row meets the budget: the least error, or the commonest failure. The caller frees it.
char *ranking_explain_no_winner(const Target *target, double max_error);
