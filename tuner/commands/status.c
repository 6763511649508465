#include "core/base/files.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/outcome.h"
#include "tuner/cli/print.h"
#include "tuner/client/campaign_text.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/commands/commands.h"

static void add_time(Text *text, const char *what, const char *time) {
    if (strlen(time) >= sizeof "2000-01-01T00:00:00")
        text_printf(text, "%s %.10s %.8s UTC.\n", what, time, time + sizeof "2000-01-01");
}

// A coordinator speaks only of the targets that it has open, and `tune` not to this route at all.
static void note_best(json_t *target, const json_t *judged) {
    const json_t *winner = json_object_get(judged, "winner");
    bool is_provisional = json_is_true(json_object_get(judged, "provisional"));
    const char *phase = json_text_at(judged, "phase");
    if (!*phase)
        phase = json_is_object(winner) && !is_provisional ? "finished" : NULL;
    json_object_set_new(target, "phase", json_pack("s?", phase));
    json_object_set_new(target, "best",
                        json_is_object(winner)
                            ? json_pack("{sO sO sb}", "config", json_object_get(winner, "config"),
                                        "ms", json_object_get(winner, "ms"), "provisional",
                                        is_provisional)
                            : json_null());
}

// Gives each target its "phase" and its "best". Both lists are in the order of the targets' ids.
static bool add_winners(Client *client, json_t *campaign, Error *error) {
    json_auto_t *overview = client_call_on(client, "GET", "campaigns",
                                           json_text_at(campaign, "name"), "/overview", error);
    const json_t *judged = json_object_get(overview, "targets");
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(campaign, "targets"), index, target) {
        const json_t *same = json_array_get(judged, index);
        note_best(target,
                  json_integer_at(same, "id") == json_integer_at(target, "id") ? same : NULL);
    }
    return overview;
}

static bool print_status(const json_t *campaign, Error *error) {
    AUTO_TEXT Text text = {0};
    AUTO_FREE char *progress = campaign_progress_line(campaign);
    text_printf(&text, "Campaign \"%s\" of %s, %s.\n", json_text_at(campaign, "name"),
                json_text_at(campaign, "kernel"), progress);
    add_time(&text, "Submitted", json_text_at(campaign, "submitted_at"));
    add_time(&text, "Deadline", json_text_at(campaign, "deadline"));
    add_time(&text, "Ended", json_text_at(campaign, "ended_at"));
    if (json_integer_at(campaign, "exit_status"))
        text_printf(&text, "Exit status %lld: %s\n", json_integer_at(campaign, "exit_status"),
                    json_text_at(campaign, "message"));
    write_uncovered(campaign, &text);
    write_targets_text(campaign, &text);
    write_drift_text(campaign, &text);
    AUTO_FREE char *clean = string_printable(text.bytes, SIZE_MAX);
    text_free(&text);
    text_printf(&text, "%s\n", clean);
    return print_text(&text, error);
}

static bool print_set(const Arguments *arguments, Client *client, const char *name,
                      const json_t *kernel_campaigns, Error *error) {
    json_auto_t *all = json_array();
    bool as_json = option_text(arguments, "--json"), waits = option_text(arguments, "--wait");
    for (size_t i = 0; i < json_array_size(kernel_campaigns); i++) {
        json_t *campaign =
            client_call_on(client, "GET", "campaigns",
                           json_string_value(json_array_get(kernel_campaigns, i)), "", error);
        if (json_array_append_new(all, campaign) != 0 ||
            (!waits &&
             !(add_winners(client, campaign, error) && (as_json || print_status(campaign, error)))))
            return false;
    }
    if (waits)
        return wait_and_print_set(arguments, client, name, all, error);
    if (as_json)
        return print_json(all, 2, error);
    json_auto_t *summary = client_call_on(client, "GET", "sets", name, "", error);
    return summary && print_set_summary(arguments, summary, error);
}

static bool status(const Arguments *arguments, Error *error) {
    const char *name = arguments->operands[0];
    AUTO_CLIENT Client client;
    if (!client_open(&client, client_options(arguments), "campaign", name, error))
        return false;
    json_auto_t *campaign = client_call_on(&client, "GET", "campaigns", name, "", error);
    if (!campaign) {
        json_auto_t *kernel_campaigns = kernel_campaigns_explain(&client, name, error);
        return json_array_size(kernel_campaigns) &&
               print_set(arguments, &client, name, kernel_campaigns, error);
    }
    if (option_text(arguments, "--wait"))
        return wait_and_print_outcome(arguments, &client, campaign, error);
    if (!add_winners(&client, campaign, error))
        return false;
    return option_text(arguments, "--json") ? print_json(campaign, 2, error)
                                            : print_status(campaign, error);
}

const Subcommand status_command = {
    .name = "status",
    .operands = "NAME",
    .summary = "Show how far a campaign has come",
    .example = "nightly --wait",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){{"--wait", .help = "follow it to its end, and exit with its status"},
                         CLIENT_OPTIONS,
                         JSON_OPTION,
                         {0}},
    .run = status,
};
