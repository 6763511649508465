// The settings that a user gives a campaign. `tune`, `submit` and the HTTP API each parse their own
// syntax into these, and leave the defaults and the checks to this file.
#pragma once

#include "core/campaign/change.h"
#include "core/campaign/submit_options.h"

// Messages name a setting as the user wrote it: "--timing" or "timing".
typedef enum { SETTINGS_FROM_API, SETTINGS_FROM_COMMAND_LINE } SettingsSource;

// It borrows all that it points to. A pointer is NULL if the user did not give that setting.
typedef struct {
    SettingsSource source;
    const char *name, *strategy, *timing, *objective;
    json_t *shapes;    // each has all of the spec's keys
    bool is_for_model; // its kernels are timed as a pass runs them
    bool has_seed, has_max_error, has_max_slowdown;
    int64_t seed;
    double max_error, max_slowdown;
} CampaignSettings;

// Fills in a campaign that has only its package, and perhaps its shapes. `strategies` has the known
// names, with the default first, and ends with NULL.
bool campaign_configure(Campaign *campaign, const CampaignSettings *settings,
                        const char *const *strategies, Error *error);
Given campaign_settings_given(const CampaignSettings *settings);
// Fails because `setting` chooses shapes for a recording.
bool refuse_shapes_of_recording(const char *setting, Error *error);

// Whether the options make sense for this kernel.
bool submit_options_check(const SubmitOptions *options, const Spec *spec, SettingsSource source,
                          Error *error);
// Whether a release of `released_kernel` can be the baseline.
bool baseline_check_kernel(const char *release, const char *released_kernel, const Spec *spec,
                           Error *error);
