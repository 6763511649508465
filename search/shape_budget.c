#include "search/shape_budget.h"

#include <math.h>

// Guesses, for before there are measurements.
static const double USUAL_FIXED_SECONDS = 0.3, USUAL_TRIAL_SECONDS = 0.05, USUAL_WEIGHT = 0.03;
static const double FIXED_MARGIN = 1.1;
// A search's length, as a multiple of an even share.
static const double SHALLOW = 0.7, DEEP = 2.5, FOR_SUGGESTIONS = 4, LEAST_DEPTH = 0.25,
                    MOST_DEPTH = 6;
static const double FAR = 3; // doublings
static const double LEAST_GAIN = 0.02;
// A shape with nothing valid yet gets this many trials, however short the time is.
enum { TRIALS_AFTER_GAIN = 8, TRIALS_FOR_ANY_RESULT = 8 };

void shape_effort_add_trial(ShapeEffort *effort, double cost, double seconds) {
    // The first trial also pays for the inputs and the reference.
    *(effort->trials++ ? &effort->search_seconds : &effort->fixed_seconds) += seconds;
    if (!(cost > 0) || (effort->best_cost && cost >= effort->best_cost))
        return;
    if (effort->trials > effort->suggested_until &&
        (!effort->best_cost || cost < effort->best_cost * (1 - LEAST_GAIN)))
        effort->last_gain = effort->trials;
    effort->best_cost = cost;
}

void shape_effort_add_suggestions(ShapeEffort *effort, size_t count, size_t pending) {
    size_t before = effort->trials + pending;
    before += !before; // the default
    if (count)
        effort->suggested_until =
            count + (before > effort->suggested_until ? before : effort->suggested_until);
}

void shape_budget_note_end(ShapeBudget *budget, const ShapeEffort *effort) {
    budget->fixed_seconds += effort->fixed_seconds;
    budget->shapes_ended += effort->fixed_seconds > 0;
    budget->weights += effort->weight;
    budget->shapes_weighed += effort->weight > 0;
}

double shape_budget_fixed_seconds(const ShapeBudget *budget) {
    return FIXED_MARGIN * (USUAL_FIXED_SECONDS + budget->fixed_seconds) /
           (double)(1 + budget->shapes_ended);
}

double shape_budget_even_seconds(const ShapeBudget *budget, const ShapeEffort *effort) {
    return budget->seconds_left * effort->share / budget->shares_left;
}

static double depth_by_gain(const ShapeBudget *budget, const ShapeEffort *effort) {
    if (effort->weight ==
        0) // then only a recent gain over the near winners shows that there is more
        return effort->last_gain && effort->trials < effort->last_gain + TRIALS_AFTER_GAIN
                   ? DEEP
                   : SHALLOW;
    double usual = (USUAL_WEIGHT + budget->weights) / (double)(1 + budget->shapes_weighed);
    return fmin(fmax(effort->weight / usual, LEAST_DEPTH), MOST_DEPTH);
}

// Later shapes will start from the winner of one that has no near winners itself.
static double depth_of(const ShapeBudget *budget, const ShapeEffort *effort, size_t pending) {
    double least = effort->trials + pending < effort->suggested_until ? FOR_SUGGESTIONS
                   : effort->distance > FAR || !effort->best_cost     ? DEEP
                                                                      : 0;
    return fmax(least, depth_by_gain(budget, effort));
}

bool shape_budget_allows_trial(const ShapeBudget *budget, const ShapeEffort *effort,
                               size_t pending) {
    // The last shapes have nobody to save time for, so only the deadline ends their searches.
    if (budget->all_have_begun ||
        (!effort->best_cost && !pending && effort->trials < TRIALS_FOR_ANY_RESULT))
        return true;
    // Shapes' costs vary about as much as their mean, and bad luck must not cost the last ones
    // their turn.
    double reserved = (double)budget->shapes_left + 2 * sqrt((double)budget->shapes_left);
    double spare = budget->seconds_left - reserved * shape_budget_fixed_seconds(budget);
    double allowed =
        depth_of(budget, effort, pending) * spare * effort->share / budget->shares_left;
    double each = (USUAL_TRIAL_SECONDS + effort->search_seconds) / fmax(1, (double)effort->trials);
    return effort->search_seconds + (double)pending * each < allowed;
}
