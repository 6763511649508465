#include <stdlib.h>

#include "core/campaign/names.h"
#include "core/campaign/settings.h"
#include "core/formats/recording/recording.h"
#include "core/package/descriptor.h"
#include "db/files.h"
#include "db/releases.h"
#include "db/status.h"
#include "db/submissions.h"
#include "web/routes/routes.h"
#include "web/routes/settings_check.h"

enum { MOST_SHAPES = 10000, LONGEST_DEADLINE = 365 * 86400 };

// Null is as good as absent.
static json_t *member(const json_t *body, const char *key) {
    json_t *value = json_object_get(body, key);
    return json_is_null(value) ? NULL : value;
}

// Leaves `text` alone if it is absent.
static bool read_text(const json_t *body, const char *key, const char **text, Error *error) {
    const json_t *value = member(body, key);
    if (value)
        *text = json_string_value(value);
    return !value || *text || fail(error, ERROR_INPUT, "\"%s\" must be a string", key);
}

static bool read_stored_file(void *database, const char *digest, Text *content, Error *error) {
    return files_read(database, digest, content, error);
}

static bool read_descriptor(Database *database, const json_t *descriptor, Submission *submission,
                            Error *error) {
    submission->files = descriptor_files(descriptor, error);
    if (!submission->files || !files_require(database, submission->files, error))
        return false;
    submission->campaign.package = descriptor_unpack(descriptor, read_stored_file, database, error);
    return submission->campaign.package;
}

// As with --shape, the spec's first shape lends the keys that are left out, and their order.
static json_t *complete_shape(const Spec *spec, json_t *given, Error *error) {
    const json_t *first = json_array_get(spec->shapes, 0);
    json_auto_t *shape = json_is_object(given) ? json_deep_copy(first) : json_incref(given);
    const char *key;
    json_t *item;
    json_object_foreach (given, key, item) {
        Value value;
        int64_t whole;
        bool is_whole = json_is_integer(json_object_get(first, key)) && json_is_real(item) &&
                        value_from_json(item, &value) && value_as_integer(value, &whole);
        json_object_set_new(shape, key, is_whole ? json_integer(whole) : json_incref(item));
    }
    return check_shape_fits(spec, shape, error) ? json_incref(shape) : NULL;
}

// Adds each, completed, to `shapes`.
static bool read_shapes(const json_t *given, const Spec *spec, json_t *shapes, Error *error) {
    if (given && (!json_array_size(given) || json_array_size(given) > MOST_SHAPES))
        return fail(error, ERROR_INPUT, "\"shapes\" must be a list of 1 to %d", MOST_SHAPES);
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(given); i++) {
        json_t *shape = complete_shape(spec, json_array_get(given, i), error);
        if (json_array_append_new(shapes, shape) != 0)
            return fail_within(error, "shapes[%zu]", i);
        Digest digest = hash_json(shape);
        if (json_object_get(seen, digest.hex))
            return fail(error, ERROR_INPUT, "shapes[%zu] repeats an earlier shape", i);
        json_object_set_new(seen, digest.hex, json_true());
    }
    return true;
}

static bool check_runnable(const Spec *spec, Error *error) {
    return spec_origin(spec) != ORIGIN_IMPORTED ||
           fail(error, ERROR_INPUT, "parcel: an import's package has nothing to run or replay");
}

static bool read_settings(const json_t *body, CampaignSettings *settings, Error *error) {
    *settings = (CampaignSettings){.source = SETTINGS_FROM_API,
                                   .has_seed = member(body, "seed"),
                                   .seed = json_integer_at(body, "seed"),
                                   .has_max_error = member(body, "max_error"),
                                   .max_error = json_number_at(body, "max_error"),
                                   .has_max_slowdown = member(body, "max_slowdown"),
                                   .max_slowdown = json_number_at(body, "max_slowdown")};
    if (settings->has_seed && (!json_is_integer(member(body, "seed")) || settings->seed < 0))
        return fail(error, ERROR_INPUT, "\"seed\" must be an integer of zero or more");
    if (settings->has_max_error && !(settings->max_error >= 0))
        return fail(error, ERROR_INPUT, "\"max_error\" must be a number of zero or more");
    if (settings->has_max_slowdown && !(settings->max_slowdown >= 0))
        return fail(error, ERROR_INPUT, "\"max_slowdown\" must be a percentage of zero or more");
    return read_text(body, "objective", &settings->objective, error) &&
           read_text(body, "name", &settings->name, error) &&
           read_text(body, "strategy", &settings->strategy, error) &&
           read_text(body, "timing", &settings->timing, error);
}

