#include "db/submissions.h"
#include "tuner/cli/campaign_options.h"
#include "tuner/client/file_transfer.h"
#include "tuner/client/follow.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/client/stored.h"
#include "tuner/commands/fleet_commands.h"
#include "tuner/local/pinned.h"
#include "tuner/local/preflight.h"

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
           option_duration(arguments, "--deadline", &submission->deadline, error);
}

// Keys that the spec has gained since the release come from its first shape.
static void add_released_shape(Campaign *campaign, const char *release, json_t *released) {
    json_auto_t *shape = json_copy(json_array_get(campaign->package->spec->shapes, 0));
    size_t keys = json_object_size(shape);
    json_object_update(shape, released);
    AUTO_FREE char *text = settings_to_text(released);
    if (json_object_size(shape) == keys)
        json_array_intern(campaign->shapes, json_incref(shape));
    else
        say("Warning: leaving out %s of release \"%s\", since the spec has lost one of its keys.",
            text, release);
}

static bool take_baseline(Client *client, Submission *submission, Error *error) {
    Campaign *campaign = &submission->campaign;
    const Spec *spec = campaign->package->spec;
    const char *name = submission->submit_options.baseline;
    Selection release;
    bool fits = load_release(client, name, &release, error) &&
                (string_equal(json_text_at(release.about, "kernel"), spec->name) ||
                 fail(error, ERROR_INPUT, "\"%s\" is a release of %s, not of %s", name,
                      json_text_at(release.about, "kernel"), spec->name));
    if (fits && !submission->given.shapes && spec->traits->runs_kernels) {
        json_decref(campaign->shapes);
        campaign->shapes = json_copy(spec->shapes);
        for (size_t i = 0; i < release.entry_count; i++)
            add_released_shape(campaign, name, release.entries[i].target.shape);
        submission->given.shapes = true;
    }
    selection_free(&release);
    return fits || fail_within(error, "--baseline");
}

// Then its spec and shapes were checked and are pinned, and the server names any change.
static bool has_begun(Client *client, const char *name) {
    Error absent; // any other fault shows again in the next request
    json_auto_t *stored =
        name ? client_call_on(client, "GET", "campaigns", name, "", &absent) : NULL;
    return json_integer_at(stored, "trials") > 0;
}

// The server cannot see this machine's files, and no worker looks at a campaign that has ended.
static bool check_pinned_files(Client *client, const char *name, Error *error) {
    Results stored = {0};
    AUTO_TEXT Text changes = {0};
    bool loaded = load_results(client, name, &stored, error);
    if (loaded)
        pinned_note_changed_files(stored.campaign.package, &changes);
    results_free(&stored);
    return loaded && changes_refuse(&changes, name, error);
}

// What the user leaves unsaid, a resumed campaign keeps.
static json_t *write_request(const Submission *submission, json_t *descriptor) {
    const Campaign *campaign = &submission->campaign;
    Given given = submission->given;
    json_t *request = json_pack("{ss* sO sO* ss* ss* so* so* so}", "name", campaign->name, "parcel",
                                descriptor, "shapes", given.shapes ? campaign->shapes : NULL,
                                "strategy", given.strategy ? campaign->strategy : NULL, "timing",
                                given.timing ? timing_mode_name(campaign->timing) : NULL, "seed",
                                given.seed ? json_integer(campaign->seed) : NULL, "max_error",
                                given.max_error ? json_real(campaign->max_error) : NULL, "orders",
                                submit_options_to_json(&submission->submit_options));
    if (isfinite(submission->deadline))
        json_object_set_new(request, "deadline", json_real(submission->deadline));
    return request;
}

static bool announce(const Arguments *arguments, Client *client, json_t *campaign, Error *error) {
    const char *name = json_text_at(campaign, "name");
    if (option_text(arguments, "--wait")) {
        say("Submitted campaign \"%s\".", name);
        return follow_campaign(arguments, client, campaign, error);
    }
    json_auto_t *json = json_pack("{ss}", "campaign", name);
    json_object_update(json, campaign);
    AUTO_TEXT Text line = {0};
    text_printf(&line, "%s\n", name);
    return option_text(arguments, "--json") ? print_json(json, 1, error) : print_text(&line, error);
}

static bool send_submission(const Arguments *arguments, Submission *submission, Error *error) {
    Campaign *campaign = &submission->campaign;
    const json_t *devices = submission->submit_options.devices;
    if (submission->submit_options.pace > 0 && campaign->package->spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "--pace is for a recording; a kernel takes its own time");
    submission->given = campaign_options_given(arguments);
    AUTO_CLIENT Client client = {0};
    if (!client_open(&client, arguments, NULL, NULL, error) ||
        !kernel_campaigns_leave_name(&client, campaign->name, error))
        return false;
    bool resumes = has_begun(&client, campaign->name);
    bool keeps_shapes = !submission->given.shapes && resumes;
    if (resumes && campaign->package->spec->traits->runs_kernels &&
        !check_pinned_files(&client, campaign->name, error))
        return false;
    if (!keeps_shapes &&
        !((!submission->submit_options.baseline || take_baseline(&client, submission, error)) &&
          preflight_for_fleet(campaign->package, campaign->shapes, devices, error)))
        return false;
    json_auto_t *descriptor = upload_package(&client, campaign->package, error);
    json_auto_t *request = descriptor ? write_request(submission, descriptor) : NULL;
    json_auto_t *stored =
        request ? client_call(&client, "POST", API_ROOT "/campaigns", request, error) : NULL;
    return stored && announce(arguments, &client, stored, error);
}

static bool submit(const Arguments *arguments, Error *error) {
    Submission submission = {.deadline = NAN};
    bool done = read_campaign(arguments, &submission.campaign, error) &&
                read_submit_options(arguments, &submission, error) &&
                send_submission(arguments, &submission, error);
    submission_free(&submission);
    return done;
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
