#include "tuner/fleet/submit.h"
#include "core/base/files.h"
#include "db/submissions.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/outcome.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

static bool read_names(const Arguments *arguments, SubmitOptions *submit_options, Error *error) {
    const char *baseline = option_text(arguments, "--baseline");
    if (baseline && !name_check("--baseline", baseline, error))
        return false;
    submit_options->baseline = baseline ? string_copy(baseline) : NULL;
    size_t index;
    json_t *device;
    json_array_foreach (option_list(arguments, "--device"), index, device) {
        if (!name_check("--device", json_string_value(device), error))
            return false;
        json_array_intern(submit_options->devices, json_incref(device));
    }
    return true;
}

static bool read_submit_options(const Arguments *arguments, Submission *submission, Error *error) {
    SubmitOptions *submit_options = &submission->submit_options;
    return read_budget(arguments, submission->campaign.package->spec, submit_options, error) &&
           read_names(arguments, submit_options, error) &&
           option_integer(arguments, "--priority", -1000, 1000, &submit_options->priority, error) &&
           option_integer(arguments, "--share", 1, 1000, &submit_options->share, error) &&
           options_need(arguments, NAMES("--drift"), "--baseline", error) &&
           option_percentage(arguments, "--drift", &submit_options->drift_percent, error) &&
           option_duration(arguments, "--pace", &submit_options->pace, error) &&
           option_duration(arguments, "--deadline", &submission->deadline, error) &&
           submit_options_check(submit_options, submission->campaign.package->spec,
                                SETTINGS_FROM_COMMAND_LINE, error);
}

static bool announce(const Arguments *arguments, Client *client, json_t *campaign, Error *error) {
    const char *name = json_text_at(campaign, "name");
    if (option_text(arguments, "--wait")) {
        say("Submitted campaign \"%s\".", name);
        return wait_and_print_outcome(arguments, client, campaign, error);
    }
    json_auto_t *json = json_pack("{ss}", "campaign", name);
    json_object_update(json, campaign);
    AUTO_TEXT Text line = {0};
    text_printf(&line, "%s\n", name);
    return option_text(arguments, "--json") ? print_json(json, 1, error) : print_text(&line, error);
}

static bool submit(const Arguments *arguments, Error *error) {
    Submission submission = {.deadline = NAN};
    AUTO_CLIENT Client client = {0};
    bool ready = read_campaign(arguments, &submission.campaign, &submission.given, error) &&
                 read_submit_options(arguments, &submission, error) &&
                 client_open(&client, client_options(arguments), NULL, NULL, error);
    json_auto_t *stored = ready ? submit_to_fleet(&client, &submission, error) : NULL;
    submission_free(&submission);
    return stored && announce(arguments, &client, stored, error);
}

const Subcommand submit_command = {
    .name = "submit",
    .operands = "KERNEL",
    .summary = "Hand a campaign to the fleet, with its sources and tensor files",
    .example = "attention --device H100 --baseline v1 --deadline 2h --wait",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            CAMPAIGN_OPTIONS,
            {"--device", "TEXT", "tune on these, as H100 or sm_90 (default: all); may be repeated",
             .repeats = true},
            {"--priority", "N", .help = "a higher one is served first (default 0)"},
            {"--share", "N", .help = "of the workers, among those of its priority (default 1)"},
            {"--baseline", "RELEASE",
             .help = "time its rows again, and tune only the new, changed or slower"},
            {"--drift", "PERCENT", .help = "the loss that makes a released row slower (default 5)"},
            {"--deadline", "DURATION", .help = "end by then, and list what is uncovered"},
            {"--pace", "DURATION", .help = "how long each trial of a recording lasts"},
            {"--wait", .help = "follow it to its end, and exit with its status"},
            CLIENT_OPTIONS,
            JSON_OPTION,
            {0}},
    .run = submit,
};
