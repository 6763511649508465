// Holds a campaign on one device type to its time. It learns what jobs cost, makes a time plan at
// every step, and has the target tuners follow it.
#pragma once

#include "tuner/coordinator/target_tuner.h"

// What jobs of one stage took, and what was expected of them.
typedef struct {
    double taken, expected;
} CostTally;

// A zeroed one has no limit until its first step.
typedef struct {
    TimePlan plan;
    bool has_plan;
    StepCosts typical; // of the latest job, for targets that have had none
    CostTally checks, rounds;
    TargetNeeds first_results; // the totals of the targets whose default this run has tried
    size_t first_result_count;
    bool may_force_default; // nothing else can be done, so one is tried though it may not fit
    bool has_refused;       // a trial, since the last step
    bool is_closing;        // the searches have ended, and the finals have the time
    bool is_reopened;       // the finals left time over, which went to the searches
    bool is_over;           // all is finished, and no time is left for more
} Timekeeper;

typedef struct {
    double left;      // seconds until all should be over
    double allowance; // the whole budget
    size_t devices;
    bool has_unopened; // shapes that wait for their turn
} TimeState;

// What the caller must do after a step.
typedef struct {
    bool may_have_jobs;    // ask the target tuners again
    bool recalls_trials;   // from the workers
    bool recalls_defaults; // too
} TimeOrders;

// `tuners` are those that are open.
TimeOrders timekeeper_step(Timekeeper *keeper, TargetTuner *const *tuners, size_t count,
                           TimeState time);
// Whether the tuner may be asked for a job now. If so, the time of its next trial is set aside.
bool timekeeper_admit(Timekeeper *keeper, TargetTuner *tuner);
// Whether one more shape could have its default tried and checked.
bool timekeeper_has_room(const Timekeeper *keeper);
// Call it with each answer, before the tuner absorbs it.
void timekeeper_learn(Timekeeper *keeper, TargetTuner *tuner, const Job *job,
                      const TrialList *trials);
// Whether the searches may yet be taken up again, though every tuner is finished.
bool timekeeper_may_reopen(const Timekeeper *keeper);
// Whether this finished tuner's search may be among them.
bool timekeeper_may_resume(const Timekeeper *keeper, const TargetTuner *tuner);
