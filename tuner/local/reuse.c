#include "tuner/local/reuse.h"

#include "core/campaign/keys.h"
#include "db/campaigns.h"
#include "db/reuse.h"
#include "tuner/common/console.h"
#include "tuner/local/pinned.h"

// `verdicts` remembers by each record's digest whether it holds, since asking Python is slow.
static bool builds_are_unchanged(const Package *source, const char *compiler, json_t *verdicts) {
    json_auto_t *record =
        json_pack("[sO*]", compiler, json_object_get(source->dependencies, compiler));
    Digest digest = hash_json(record);
    if (!json_object_get(verdicts, digest.hex)) {
        AUTO_TEXT Text changes = {0};
        Error unknown;
        bool holds = pinned_note_changes(source, compiler, &changes, &unknown) && !changes.length;
        json_object_set_new(verdicts, digest.hex, json_boolean(holds));
    }
    return json_is_true(json_object_get(verdicts, digest.hex));
}

static bool adopt_source(const LocalRun *run, const Campaign *source, json_t *verdicts) {
    json_auto_t *records = json_object();
    for (size_t i = 0; i < json_array_size(run->devices); i++) {
        Device device = device_from_json(json_array_get(run->devices, i));
        if (!builds_are_unchanged(source->package, device.compiler, verdicts))
            return false;
        json_object_set(records, device.compiler,
                        json_object_get(source->package->dependencies, device.compiler));
    }
    package_add_dependencies(run->campaign->package, records);
    return true;
}

static json_t *choose_sources(const LocalRun *run, Error *error) {
    json_auto_t *names = reuse_list_sources(run->database, run->campaign, error);
    json_auto_t *sources = names ? json_array() : NULL, *verdicts = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        Campaign source;
        if (!campaigns_find(run->database, json_string_value(json_array_get(names, i)), &source,
                            error))
            return NULL;
        if (source.id && campaign_keys_are_current(&source) && adopt_source(run, &source, verdicts))
            json_array_append_new(sources, json_integer(source.id));
        campaign_free(&source);
    }
    return json_incref(sources);
}

bool reuse_measurements(const LocalRun *run, Error *error) {
    const Campaign *campaign = run->campaign;
    if (run->budget.alone || !campaign_keys_are_current(campaign))
        return true;
    json_auto_t *kin = reuse_list_kin(run->database, campaign, 1, error);
    if (!json_array_size(kin))
        return kin;
    for (size_t i = 0; i < json_array_size(run->devices); i++) {
        Device device = device_from_json(json_array_get(run->devices, i));
        json_auto_t *targets =
            campaigns_add_targets(run->database, campaign, &device, campaign->shapes, error);
        if (!targets)
            return false;
    }
    json_auto_t *sources = choose_sources(run, error);
    int64_t copied = 0;
    if (!json_array_size(sources))
        return sources;
    if (!campaigns_store_package(run->database, campaign, run->epoch, error) ||
        !reuse_copy(run->database, campaign, run->epoch, sources, 0, &copied, error))
        return false;
    if (copied)
        say("Reusing %lld trial%s of %s from earlier campaigns (see --no-transfer).",
            (long long)copied, plural((size_t)copied), campaign->package->spec->name);
    return true;
}
