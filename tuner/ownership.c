#include "tuner/ownership.h"

#include <stdlib.h>
#include <time.h>

#include "core/clock.h"
#include "db/campaigns.h"
#include "db/measurements.h"

// The server takes a moment to notice that a lock's holder was killed.
static const double LOCK_PATIENCE_SECONDS = 2;

static bool lock_given_name(Database *database, const char *name, Error *error) {
    bool locked = false;
    for (double until = clock_now() + LOCK_PATIENCE_SECONDS; clock_now() < until;
         clock_sleep(0.05)) {
        if (!campaigns_lock_name(database, name, &locked, error))
            return false;
        if (locked)
            return true;
    }
    return fail(error, ERROR_INPUT, "campaign \"%s\" is being tuned by another process", name);
}

static bool lock_new_name(Database *database, Campaign *campaign, Error *error) {
    char stamp[32];
    time_t now = time(NULL);
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    const char *kernel = campaign->package->spec->name;
    for (int attempt = 1;; attempt++) {
        AUTO_FREE char *name = attempt == 1 ? string_printf("%s-%s", kernel, stamp)
                                            : string_printf("%s-%s-%d", kernel, stamp, attempt);
        bool locked;
        Campaign stored;
        if (!campaigns_lock_name(database, name, &locked, error) ||
            !campaigns_find(database, name, &stored, error))
            return false;
        bool is_free = locked && !stored.id;
        campaign_free(&stored);
        if (is_free) {
            campaign->name = string_copy(name);
            return true;
        }
    }
}

static void note_change(Text *changes, const char *what, const char *before, const char *after) {
    if (string_equal(before, after))
        return;
    text_separate(changes, "; ");
    text_printf(changes, "%s was %s and is now %s", what, before, after);
}

static void note_json_change(Text *changes, const char *what, const json_t *before,
                             const json_t *after) {
    AUTO_FREE char *old = json_to_line(before);
    AUTO_FREE char *new = json_to_line(after);
    if (!json_equal(before, after))
        note_change(changes, what, old, new);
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
            note_json_change(changes, key, json_object_get(before, key), value);
        return;
    }
}

static char *describe_changes(const Results *stored, const Campaign *asked, Given given,
                              const json_t *devices) {
    const Campaign *old = &stored->campaign;
    Text changes = {0};
    AUTO_FREE char *edits = package_describe_change(old->package, asked->package);
    text_add(&changes, edits ? edits : "");
    json_auto_t *seeds = json_pack("[II]", (json_int_t)old->seed, (json_int_t)asked->seed);
    if (given.shapes)
        note_json_change(&changes, "--shape", old->shapes, asked->shapes);
    if (given.strategy)
        note_change(&changes, "--strategy", old->strategy, asked->strategy);
    if (given.seed)
        note_json_change(&changes, "--seed", json_array_get(seeds, 0), json_array_get(seeds, 1));
    if (given.timing)
        note_change(&changes, "--timing", timing_mode_name(old->timing),
                    timing_mode_name(asked->timing));
    for (size_t i = 0; i < json_array_size(devices) && !changes.length; i++) {
        Device device = device_from_json(json_array_get(devices, i));
        note_device_changes(&changes, stored, &device);
    }
    return text_take(&changes);
}

static bool resume(Database *database, Results *stored, Campaign *campaign, Given given,
                   const json_t *devices, Error *error) {
    const Campaign *old = &stored->campaign;
    if (!measurements_load_targets(database, stored, false, error))
        return false;
    AUTO_FREE char *changes = describe_changes(stored, campaign, given, devices);
    if (*changes)
        return fail(
            error, ERROR_INPUT,
            "cannot resume campaign \"%s\": %s. Only budgets may differ; undo the change, or "
            "choose another --name",
            old->name, changes);
    if (!given.max_error && old->package->spec->max_error == campaign->package->spec->max_error)
        campaign->max_error = old->max_error;
    json_decref(campaign->shapes);
    free(campaign->strategy);
    campaign->shapes = json_incref(old->shapes);
    campaign->strategy = string_copy(old->strategy);
    campaign->seed = old->seed;
    campaign->timing = old->timing;
    return true;
}

bool campaign_take(Database *database, Campaign *campaign, Given given, const json_t *devices,
                   int64_t *epoch, Error *error) {
    Results stored = {0};
    bool taken =
        (campaign->name ? lock_given_name(database, campaign->name, error)
                        : lock_new_name(database, campaign, error)) &&
        campaigns_discard_if_empty(database, campaign->name, error) &&
        campaigns_find(database, campaign->name, &stored.campaign, error) &&
        (!stored.campaign.id || resume(database, &stored, campaign, given, devices, error)) &&
        campaigns_claim(database, campaign, epoch, error);
    results_free(&stored);
    return taken;
}
