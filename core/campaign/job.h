// A unit of work for a device, and the settings under which a worker does all of them.
#pragma once

#include "core/campaign/campaign.h"

// Owns its JSON.
typedef struct {
    int64_t id;
    Stage stage;
    json_t *shape;
    json_t *configs; // one, or all the finalists of a final round
    double seconds;  // a final round takes fewer samples to end within this; 0: no limit
} Job;

json_t *job_to_json(const Job *job);
bool job_from_json(const json_t *json, Job *job, Error *error);
void job_free(Job *job);

// Which jobs a worker gives back. Each scope includes those before it.
typedef enum {
    RECALL_TRIALS,   // of the search, but for the defaults'
    RECALL_DEFAULTS, // all of the search
    RECALL_ALL,
} RecallScope;
bool job_is_in_scope(const Job *job, RecallScope scope, const Spec *spec, const Device *device);

typedef struct {
    int64_t seed; // of the inputs
    TimingMode timing;
    Metric objective; // these two as in a Campaign
    double max_slowdown;
    double max_error; // says which finalists deserve most time; NaN as in a Campaign
    double timeout, compile_timeout, reference_timeout; // seconds
} JobSettings;

extern const JobSettings default_job_settings;
// Takes from the campaign all but the timeouts.
void job_settings_adopt(JobSettings *settings, const Campaign *campaign);
json_t *job_settings_to_json(const JobSettings *settings);
JobSettings job_settings_from_json(const json_t *json);
