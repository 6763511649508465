#include "tuner/coordinator/baseline.h"

#include "core/fingerprint.h"
#include "db/releases.h"
#include "export/manifest.h"
#include "export/ranking.h"

// Noise only ever adds time, so a row is slower only if it is so in every one of these rounds.
enum { MOST_ROUNDS = 3 };

bool baseline_load(Baseline *baseline, Database *database, const Campaign *campaign,
                   const Orders *orders, Error *error) {
    *baseline = (Baseline){.tolerance = orders->drift_percent / 100};
    json_auto_t *manifest = releases_load(database, orders->baseline, error);
    if (!manifest || !manifest_parse(manifest, &baseline->release, error))
        return false;
    json_auto_t *fingerprint = fingerprint_of(campaign->package);
    json_auto_t *changes =
        fingerprint_changes(json_object_get(baseline->release.about, "fingerprint"), fingerprint);
    baseline->code_has_changed = json_array_size(changes);
    return true;
}

void baseline_free(Baseline *baseline) {
    selection_free(&baseline->release);
}

// A parameter that is new since the release takes its default. NULL if the space lacks a value.
static json_t *config_today(const Spec *spec, const Device *device, const Row *released) {
    Error ignored;
    const Variant *variant = spec_variant(spec, device, &ignored);
    Point point =
        variant ? space_import(spec, released->config, variant->default_config) : NO_POINT;
    return point == NO_POINT ? NULL : space_config(spec, point);
}

json_t *baseline_required(const Baseline *baseline, const Campaign *campaign, json_t *shape,
                          const Device *device) {
    const Entry *entry =
        selection_find(&baseline->release, &(Target){.shape = shape, .device = *device});
    json_t *required = entry && entry->target.row_count ? json_array() : NULL;
    for (size_t i = 0; required && i < entry->target.row_count; i++) {
        json_t *config = config_today(campaign->package->spec, device, &entry->target.rows[i]);
        if (config)
            json_array_intern(required, config);
    }
    return required;
}

static json_t *new_row(const Track *track) {
    return json_pack("{sn sf sn sn sn ss}", "config", "max_error", track->max_error, "released_ms",
                     "ms", "percent", "verdict", "new");
}

static size_t count_verdicts(const json_t *drift, const char *const *verdicts) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(drift); i++)
        count += names_find(verdicts, json_text_at(json_array_get(drift, i), "verdict")) >= 0;
    return count;
}

static void act_on_verdicts(Track *track) {
    track->is_judged = true;
    if (count_verdicts(track->drift, NAMES("steady", "faster")) < json_array_size(track->drift))
        track_resume_search(track);
}

bool baseline_begin(Track *track, Database *database, Claim claim, Error *error) {
    json_auto_t *stored = fleet_load_drift(database, track->target.id, error);
    if (!stored || (json_is_null(stored) && track->required))
        return stored;
    track->drift = json_is_null(stored) ? json_pack("[o]", new_row(track)) : json_incref(stored);
    act_on_verdicts(track);
    return !json_is_null(stored) ||
           fleet_store_drift(database, claim, track->target.id, track->drift, error);
}

static bool was_measured_alike(const Entry *entry, const Campaign *campaign) {
    return package_holds_inputs(campaign->package, json_object_get(entry->campaign, "inputs")) &&
           string_equal(json_text_at(entry->campaign, "timing"), campaign_timing_name(campaign));
}

static json_t *judge_row(const Baseline *baseline, const Track *track, const Entry *entry,
                         const Row *released) {
    json_auto_t *config = config_today(track->space.spec, &track->target.device, released);
    const Row *now = target_find_row(&track->target, config);
    double budget = selection_budget_of(&baseline->release, released),
           ms = now ? now->trial.ms : NAN;
    const char *verdict = "steady";
    if (baseline->code_has_changed || !was_measured_alike(entry, track->campaign))
        verdict = "changed";
    else if (!now || !row_meets(now, budget))
        verdict = "failed";
    else if (trial_is_slower(&released->trial, &now->trial, baseline->tolerance))
        verdict = "slower";
    else if (trial_is_slower(&now->trial, &released->trial, baseline->tolerance))
        verdict = "faster";
    return json_pack("{sO sf sf so so ss}", "config", released->config, "max_error", budget,
                     "released_ms", released->trial.ms, "ms", json_number_or_null(ms), "percent",
                     json_number_or_null(100 * (ms / released->trial.ms - 1)), "verdict", verdict);
}

bool baseline_judge(const Baseline *baseline, Track *track, Database *database, Claim claim,
                    Error *error) {
    if (!measurements_load_target(database, &track->target, &track->round, error))
        return false;
    const Entry *entry = selection_find(&baseline->release, &track->target);
    json_t *drift = json_array();
    for (size_t i = 0; i < entry->target.row_count; i++) {
        json_t *earlier = json_array_get(track->drift, i);
        bool stands = earlier && !string_equal(json_text_at(earlier, "verdict"), "slower");
        json_array_append_new(drift,
                              stands ? json_incref(earlier)
                                     : judge_row(baseline, track, entry, &entry->target.rows[i]));
    }
    json_decref(track->drift);
    track->drift = drift;
    if (count_verdicts(drift, NAMES("slower")) && !track->space.spec->recording &&
        !track->out_of_time && track->rounds_held < MOST_ROUNDS) {
        track_repeat_round(track);
        return true;
    }
    // The campaign's budget may be tighter than any that was released.
    if (!ranking_winner(&track->target, track->max_error) &&
        !count_verdicts(drift, NAMES("failed", "changed")))
        json_array_append_new(drift, new_row(track));
    act_on_verdicts(track);
    return fleet_store_drift(database, claim, track->target.id, drift, error);
}
