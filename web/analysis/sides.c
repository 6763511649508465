#include "web/analysis/sides.h"

#include <stdlib.h>
#include <string.h>

#include "core/fingerprint.h"
#include "core/recording/recording.h"
#include "db/releases.h"
#include "export/manifest.h"
#include "export/twins.h"
#include "web/analysis/conditions.h"

static void describe(Side *side, const char *kind, const char *name, const Package *package,
                     double max_error) {
    side->about = json_pack("{ss ss ss ss sf s[]}", "kind", kind, "name", name, "kernel",
                            package->spec->name, "origin", origin_names[spec_origin(package->spec)],
                            "max_error", max_error, "devices");
    side->fingerprint = fingerprint_of(package);
    const Spec *spec = package->spec;
    Error ignored; // it was parsed before
    side->spec =
        spec->recording ? NULL : spec_parse(spec->path, spec->text, strlen(spec->text), &ignored);
}

bool side_of_campaign(Side *side, Studies *studies, Database *database, const char *name,
                      Error *error) {
    Study *study = studies_take(studies, database, name, error);
    if (!study)
        return false;
    const Campaign *campaign = study_campaign(study);
    describe(side, "campaign", name, campaign->package, campaign->max_error);
    side->inputs = package_input_digests(campaign->package);
    studies_give_back(studies, study);
    side->campaign = standings_find_campaign(database, name, error);
    return side->campaign;
}

bool side_of_release(Side *side, Database *database, const char *name, Error *error) {
    json_auto_t *manifest = releases_load(database, name, error);
    if (!manifest || !manifest_parse(manifest, &side->release, error))
        return false;
    const json_t *budgets = json_object_get(side->release.about, "max_errors");
    describe(side, "release", name, side->release.package,
             json_number_value(json_array_get(budgets, 0)));
    return true;
}

static void add_contender(Side *side, const char *label, const Target *target, Verdict verdict,
                          const json_t *campaign, const json_t *inputs) {
    json_array_intern(json_object_get(side->about, "devices"), json_printable(label));
    if (verdict.winner)
        *APPEND(side->contenders, side->count) =
            (Contender){target,
                        string_copy(label),
                        verdict.winner,
                        verdict.is_provisional,
                        inactive_names(verdict.winner->config, target, side->spec),
                        conditions_of(campaign, &target->device),
                        inputs};
}

bool side_judge(Side *side, Database *database, double max_error, Error *error) {
    json_object_set_new(side->about, "max_error", json_real(max_error));
    for (size_t i = 0; i < side->release.entry_count; i++) {
        const Entry *entry = &side->release.entries[i];
        add_contender(side, entry->target.device.name, &entry->target,
                      (Verdict){.winner = entry_winner(entry, max_error)}, entry->campaign,
                      json_object_get(entry->campaign, "inputs"));
    }
    Standings *standings = &side->standings;
    standings_add_campaign(standings, side->campaign, max_error);
    if (!standings_judge(standings, database, error))
        return false;
    for (size_t i = 0; i < standings->results.target_count; i++) {
        const Target *target = &standings->results.targets[i];
        AUTO_FREE char *label = device_label(&standings->results, &target->device);
        add_contender(side, label, target, standings->items[i].verdict, side->campaign,
                      side->inputs);
    }
    return true;
}

void side_free(Side *side) {
    for (size_t i = 0; i < side->count; i++) {
        free(side->contenders[i].device);
        json_decref(side->contenders[i].inactive);
        json_decref(side->contenders[i].conditions);
    }
    free(side->contenders);
    standings_free(&side->standings);
    selection_free(&side->release);
    spec_free(side->spec);
    json_decref(side->about);
    json_decref(side->fingerprint);
    json_decref(side->campaign);
    json_decref(side->inputs);
}
