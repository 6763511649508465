// What a submission asks of the fleet, apart from the campaign itself. Submitting the same name
// again may change any of it.
#pragma once

#include "core/campaign/job.h"

// Owns its JSON and its text.
typedef struct {
    int64_t priority;         // a higher one is served first, whatever the shares
    int64_t share;            // of the workers, among campaigns of the same priority
    int64_t trials, patience; // for each target; 0: no limit
    int64_t give_up_after;    // 0: never
    double seconds;           // for which it may hold workers; infinity: no limit
    bool frontier, alone;
    JobSettings settings; // only its timeouts
    json_t *devices;      // texts, each part of a device's name or an architecture; empty: any
    char *baseline;       // a release, or NULL
    double drift_percent; // a released row is slower if it lost this much, beyond the noise
    double pace;          // the seconds that each trial of a recording lasts
    char *set;            // campaigns with the same text share `seconds` and `share`; or NULL
    int64_t set_size;     // how many those are
} SubmitOptions;

SubmitOptions submit_options_default(void);
json_t *submit_options_to_json(const SubmitOptions *submit_options);
// Members that are absent or null keep their defaults. Free the options either way.
bool submit_options_from_json(const json_t *json, SubmitOptions *submit_options, Error *error);
void submit_options_free(SubmitOptions *submit_options);

// Whether one of the texts in `devices` means this device.
bool device_answers_to(const Device *device, const char *text);
bool submit_options_allow_device(const SubmitOptions *submit_options, const Device *device);
