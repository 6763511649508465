#include "tuner/fleet/submit.h"

#include "core/base/json_set.h"
#include <stdlib.h>

#include "core/campaign/settings.h"
#include "tuner/client/file_transfer.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/client/stored.h"
#include "tuner/common/console.h"
#include "tuner/local/pinned.h"
#include "tuner/local/preflight.h"

// Keys that the spec has gained since the release come from its first shape.
static void add_released_shape(JsonSet *shapes, const Spec *spec, const char *release,
                               json_t *released) {
    json_auto_t *shape = json_copy(json_array_get(spec->shapes, 0));
    size_t keys = json_object_size(shape);
    json_object_update(shape, released);
    AUTO_FREE char *text = settings_to_text(released);
    if (json_object_size(shape) == keys)
        json_set_add(shapes, json_incref(shape));
    else
        say("Warning: leaving out %s of release \"%s\", since the spec has lost one of its keys.",
            text, release);
}

static bool take_baseline(Client *client, Submission *submission, Error *error) {
    Campaign *campaign = &submission->campaign;
    const Spec *spec = campaign->package->spec;
    const char *name = submission->submit_options.baseline;
    Selection release;
    bool fits = load_release(client, name, spec->name, &release, error) &&
                baseline_check_kernel(name, json_text_at(release.about, "kernel"), spec, error);
    if (fits && !submission->given.shapes && spec->traits->runs_kernels) {
        AUTO_JSON_SET JsonSet shapes = {0};
        for (size_t i = 0; i < json_array_size(spec->shapes); i++)
            json_set_add(&shapes, json_incref(json_array_get(spec->shapes, i)));
        for (size_t i = 0; i < release.entry_count; i++)
            add_released_shape(&shapes, spec, name, release.entries[i].target.shape);
        json_decref(campaign->shapes);
        campaign->shapes = json_incref(shapes.items);
        submission->given.shapes = true;
        // The shapes are this release's, even if a newer one comes before the server has them.
        char *own_name = string_copy(json_text_at(release.about, "release"));
        free(submission->submit_options.baseline);
        submission->submit_options.baseline = own_name;
    }
    selection_free(&release);
    return fits || fail_within(error, "--baseline");
}

// If it has, its spec and shapes were checked and are pinned, and the server reports any change.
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

// Leaves out the settings that the user did not give, so that a resumed campaign keeps its own.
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
    if (given.objective)
        json_object_set_new(request, "objective",
                            json_string(metric_table[campaign->objective].name));
    if (given.max_slowdown)
        json_object_set_new(request, "max_slowdown", json_real(campaign->max_slowdown));
    if (campaign->calls && given.shapes)
        json_object_set_new(request, "calls", campaign_list_calls(campaign));
    if (isfinite(submission->deadline))
        json_object_set_new(request, "deadline", json_real(submission->deadline));
    return request;
}

// Checks all that the server cannot, and adds the baseline's shapes.
static bool prepare(Client *client, Submission *submission, Error *error) {
    Campaign *campaign = &submission->campaign;
    const SubmitOptions *options = &submission->submit_options;
    if (!kernel_campaigns_leave_name(client, campaign->name, error))
        return false;
    bool resumes = has_begun(client, campaign->name);
    // The server gets the translated spec, which lacks the strategy that a T1 file asks for.
    if (!resumes && campaign->package->spec->advice.strategy)
        submission->given.strategy = true;
    if (resumes && campaign->package->spec->traits->runs_kernels &&
        !check_pinned_files(client, campaign->name, error))
        return false;
    if (resumes && !submission->given.shapes)
        return true; // it keeps the shapes that were checked when it began
    return (!options->baseline || take_baseline(client, submission, error)) &&
           preflight_for_fleet(campaign->package, campaign->shapes, options->devices, error);
}

json_t *submit_prepare(Client *client, Submission *submission, Error *error) {
    json_auto_t *descriptor = prepare(client, submission, error)
                                  ? upload_package(client, submission->campaign.package, error)
                                  : NULL;
    return descriptor ? write_request(submission, descriptor) : NULL;
}

json_t *submit_send(Client *client, const json_t *request, Error *error) {
    return client_call(client, "POST", API_ROOT "/campaigns", request, error);
}
