#include "tuner/cli/outcome.h"

#include "core/base/files.h"
#include "core/campaign/ranking.h"
#include "export/formats.h"
#include "export/table/set_summary.h"
#include "tuner/cli/print.h"
#include "tuner/client/campaign_text.h"
#include "tuner/client/follow.h"
#include "tuner/client/stored.h"
#include "tuner/common/console.h"

// A cancelled campaign has no report, so its lists are absent.
static json_t *reported(const json_t *campaign, const char *list) {
    return json_object_get(json_object_get(campaign, "report"), list);
}

void write_uncovered(const json_t *campaign, Text *text) {
    size_t index;
    json_t *gap;
    json_array_foreach (reported(campaign, "uncovered"), index, gap) {
        const json_t *shape = json_object_get(gap, "shape");
        const char *device = json_text_at(gap, "device");
        AUTO_FREE char *keys = json_object_size(shape) ? settings_to_text(shape) : NULL;
        AUTO_FREE char *line =
            string_printf("Uncovered: %s on %s: %s", keys ? keys : "every shape",
                          *device ? device : "any device", json_text_at(gap, "why"));
        AUTO_FREE char *clean = string_printable(line, SIZE_MAX);
        text_printf(text, "%s\n", clean);
    }
}

static bool load_ranked(Client *client, const json_t *campaign, Results *results, Error *error) {
    if (!load_results(client, json_text_at(campaign, "name"), results, error))
        return false;
    ranking_mark_frontiers(results);
    return true;
}

// The report has the winners, which saves reading every trial.
static json_t *summarise(Client *client, const json_t *campaign, Error *error) {
    Metric objective;
    double max_slowdown;
    if (!objective_from_json(campaign, &objective, &max_slowdown, error))
        return NULL;
    if (reported(campaign, "best"))
        return objective_add_to_json(
            json_pack("{ss ss ss sO? sO}", "campaign", json_text_at(campaign, "name"), "kernel",
                      json_text_at(campaign, "kernel"), "timing", json_text_at(campaign, "timing"),
                      "max_error", json_object_get(campaign, "max_error"), "best",
                      reported(campaign, "best")),
            objective, max_slowdown);
    Results results;
    json_t *summary =
        load_ranked(client, campaign, &results, error) ? winners_to_json(&results) : NULL;
    results_free(&results);
    return summary;
}

static bool print_for_programs(Client *client, const json_t *campaign, Error *error) {
    json_auto_t *summary = summarise(client, campaign, error);
    if (!summary)
        return false;
    for (const char *const *list = NAMES("drift", "uncovered"); *list; list++)
        json_object_set_new(summary, *list,
                            reported(campaign, *list) ? json_incref(reported(campaign, *list))
                                                      : json_array());
    for (const char *const *key = NAMES("state", "exit_status", "message"); *key; key++)
        json_object_set(summary, *key, json_object_get(campaign, *key));
    return print_json(summary, 2, error);
}

static bool print_for_people(Client *client, const json_t *campaign, Error *error) {
    Results results;
    AUTO_TEXT Text text = {0};
    bool loaded = load_ranked(client, campaign, &results, error);
    if (loaded) {
        write_winners_text(&results, &text);
        if (json_is_true(json_object_get(json_object_get(campaign, "orders"), "frontier")))
            write_frontier_text(&results, &text);
        write_drift_text(campaign, &text);
    }
    results_free(&results);
    return loaded && print_text(&text, error);
}

// Says what is uncovered and what may remain to gain, and fails with its exit status.
static bool report_end(const json_t *campaign, Error *error) {
    AUTO_TEXT Text uncovered = {0};
    write_uncovered(campaign, &uncovered);
    if (uncovered.length)
        say("%s", uncovered.bytes);
    double gain = json_number_at(campaign, "remaining_gain");
    if (gain > 0)
        say("A longer search of %s may gain about %.1f%%%s.", json_text_at(campaign, "kernel"),
            100 * gain,
            json_array_size(json_object_get(campaign, "targets")) > 1 ? " on average" : "");
    json_int_t status = json_integer_at(campaign, "exit_status");
    const char *state = json_text_at(campaign, "state");
    AUTO_FREE char *message = string_printable(json_text_at(campaign, "message"), SIZE_MAX);
    return status == 0 ||
           fail(error,
                status == ERROR_FAILED || status == ERROR_INPUT ? (ErrorKind)status
                                                                : ERROR_ENVIRONMENT,
                "campaign \"%s\" %s%s%s", json_text_at(campaign, "name"),
                string_equal(state, "failed") ? "failed" : "ended", *message ? ": " : "", message);
}

bool wait_and_print_outcome(const Arguments *arguments, Client *client, json_t *submitted,
                            Error *error) {
    json_auto_t *campaign = follow_campaign(client, submitted, error);
    if (!campaign || !(option_text(arguments, "--json") ? print_for_programs : print_for_people)(
                         client, campaign, error))
        return false;
    return report_end(campaign, error);
}

bool print_set_summary(const Arguments *arguments, const json_t *summary, Error *error) {
    if (option_text(arguments, "--json"))
        return print_json(summary, 4, error);
    AUTO_TEXT Text text = {0};
    set_summary_write_text(summary, &text);
    return print_text(&text, error);
}

bool wait_and_print_set(const Arguments *arguments, Client *client, const char *name,
                        const json_t *campaigns, Error *error) {
    Error first = {0}, later;
    size_t count = json_array_size(campaigns), failures = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *submitted = json_array_get(campaigns, i);
        say("Following \"%s\", %zu of %zu.", json_text_at(submitted, "name"), i + 1, count);
        json_auto_t *ended = follow_campaign(client, submitted, error);
        if (!ended && error->kind >= ERROR_SIGNAL)
            error_set(
                error, error->kind,
                "stopped waiting; the set \"%s\" goes on. `tiletune status --wait` follows it "
                "again, and `tiletune cancel` ends it",
                name);
        if (!ended)
            return false;
        failures += !report_end(ended, failures ? &later : &first);
    }
    json_auto_t *summary = client_call_on(client, "GET", "sets", name, "", error);
    if (!summary || !print_set_summary(arguments, summary, error))
        return false;
    AUTO_TEXT Text warnings = {0};
    set_summary_write_warnings(summary, &warnings);
    if (warnings.length)
        say("%s", warnings.bytes);
    return !failures ||
           fail(error, first.kind,
                "%zu of %zu campaigns failed, and the results of the others are kept; %s", failures,
                count, first.message);
}