static bool read_calls(const json_t *calls, const json_t *shapes, Campaign *campaign,
                       Error *error) {
    bool good = !calls || (shapes && json_array_size(calls) == json_array_size(shapes));
    for (size_t i = 0; good && i < json_array_size(calls); i++) {
        const json_t *count = json_array_get(calls, i);
        good = json_is_number(count) && json_number_value(count) >= 0;
        campaign_set_calls(campaign, json_array_get(shapes, i), json_number_value(count));
    }
    return good || fail(error, ERROR_INPUT,
                        "\"calls\" must have a number of zero or more for each of \"shapes\"");
}

// The campaign has its package.
static bool configure(const Call *call, const json_t *body, Submission *submission, Error *error) {
    const json_t *given = member(body, "shapes");
    json_auto_t *shapes = given ? json_array() : NULL;
    CampaignSettings settings;
    if (!read_settings(body, &settings, error) ||
        !read_shapes(given, submission->campaign.package->spec, shapes, error) ||
        !read_calls(member(body, "calls"), shapes, &submission->campaign, error))
        return false;
    settings.shapes = shapes;
    submission->given = campaign_settings_given(&settings);
    return campaign_configure(&submission->campaign, &settings, call->hooks.strategy_names, error);
}

static bool read_deadline(const json_t *body, Submission *submission, Error *error) {
    submission->deadline = json_number_at(body, "deadline");
    return !member(body, "deadline") ||
           (submission->deadline > 0 && submission->deadline <= LONGEST_DEADLINE) ||
           fail(error, ERROR_INPUT,
                "\"deadline\" must be seconds from now: above 0, and at most %d", LONGEST_DEADLINE);
}

// The campaign keeps the release's own name, since "latest" may come to mean another.
static bool read_baseline(Database *database, Submission *submission, Error *error) {
    char **name = &submission->submit_options.baseline;
    const Spec *spec = submission->campaign.package->spec;
    json_auto_t *release = name_check("a release's name", *name, error)
                               ? releases_load(database, *name, spec->name, error)
                               : NULL;
    if (!release || !baseline_check_kernel(*name, json_text_at(release, "kernel"), spec, error))
        return fail_within(error, "baseline");
    submission->baseline_is_latest = name_latest_kernel(*name);
    if (submission->baseline_is_latest) {
        free(*name);
        *name = string_copy(json_text_at(release, "release"));
    }
    return true;
}

// Any other shapes were checked by the client that made the descriptor.
static bool check_builtin(const Call *call, const Submission *submission, Error *error) {
    const Campaign *campaign = &submission->campaign;
    if (!call->hooks.check_shapes ||
        call->hooks.check_shapes(campaign->package, campaign->shapes,
                                 submission->submit_options.devices, error))
        return true;
    error->kind = ERROR_INPUT;
    return false;
}

static bool read_kernel(Database *database, const json_t *body, Submission *submission,
                        Error *error) {
    const char *builtin = NULL;
    if (!read_text(body, "kernel", &builtin, error))
        return false;
    if (builtin && member(body, "parcel"))
        return fail(error, ERROR_INPUT, "\"kernel\" and \"parcel\" exclude each other");
    json_auto_t *uploaded = builtin ? upload_builtin(database, builtin, error) : NULL;
    return (uploaded || !builtin) &&
           read_descriptor(database, uploaded ? uploaded : member(body, "parcel"), submission,
                           error);
}

static bool read_submission(Call *call, Submission *submission, Error *error) {
    json_auto_t *body =
        call_json(call,
                  NAMES("name", "kernel", "parcel", "shapes", "strategy", "seed", "timing",
                        "objective", "max_slowdown", "max_error", "orders", "deadline", "calls"),
                  error);
    Campaign *campaign = &submission->campaign;
    return body &&
           submit_options_from_json(member(body, "orders"), &submission->submit_options, error) &&
           read_kernel(call->database, body, submission, error) &&
           configure(call, body, submission, error) &&
           check_runnable(campaign->package->spec, error) &&
           read_deadline(body, submission, error) &&
           submit_options_check(&submission->submit_options, campaign->package->spec,
                                SETTINGS_FROM_API, error) &&
           (!submission->submit_options.baseline ||
            read_baseline(call->database, submission, error)) &&
           (!member(body, "kernel") || check_builtin(call, submission, error));
}

bool submit_campaign(Call *call, Error *error) {
    Submission submission = {0};
    bool resumed, good = read_submission(call, &submission, error);
    if (good)
        call->refusal = 409;
    good = good && submissions_submit(call->database, &submission, &resumed, error) &&
           call_reply(call, resumed ? 200 : 201,
                      status_campaign(call->database, submission.campaign.name, error));
    submission_free(&submission);
    return good;
}
