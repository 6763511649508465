#include "tuner/local/ownership.h"

#include "core/base/clock.h"
#include "core/formats/recording/recording.h"
#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/submissions.h"
#include "tuner/local/pinned.h"

bool campaign_lock_given_name(Database *database, const char *name, Error *error) {
    bool locked = false;
    for (double until = clock_now() + NAME_PATIENCE_SECONDS; clock_now() < until;
         clock_sleep(0.05)) {
        if (!campaigns_lock_name(database, name, &locked, error) ||
            !submissions_leave_name(database, name, error))
            return false;
        if (locked)
            return true;
    }
    return campaigns_refuse_held_name(name, error);
}

static void note_device_changes(Text *changes, const Results *stored, const Device *device) {
    for (size_t i = 0; i < stored->target_count; i++) {
        if (!string_equal(stored->targets[i].device.name, device->name))
            continue;
        json_auto_t *before = device_model_to_json(&stored->targets[i].device);
        json_auto_t *after = device_model_to_json(device);
        const char *key;
        json_t *value;
        json_object_foreach (after, key, value)
            changes_note_json(changes, key, json_object_get(before, key), value);
        return;
    }
}

static bool resume(Database *database, Results *stored, Campaign *campaign, Given given,
                   const json_t *devices, Error *error) {
    if (spec_origin(stored->campaign.package->spec) == ORIGIN_IMPORTED)
        return campaigns_refuse_import(campaign->name, error);
    if (!measurements_load_targets(database, stored, false, error))
        return false;
    AUTO_TEXT Text changes = {0};
    changes_note_campaign(&changes, &stored->campaign, campaign, given);
    for (size_t i = 0; i < json_array_size(devices) && !changes.length; i++) {
        Device device = device_from_json(json_array_get(devices, i));
        note_device_changes(&changes, stored, &device);
        if (!changes.length &&
            !pinned_note_changes(stored->campaign.package, device.compiler, &changes, error))
            return false;
    }
    campaign_inherit(campaign, &stored->campaign, given);
    return changes_refuse(&changes, campaign->name, error);
}

bool campaign_take(Database *database, Campaign *campaign, Given given, const json_t *devices,
                   int64_t *epoch, Error *error) {
    Results stored = {0};
    bool taken =
        (campaign->name
             ? campaign_lock_given_name(database, campaign->name, error)
             : campaigns_take_new_name(database, campaign, campaigns_lock_name, error)) &&
        campaigns_discard_if_empty(database, campaign->name, error) &&
        campaigns_find(database, campaign->name, &stored.campaign, error) &&
        (!stored.campaign.id || resume(database, &stored, campaign, given, devices, error)) &&
        campaigns_claim(database, campaign, epoch, error);
    results_free(&stored);
    return taken;
}
