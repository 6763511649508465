#include "web/analysis/comparison_input.h"

#include <stdlib.h>
#include <string.h>

#include "core/formats/recording/recording.h"
#include "core/package/fingerprint.h"
#include "db/releases.h"
#include "export/table/device_variants.h"
#include "export/table/manifest.h"
#include "web/analysis/conditions.h"

static void describe(ComparisonInput *input, const char *kind, const char *name,
                     const Package *package, double max_error) {
    input->about =
        json_pack("{ss ss ss ss so s[]}", "kind", kind, "name", name, "kernel", package->spec->name,
                  "origin", origin_names[spec_origin(package->spec)], "max_error",
                  json_number_or_null(max_error), "devices");
    input->fingerprint = fingerprint_of(package);
    json_auto_t *packed = package->spec->traits->runs_kernels ? package_to_json(package) : NULL;
    Error ignored; // it was parsed before
    input->package = packed ? package_from_json(packed, &ignored) : NULL;
}

static void note_budgets(ComparisonInput *input, const json_t *targets) {
    input->budgets = json_object();
    size_t index;
    json_t *target;
    json_array_foreach (targets, index, target) {
        AUTO_FREE char *shape = json_to_canonical_line(json_object_get(target, "shape"));
        json_object_set(input->budgets, shape, json_object_get(target, "max_error"));
    }
}

static double shared_budget(const ComparisonInput inputs[2], const json_t *shape, double asked) {
    if (!isnan(asked))
        return asked;
    AUTO_FREE char *key = json_to_canonical_line(shape);
    double budget = NAN;
    for (int i = 0; i < 2; i++)
        budget = fmin(budget, fmin(json_number_at(inputs[i].about, "max_error"),
                                   json_number_at(inputs[i].budgets, key)));
    return budget;
}

bool comparison_input_of_campaign(ComparisonInput *input, CampaignCache *campaign_cache,
                                  Database *database, const char *name, Error *error) {
    CachedCampaign *cached_campaign = campaign_cache_take(campaign_cache, database, name, error);
    if (!cached_campaign)
        return false;
    const Campaign *campaign = cached_campaign_get(cached_campaign);
    describe(input, "campaign", name, campaign->package, campaign->max_error);
    input->inputs = package_input_digests(campaign->package);
    campaign_cache_give_back(campaign_cache, cached_campaign);
    input->campaign = target_winners_find_campaign(database, name, error);
    note_budgets(input, json_object_get(input->campaign, "targets"));
    return input->campaign;
}

bool comparison_input_of_release(ComparisonInput *input, Database *database, const char *name,
                                 const char *kernel, Error *error) {
    json_auto_t *manifest = releases_load(database, name, kernel, error);
    if (!manifest || !manifest_parse(manifest, &input->release, error))
        return false;
    const json_t *budgets = json_object_get(input->release.about, "max_errors");
    describe(input, "release", json_text_at(manifest, "release"), input->release.package,
             json_object_get(manifest, "budget_by_shape")
                 ? NAN
                 : json_number_value(json_array_get(budgets, 0)));
    note_budgets(input, json_object_get(manifest, "targets"));
    return true;
}

static void add_contender(ComparisonInput *input, const char *label, const Target *target,
                          Winner winner, double max_error, const json_t *campaign,
                          const json_t *inputs) {
    json_array_intern(json_object_get(input->about, "devices"), json_printable(label));
    if (!winner.row)
        return;
    json_t *facts = config_facts(winner.row->config, target, input->package);
    // A release's rows may come from several campaigns, so each names its own inputs.
    json_t *stated = json_object_get(winner.row->trial.details, "error_inputs");
    if (!input->campaign && stated)
        json_object_set(facts, "error_inputs", stated);
    *APPEND(input->contenders, input->count) = (Contender){target,
                                                           string_copy(label),
                                                           winner.row,
                                                           winner.is_provisional,
                                                           max_error,
                                                           facts,
                                                           conditions_of(campaign, &target->device),
                                                           inputs};
}

static bool judge(ComparisonInput *input, const ComparisonInput inputs[2], Database *database,
                  double asked, Error *error) {
    for (size_t i = 0; i < input->release.entry_count; i++) {
        const Entry *entry = &input->release.entries[i];
        double budget = shared_budget(inputs, entry->target.shape, asked);
        add_contender(input, entry->target.device.name, &entry->target,
                      (Winner){.row = entry_winner(entry, budget)}, budget, entry->campaign,
                      json_object_get(entry->campaign, "inputs"));
    }
    TargetWinners *target_winners = &input->target_winners;
    size_t index;
    json_t *stored;
    json_array_foreach (json_object_get(input->campaign, "targets"), index, stored)
        target_winners_add(target_winners, input->campaign, stored,
                           shared_budget(inputs, json_object_get(stored, "shape"), asked));
    if (!target_winners_judge(target_winners, database, error))
        return false;
    json_auto_t *labels = device_labels(&target_winners->results);
    for (size_t i = 0; i < target_winners->results.target_count; i++) {
        const Target *target = &target_winners->results.targets[i];
        const char *label = json_string_value(json_array_get(labels, i));
        add_contender(input, label, target, target_winners->items[i].winner,
                      target_winners->items[i].max_error, input->campaign, input->inputs);
    }
    return true;
}

bool comparison_inputs_judge(ComparisonInput inputs[2], Database *database, double asked,
                             Error *error) {
    if (!judge(&inputs[0], inputs, database, asked, error) ||
        !judge(&inputs[1], inputs, database, asked, error))
        return false;
    double a = json_number_at(inputs[0].about, "max_error"),
           b = json_number_at(inputs[1].about, "max_error");
    double tighter = isnan(a) || isnan(b) ? NAN : fmin(a, b);
    for (int i = 0; i < 2; i++)
        json_object_set_new(inputs[i].about, "max_error",
                            json_number_or_null(isnan(asked) ? tighter : asked));
    return true;
}

void comparison_input_free(ComparisonInput *input) {
    for (size_t i = 0; i < input->count; i++) {
        free(input->contenders[i].device);
        json_decref(input->contenders[i].facts);
        json_decref(input->contenders[i].conditions);
    }
    free(input->contenders);
    target_winners_free(&input->target_winners);
    selection_free(&input->release);
    package_free(input->package);
    json_decref(input->budgets);
    json_decref(input->about);
    json_decref(input->fingerprint);
    json_decref(input->campaign);
    json_decref(input->inputs);
}
