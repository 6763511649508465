// What a target's finals will cost, and how the time that is left is divided between the searches
// and the finals. It reads no clock. All times are in seconds.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A configuration that may become a finalist.
typedef struct {
    double run; // one run of it
    bool is_checked;
} Contender;

// What the steps of a job were measured to take on one shape.
typedef struct {
    double start;        // of a runner
    double reference;    // filling one set of inputs, and running the reference on it
    double verification; // of one run's outputs
    double compile;      // of the binaries that one check needs
    double check_shapes; // how many a finalist is run on
    bool on_host, measures_energy;
    // What this run's checks and rounds took, over what was expected of them.
    double check_scale, round_scale;
} StepCosts;

// On a GPU, only the first of a shape's checks pays for the runner and the references.
double check_seconds(const StepCosts *costs, double run, bool is_first);
// A hurried round takes the fewest samples.
double round_seconds(const StepCosts *costs, const Contender *finalists, size_t count,
                     bool is_hurried);
// The checks that the finalists lack, and their round.
double finals_seconds(const StepCosts *costs, const Contender *finalists, size_t count,
                      bool is_hurried);
// How many of the contenders, from the first, can be finalists in that time. Never under `fewest`.
size_t finalists_that_fit(const StepCosts *costs, const Contender *contenders, size_t count,
                          size_t fewest, double seconds);

// What one target asks of the time.
typedef struct {
    double least, full; // its finals, with the fewest finalists and samples and with all
    double trial;       // one more trial
    double share;       // its importance, above 0
    bool is_untried;    // its default has no result, so its costs are guesses
    bool has_begun;     // it has a job out, or a result that no round has judged
    bool is_searching;
    size_t trials_out;
} TargetNeeds;

typedef struct {
    double left;          // until all should be over
    double most_reserved; // for finals beyond the least
    double devices;       // that work on these targets
} TimeLeft;

// In seconds of all the devices together.
typedef struct {
    double reserve;      // kept from the searches, for the finals
    bool searches_end;   // no more than that is left
    double for_defaults; // free for the untried targets
    double for_trials;   // free for further trials, once every target has a checked default
    double for_extras;   // for finals beyond the least
    double weight;       // of all the finals
} TimePlan;

// A checked winner for each target comes first, then fuller finals, and then more trials.
TimePlan time_plan_make(const TargetNeeds *targets, size_t count, TimeLeft time);
bool time_plan_allows_trial(const TimePlan *plan, const TargetNeeds *target);
// Sets aside the time for a trial that the plan allows, and for the finals that it makes due.
void time_plan_book_trial(TimePlan *plan, TargetNeeds *target);
double time_plan_finals_of(const TimePlan *plan, const TargetNeeds *target);

// How long after the end of a budget the work in hand is cut off. The rest of what a run may be
// late by, which is 10% or 2 s, is for ending it.
double time_plan_grace(double budget);
