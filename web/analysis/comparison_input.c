#include "web/analysis/comparison_input.h"

#include <stdlib.h>
#include <string.h>

#include "core/formats/recording/recording.h"
#include "core/package/fingerprint.h"
#include "db/releases.h"
#include "export/table/device_variants.h"
#include "export/table/manifest.h"
#include "web/analysis/conditions.h"

static void describe(ComparisonInput *side, const char *kind, const char *name,
                     const Package *package, double max_error) {
    side->about = json_pack("{ss ss ss ss so s[]}", "kind", kind, "name", name, "kernel",
                            package->spec->name, "origin", origin_names[spec_origin(package->spec)],
                            "max_error", json_number_or_null(max_error), "devices");
    side->fingerprint = fingerprint_of(package);
    json_auto_t *packed = package->spec->traits->runs_kernels ? package_to_json(package) : NULL;
    Error ignored; // it was parsed before
    side->package = packed ? package_from_json(packed, &ignored) : NULL;
}

static void note_budgets(ComparisonInput *side, const json_t *targets) {
    side->budgets = json_object();
    size_t index;
    json_t *target;
    json_array_foreach (targets, index, target) {
        AUTO_FREE char *shape = json_to_canonical_line(json_object_get(target, "shape"));
        json_object_set(side->budgets, shape, json_object_get(target, "max_error"));
    }
}

static double shared_budget(const ComparisonInput sides[2], const json_t *shape, double asked) {
    if (!isnan(asked))
        return asked;
    AUTO_FREE char *key = json_to_canonical_line(shape);
    double budget = NAN;
    for (int i = 0; i < 2; i++)
        budget = fmin(budget, fmin(json_number_at(sides[i].about, "max_error"),
                                   json_number_at(sides[i].budgets, key)));
    return budget;
}

bool comparison_input_of_campaign(ComparisonInput *side, CampaignCache *campaign_cache,
                                  Database *database, const char *name, Error *error) {
    CachedCampaign *cached_campaign = campaign_cache_take(campaign_cache, database, name, error);
    if (!cached_campaign)
        return false;
    const Campaign *campaign = cached_campaign_campaign(cached_campaign);
    describe(side, "campaign", name, campaign->package, campaign->max_error);
    side->inputs = package_input_digests(campaign->package);
    campaign_cache_give_back(campaign_cache, cached_campaign);
    side->campaign = target_winners_find_campaign(database, name, error);
    note_budgets(side, json_object_get(side->campaign, "targets"));
    return side->campaign;
}

bool comparison_input_of_release(ComparisonInput *side, Database *database, const char *name,
                                 Error *error) {
    json_auto_t *manifest = releases_load(database, name, error);
    if (!manifest || !manifest_parse(manifest, &side->release, error))
        return false;
    const json_t *budgets = json_object_get(side->release.about, "max_errors");
    describe(side, "release", name, side->release.package,
             json_object_get(manifest, "budget_by_shape")
                 ? NAN
                 : json_number_value(json_array_get(budgets, 0)));
    note_budgets(side, json_object_get(manifest, "targets"));
    return true;
}

static void add_contender(ComparisonInput *side, const char *label, const Target *target,
                          Winner winner, double max_error, const json_t *campaign,
                          const json_t *inputs) {
    json_array_intern(json_object_get(side->about, "devices"), json_printable(label));
    if (!winner.row)
        return;
    json_t *facts = config_facts(winner.row->config, target, side->package);
    // A release's rows may come from several campaigns, so each names its own inputs.
    json_t *stated = json_object_get(winner.row->trial.details, "error_inputs");
    if (!side->campaign && stated)
        json_object_set(facts, "error_inputs", stated);
    *APPEND(side->contenders, side->count) = (Contender){target,
                                                         string_copy(label),
                                                         winner.row,
                                                         winner.is_provisional,
                                                         max_error,
                                                         facts,
                                                         conditions_of(campaign, &target->device),
                                                         inputs};
}

static bool judge(ComparisonInput *side, const ComparisonInput sides[2], Database *database,
                  double asked, Error *error) {
    for (size_t i = 0; i < side->release.entry_count; i++) {
        const Entry *entry = &side->release.entries[i];
        double budget = shared_budget(sides, entry->target.shape, asked);
        add_contender(side, entry->target.device.name, &entry->target,
                      (Winner){.row = entry_winner(entry, budget)}, budget, entry->campaign,
                      json_object_get(entry->campaign, "inputs"));
    }
    TargetWinners *target_winners = &side->target_winners;
    size_t index;
    json_t *stored;
    json_array_foreach (json_object_get(side->campaign, "targets"), index, stored)
        target_winners_add(target_winners, side->campaign, stored,
                           shared_budget(sides, json_object_get(stored, "shape"), asked));
    if (!target_winners_judge(target_winners, database, error))
        return false;
    for (size_t i = 0; i < target_winners->results.target_count; i++) {
        const Target *target = &target_winners->results.targets[i];
        AUTO_FREE char *label = device_label(&target_winners->results, &target->device);
        add_contender(side, label, target, target_winners->items[i].winner,
                      target_winners->items[i].max_error, side->campaign, side->inputs);
    }
    return true;
}

bool comparison_inputs_judge(ComparisonInput sides[2], Database *database, double asked,
                             Error *error) {
    if (!judge(&sides[0], sides, database, asked, error) ||
        !judge(&sides[1], sides, database, asked, error))
        return false;
    double a = json_number_at(sides[0].about, "max_error"),
           b = json_number_at(sides[1].about, "max_error");
    double tighter = isnan(a) || isnan(b) ? NAN : fmin(a, b);
    for (int i = 0; i < 2; i++)
        json_object_set_new(sides[i].about, "max_error",
                            json_number_or_null(isnan(asked) ? tighter : asked));
    return true;
}

void comparison_input_free(ComparisonInput *side) {
    for (size_t i = 0; i < side->count; i++) {
        free(side->contenders[i].device);
        json_decref(side->contenders[i].facts);
        json_decref(side->contenders[i].conditions);
    }
    free(side->contenders);
    target_winners_free(&side->target_winners);
    selection_free(&side->release);
    package_free(side->package);
    json_decref(side->budgets);
    json_decref(side->about);
    json_decref(side->fingerprint);
    json_decref(side->campaign);
    json_decref(side->inputs);
}
