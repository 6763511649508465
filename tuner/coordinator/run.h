// One claimed campaign while a coordinator runs it: its tracks on each device model, the jobs that
// wait for a worker, and the results that wait for a commit. It knows nothing of messages.
#pragma once

#include "tuner/coordinator/baseline.h"

typedef struct CampaignRun CampaignRun;

// Owns its job. A lease that was lost with its worker is a suspect: it is leased again alone, so
// that if it is what kills workers, it takes no other lease down with it.
typedef struct {
    Job job;
    Track *track; // NULL for a calibration, which is not stored
    int losses;
} Lease;

// The campaign on one device model, with one compiler and driver.
typedef struct {
    CampaignRun *run;
    Device device;
    Budget budget;
    Track *tracks; // one for each shape
    size_t track_count, next_track;
    Lease *waiting;
    size_t waiting_count;
    bool is_dry;       // it had no job when last asked, and nothing has happened since
    bool wants_recall; // a search has run out of time

    // The scheduler's.
    size_t members, arriving; // sound workers that are ready, and those on their way
    size_t proven, unfed;     // members that have answered; that hold no lease
    size_t held, helper_jobs, compilers_when_asked;
    double usage;        // worker-seconds, over the share
    double last_present; // when a sound worker of the model was last connected

    // Calibration's.
    Job yardstick;
    double reference_ms; // 0 until there is one
    size_t readings_out;
    bool has_new_reading;
} Model;

// All of it is borrowed. `tune` has no orders and no baseline.
typedef struct {
    Database *database;
    const Campaign *campaign;
    int64_t epoch;
    JobSettings settings;
    Budget budget; // its deadline is the latest there may be
    const Orders *orders;
    const Baseline *baseline;
    double spent; // of the orders' seconds, by earlier runs
} RunSetup;

struct CampaignRun {
    RunSetup setup;
    json_t *briefing; // what a worker needs to know of it
    json_t *files;    // digest → bytes, of its parcel
    uint64_t compiled;
    Model **models;
    size_t model_count;
    json_t *batch;
    double spent, allowance, last_tick;
    bool holds_workers;
    Error failure;    // its kind is ERROR_NONE while the run can go on
    char *last_fault; // of a worker's machine, or NULL
};

CampaignRun *run_new(RunSetup setup);
void run_free(CampaignRun *run);                     // accepts NULL
bool run_fail(CampaignRun *run, const Error *error); // keeps the first failure, and returns false

// Whether the campaign can and may be tuned on a device.
bool campaign_suits(const Campaign *campaign, const Orders *orders, const Device *device);
Model *run_find_model(const CampaignRun *run, const Device *device); // or NULL
// Tunes every shape on this device's model too. Gives NULL if the run fails.
Model *run_add_model(CampaignRun *run, const Device *device);
// Lets the searches of the models from `first` on learn from other targets. Call it when all
// results are committed.
bool run_seek_hints(CampaignRun *run, size_t first);

// Gives the model's next job, or one without configurations: ask again after a commit. Suspects
// come first, and only if `suspects_too`.
Lease model_next_lease(Model *model, bool suspects_too);
// Each takes the lease.
void model_requeue(Model *model, Lease lease);
void model_settle(Model *model, Lease lease, const json_t *trials, const char *worker);
// Returns whether the lease has now been lost so often that its configurations are set aside.
bool model_lose_lease(Model *model, Lease lease);

bool run_commit(CampaignRun *run);
// Spends the time budget, and ends the searches that must make way for their finals.
void run_keep_time(CampaignRun *run);
bool run_has_time_for_more(const CampaignRun *run); // models
// Moves a doubted worker's times of the last `seconds` out of the results, and has them measured
// again. Returns how many.
size_t model_set_aside(Model *model, const char *worker, const char *reason, double seconds);

bool model_is_finished(const Model *model);
