// The course of one target through a campaign: the search, then the finalists' checks, then final
// rounds. All of it is rebuilt from the database, so a campaign can stop anywhere and resume.
#pragma once

#include "core/base/json_set.h"
#include "core/campaign/submit_options.h"
#include "db/measurements.h"
#include "search/shape_budget.h"
#include "tuner/coordinator/culprits.h"
#include "tuner/coordinator/search_hints.h"
#include "tuner/coordinator/time_plan.h"

typedef struct {
    int64_t trials;        // for each target, counting those already stored; 0: no limit
    double deadline;       // by clock_now; infinity: no limit
    int64_t give_up_after; // failures, spread over the space, with nothing working; 0: never
    int64_t patience;      // trials without a gain; 0: no limit
    size_t compilers;      // on all of the device type's workers together
    bool frontier;         // spend it on every error budget
    bool alone;            // take no hints from other targets
    // If not NULL there is no search: by each device's name, configurations to make finalists of.
    const json_t *required;
    const double *shares;  // if not NULL: for each shape, its part of the search's effort
    double grace;          // the seconds after the deadline at which the work in hand is cut off
    double finals_seconds; // the most for the finals of each target, beyond the least; 0: no limit
} Budget;

Budget budget_from_options(const SubmitOptions *submit_options, double deadline);

enum { MOST_CONTENDERS = 16 };

// What the tuner and the timekeeper tell each other.
typedef struct {
    // The tuner's.
    Contender contenders[MOST_CONTENDERS]; // the best first
    size_t contender_count, fewest;        // `fewest` of them must be finalists
    size_t checks_done;                    // in this run
    bool has_default, has_winner;          // a result for it; one that a round has timed
    bool awaits_finals;
    bool was_cut_short; // its search would go on if there were time
    bool skips_default; // for lack of time

    // The timekeeper's.
    StepCosts costs;
    bool has_costs, has_needs, is_counted;
    double trial_seconds; // the total of `timed_trials`, on the device
    size_t timed_trials;
    TargetNeeds needs;
    double finals_seconds; // for what is left of its finals
    double finals_spent;

    // The run's.
    double most_finals_seconds; // however much time the plan has
} TargetTime;

// What a tuner has in common with those of the other shapes with its tuning key. They need one
// configuration, so each also times the others' leaders.
typedef struct {
    json_t *value;       // NULL if the spec has no tuning key
    json_t *best_listed; // its own best of the shortlist, or NULL
    double best_listed_cost;
    json_t *leaders;    // of the others
    bool awaits_others; // whose searches have not ended
    bool is_planned;    // it has asked for the leaders that it lacks
} SharedKey;

// Others may read it. It points into itself, so it cannot be moved once open.
typedef struct {
    const Campaign *campaign;
    const Budget *budget;
    Target target; // holds rows only after the search
    Space space;
    Search *search;
    SearchHints search_hints;
    double max_error;                // of its shape
    json_t *default_config;          // NULL if none is valid here
    JsonSet shortlist;               // the part of the spec's that is valid here
    json_t *untried;                 // of that: neither measured nor proposed
    size_t shape_index;              // among the campaign's
    bool takes_turns;                // with many other shapes
    const ShapeBudget *shape_budget; // NULL unless they share a time budget
    ShapeEffort effort;
    bool takes_suggestions;    // the winners of near shapes
    uint64_t next_suggestions; // are due after so many trials

    bool searching, gave_up, lost_patience, out_of_time, finished;
    bool is_preparing; // it gave no job when last asked, but will if it is asked again soon
    uint64_t search_goal;
    uint64_t goal; // the trials that the search will end with, or 0 if that is not known
    uint64_t measured, failed;
    double busy_ms, compile_ms; // the totals of those measured
    size_t in_flight;           // jobs handed out and not yet answered
    double best_cost, best_ms;  // of the best within the budget; infinity and NaN before any
    json_t *best_config;
    json_t *postponed; // proposals that were recalled for lack of time
    TargetTime time;

    SharedKey key;

    json_t *required; // configurations that must be finalists, or NULL
    json_t *drift;    // how the rows of a baseline fared, once they were timed
    bool is_judged;   // against the baseline

    json_t **queue; // the configurations of each job that waits
    size_t queue_length;
    Stage queue_stage;
    bool search_is_judged; // by an earlier run, so only required configurations become finalists
    bool repeats_round;
    int round, rounds_held;
    Culprits *culprits; // while those of a failed round are sought
} TargetTuner;

typedef struct {
    const Campaign *campaign;
    int64_t epoch;
    size_t shape_index;
    int64_t target;
    const Device *device;
    const Budget *budget;
    json_t *required;  // if not NULL, there is no search
    uint64_t compiled; // from package_compiled_parameters
    bool is_empty;     // the target has no measurements
    bool takes_turns;
} TargetSetup;

// Borrows the campaign and the budget. Close the target tuner either way.
bool target_tuner_open(TargetTuner *tuner, Database *database, const TargetSetup *setup,
                       Error *error);
void target_tuner_close(TargetTuner *tuner);

// Gives a job without an id, or one without configurations if there is none just now. If none is in
// flight, every answer so far must have been committed.
bool target_tuner_next_job(TargetTuner *tuner, Database *database, Job *job, Error *error);
// Adds the result of a job to the batch. It may fail or annotate the trials.
void target_tuner_absorb(TargetTuner *tuner, const Job *job, TrialList *trials,
                         MeasurementBatch *batch);
// Counts a job and its answer against the shape's part of the time.
void target_tuner_charge(TargetTuner *tuner, const Job *job, const TrialList *trials,
                         double seconds);
// Shows the target tuner the answer to a job of another target tuner of the campaign.
void target_tuner_overhear(TargetTuner *tuner, const TargetTuner *other, const Job *job,
                           const TrialList *trials);

// Tells the tuner how the open ones of its device type with its tuning key stand.
void target_tuner_meet_sharers(TargetTuner *tuner, TargetTuner *const *open, size_t count);

// These may take a finished target tuner up again.
void target_tuner_resume_search(TargetTuner *tuner);
void target_tuner_repeat_round(TargetTuner *tuner);
// Stored measurements of it were set aside, so its finals must be planned anew.
void target_tuner_doubt_finals(TargetTuner *tuner);
// Gives the job that measures a configuration of the search again.
Job target_tuner_take_back(TargetTuner *tuner, json_t *config, bool had_failed);

// About how many milliseconds of the device type's time its search has taken, with the trials in
// flight.
double target_tuner_effort(const TargetTuner *tuner);
bool target_tuner_is_untried(const TargetTuner *tuner); // its default has no result
bool target_tuner_has_spent_its_trials(const TargetTuner *tuner);
// Ends the search. The default is still tried, unless `default_too`.
void target_tuner_run_out_of_time(TargetTuner *tuner, bool default_too);
void target_tuner_regain_time(TargetTuner *tuner); // undoes that
