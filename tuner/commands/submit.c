#include "tuner/fleet/submit.h"
#include "core/base/files.h"
#include "db/submissions.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/outcome.h"
#include "tuner/cli/print.h"
#include "tuner/cli/set_options.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"
#include "tuner/fleet/submit_set.h"
#include "tuner/sets/kernel_folder.h"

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

// The spec is NULL for a set.
static bool read_submit_options(const Arguments *arguments, const Spec *spec,
                                Submission *submission, Error *error) {
    SubmitOptions *submit_options = &submission->submit_options;
    return read_budget(arguments, spec, submit_options, error) &&
           read_names(arguments, submit_options, error) &&
           option_integer(arguments, "--priority", -1000, 1000, &submit_options->priority, error) &&
           option_integer(arguments, "--share", 1, 1000, &submit_options->share, error) &&
           options_need(arguments, NAMES("--drift"), "--baseline", error) &&
           option_percentage(arguments, "--drift", &submit_options->drift_percent, error) &&
           option_duration(arguments, "--pace", &submit_options->pace, error) &&
           option_duration(arguments, "--deadline", &submission->deadline, error) &&
           (!spec || submit_options_check(submit_options, spec, SETTINGS_FROM_COMMAND_LINE, error));
}

static bool print_name(const char *name, Error *error) {
    AUTO_TEXT Text line = {0};
    text_printf(&line, "%s\n", name);
    return print_text(&line, error);
}

static bool announce(const Arguments *arguments, Client *client, json_t *campaign, Error *error) {
    const char *name = json_text_at(campaign, "name");
    if (option_text(arguments, "--wait")) {
        say("Submitted campaign \"%s\".", name);
        return wait_and_print_outcome(arguments, client, campaign, error);
    }
    json_auto_t *json = json_pack("{ss}", "campaign", name);
    json_object_update(json, campaign);
    return option_text(arguments, "--json") ? print_json(json, 1, error) : print_name(name, error);
}

static bool submit_kernel(const Arguments *arguments, Error *error) {
    Submission submission = {.deadline = NAN};
    AUTO_CLIENT Client client = {0};
    bool ready =
        read_campaign(arguments, &submission.campaign, &submission.given, error) &&
        read_submit_options(arguments, submission.campaign.package->spec, &submission, error) &&
        client_open(&client, client_options(arguments), NULL, NULL, error);
    json_auto_t *request = ready ? submit_prepare(&client, &submission, error) : NULL;
    json_auto_t *stored = request ? submit_send(&client, request, error) : NULL;
    submission_free(&submission);
    return stored && announce(arguments, &client, stored, error);
}

static bool announce_set(const Arguments *arguments, Client *client, const char *name,
                         json_t *campaigns, Error *error) {
    size_t count = json_array_size(campaigns);
    if (option_text(arguments, "--wait")) {
        say("Submitted %zu kernel%s as \"%s\".", count, plural(count), name);
        return wait_and_print_set(arguments, client, name, campaigns, error);
    }
    json_auto_t *json = json_pack("{ss sO}", "name", name, "campaigns", campaigns);
    return option_text(arguments, "--json") ? print_json(json, 2, error) : print_name(name, error);
}

static bool submit_kernels(const Arguments *arguments, CampaignSet *set, Error *error) {
    Submission common = {.deadline = NAN};
    CampaignSettings settings;
    AUTO_CLIENT Client client = {0};
    bool ready =
        refuse_kernel_options(
            arguments, NAMES("--shape", "--shapes", "--inputs", "--baseline", "--pace"), error) &&
        read_campaign_settings(arguments, &settings, error) &&
        read_submit_options(arguments, NULL, &common, error) &&
        client_open(&client, client_options(arguments), NULL, NULL, error);
    json_auto_t *stored = ready ? submit_set(&client, set, &settings, &common, error) : NULL;
    submission_free(&common);
    return stored && announce_set(arguments, &client, set->name, stored, error);
}

static bool submit_folder(const Arguments *arguments, Error *error) {
    KernelFolder folder;
    bool done = kernel_folder_load(&folder, arguments->operands[0], error) &&
                submit_kernels(arguments, &folder.set, error);
    kernel_folder_free(&folder);
    return done;
}

static bool submit_model(const Arguments *arguments, Error *error) {
    Workload workload = {0};
    CampaignSet set = {0};
    bool done = read_model(arguments, false, &workload, &set, error) &&
                submit_kernels(arguments, &set, error);
    set_free(&set);
    workload_free(&workload);
    return done;
}

static bool submit(const Arguments *arguments, Error *error) {
    const char *operand = arguments->operands[0];
    return check_kernel_or_model(arguments, "submit", error) &&
           options_need(arguments, NAMES("--arch"), "--model", error) &&
           (!operand                    ? submit_model
            : is_kernel_folder(operand) ? submit_folder
                                        : submit_kernel)(arguments, error);
}

const Subcommand submit_command = {
    .name = "submit",
    .operands = "KERNEL",
    .summary = "Hand the fleet a campaign of a kernel, a folder of them or a --model",
    .example = "attention --device H100 --baseline v1 --deadline 2h --wait",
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
            MODEL_OPTIONS,
            {"--arch", "ARCH",
             .help = "the GPU for which a model's kernels are chosen (default sm_90a)"},
            CLIENT_OPTIONS,
            JSON_OPTION,
            {0}},
    .run = submit,
};
