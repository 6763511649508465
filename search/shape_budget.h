// Shares a time budget among shapes that are tuned in turn. Each first tries the winners of near
// shapes, and searches at length only if much may remain to gain.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// What one shape has spent and found. Its owner sets the first three.
typedef struct {
    double share;
    double distance;        // to the nearest shape with a winner; infinity if there is none
    double weight;          // its remaining_gain_weight, or 0 if its search makes no estimate
    size_t suggested_until; // the trials that it has had once the near winners are tried
    size_t trials, last_gain;
    double best_cost; // 0 until a trial meets the error budget
    double search_seconds, fixed_seconds;
} ShapeEffort;

// Its owner keeps the first four up to date. They count the shapes that have not ended.
typedef struct {
    double seconds_left, shares_left;
    size_t shapes_left;
    bool all_have_begun;
    double fixed_seconds; // of the shapes that have ended
    size_t shapes_ended;
    double weights; // of the shapes that have ended with one
    size_t shapes_weighed;
} ShapeBudget;

// `cost` is NaN for a trial that failed or is over the error budget.
void shape_effort_add_trial(ShapeEffort *effort, double cost, double seconds);
void shape_budget_note_end(ShapeBudget *budget, const ShapeEffort *effort);

// What a shape costs with no search: its reference, its default, its checks and its final round.
double shape_budget_fixed_seconds(const ShapeBudget *budget);
// The shape's even part of the time that is left.
double shape_budget_even_seconds(const ShapeBudget *budget, const ShapeEffort *effort);
// Notes that so many winners of near shapes are next, after the `pending` trials.
void shape_effort_add_suggestions(ShapeEffort *effort, size_t count, size_t pending);
// Whether it may start another trial, beside the `pending` ones.
bool shape_budget_allows_trial(const ShapeBudget *budget, const ShapeEffort *effort,
                               size_t pending);
