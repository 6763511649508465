#include "tuner/local/gaps.h"

#include "core/campaign/ranking.h"
#include "export/table/set_summary.h"
#include "export/table/winner.h"
#include "tuner/common/console.h"

enum { MOST_LISTED = 100 };

static void report_unreached(Gaps *gaps, const json_t *shape, const char *kernel, const char *why) {
    AUTO_FREE char *text = shape_to_text(shape);
    if (gaps->unreached < MOST_LISTED)
        say("Not reached: %s%s%s (%s).", kernel, *kernel ? " " : "", text, why);
    else if (gaps->unreached == MOST_LISTED)
        say("More were not reached; --json has every shape.");
    gaps->unreached++;
}

static void report_disagreements(const Campaign *campaign, const Target *target,
                                 const char *kernel) {
    AUTO_FREE char *shape = shape_to_text(target->shape);
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (!row_is_listed_but_wrong(row, campaign_budget(campaign, target->shape)))
            continue;
        AUTO_FREE char *config = settings_to_text(row->config);
        AUTO_FREE char *why = row_describe_wrong(row);
        say("Warning: %s%s%s is on the shortlist, but disagrees with the %s on %s: %s", kernel,
            *kernel ? " " : "", config,
            campaign->package->spec->shortlist_votes ? "rest" : "reference", shape, why);
    }
}

static void report_late_compiles(const Results *results) {
    const char *why = results_not_compiled_ahead(results);
    if (!why)
        return;
    AUTO_TEXT Text warning = {0};
    write_late_compile(results->campaign.package->spec->name, why, &warning);
    say("%s", warning.bytes);
}

static void report_target(Gaps *gaps, const Campaign *campaign, const Target *target,
                          const char *kernel) {
    const Row *winner = winner_in_campaign(campaign, target);
    size_t untried = target->row_count ? target_untried_count(target, campaign->package->spec) : 0;
    report_disagreements(campaign, target, kernel);
    if (untried) {
        AUTO_FREE char *why =
            string_printf("%zu of the shortlist not tried on %s", untried, target->device.name);
        report_unreached(gaps, target->shape, kernel, why);
        return;
    }
    if (winner && row_is_exportable(target, winner))
        return;
    if (winner || !target->row_count) {
        AUTO_FREE char *why =
            string_printf("%s on %s", winner ? "not checked" : "not tried", target->device.name);
        report_unreached(gaps, target->shape, kernel, why);
        return;
    }
    AUTO_FREE char *shape = shape_to_text(target->shape);
    AUTO_FREE char *why =
        ranking_explain_no_winner(target, campaign_budget(campaign, target->shape));
    say("No winner for %s on %s: %s", shape, target->device.name, why);
    gaps->failed++;
}

void gaps_report(Gaps *gaps, const Results *results, bool names_kernel) {
    const Campaign *campaign = &results->campaign;
    const char *kernel = names_kernel ? campaign->package->spec->name : "";
    json_auto_t *with_target = json_object();
    for (size_t i = 0; i < results->target_count; i++) {
        report_target(gaps, campaign, &results->targets[i], kernel);
        json_object_set_new(with_target, hash_json(results->targets[i].shape).hex, json_true());
    }
    report_late_compiles(results);
    gaps->shapes += results->target_count;
    for (size_t i = 0; i < json_array_size(campaign->shapes); i++) {
        const json_t *shape = json_array_get(campaign->shapes, i);
        if (json_object_get(with_target, hash_json(shape).hex))
            continue;
        report_unreached(gaps, shape, kernel, "not tried");
        gaps->shapes++;
    }
}

bool gaps_refuse(const Gaps *gaps, const char *name, Error *error) {
    if (gaps->unreached)
        return fail(error, ERROR_FAILED,
                    "the time ran out before %zu of %zu shapes had a checked winner; every "
                    "finished trial is kept, and the name \"%s\" resumes the campaign",
                    gaps->unreached, gaps->shapes, name);
    return !gaps->failed || fail(error, ERROR_FAILED,
                                 "no valid configuration for %zu of %zu shapes; "
                                 "`tiletune results` lists the trials of \"%s\"",
                                 gaps->failed, gaps->shapes, name);
}
