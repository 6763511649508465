// What a submission asks of the fleet, apart from the campaign itself. Submitting the same name
// again may change any of it.
#pragma once

#include "core/job.h"

// Owns its JSON and its text.
typedef struct {
    int64_t priority;         // a higher one is served first, whatever the shares
    int64_t share;            // of the workers, among campaigns of the same priority
    int64_t trials, patience; // for each target; 0: no limit
    int64_t give_up_after;    // 0: never
    double seconds;           // for which it may hold workers; infinity: no limit
    bool frontier, alone;
    JobSettings settings; // only its timeouts
    json_t *devices;      // texts, each part of a model's name or an architecture; empty: any
    char *baseline;       // a release, or NULL
    double drift_percent; // a released row is slower if it lost this much, beyond the noise
    double pace;          // the seconds that each trial of a recording lasts
} Orders;

Orders orders_default(void);
json_t *orders_to_json(const Orders *orders);
// Members that are absent or null keep their defaults. Free the orders either way.
bool orders_from_json(const json_t *json, Orders *orders, Error *error);
void orders_free(Orders *orders);

// Whether one of the texts in `devices` means this device.
bool device_answers_to(const Device *device, const char *text);
bool orders_allow_device(const Orders *orders, const Device *device);
