#include "tuner/service/docket.h"

#include <stdlib.h>

#include "core/clock.h"
#include "db/campaigns.h"
#include "tuner/service/coverage.h"
#include "tuner/service/reports.h"

enum { MOST_CLAIMS = 64 };
static const double RETRY_SECONDS = 1;

typedef struct Submission {
    Claim claim; // the epoch is the last that was seen
    char *name;
    Campaign campaign; // zeroed until it is read
    Orders orders;
    Baseline baseline;
    Error unreadable; // its kind is ERROR_NONE unless it could not be read
    double spent, deadline, retry_at;
    bool is_listed;

    CampaignRun *run; // NULL unless this coordinator owns it
    double last_suited, rate, published_at;
    uint64_t published_trials;
} Submission;

static void tell(const Submission *submission, LogLevel level, const char *event,
                 const char *message) {
    log_event(level, event,
              json_pack("{ss so*}", "campaign", submission->name, "message",
                        message && *message ? json_printable(message) : NULL));
}

static void drop_run(Docket *docket, Submission *submission) {
    if (submission->run)
        coordinator_remove_run(docket->coordinator, submission->run);
    run_free(submission->run);
    submission->run = NULL;
}

static bool let_go(Docket *docket, Submission *submission, Error *error) {
    bool was_owned = submission->run;
    drop_run(docket, submission);
    return !was_owned || campaigns_unlock_name(docket->database, submission->name, error);
}

static void unload(Submission *submission) {
    campaign_free(&submission->campaign);
    orders_free(&submission->orders);
    baseline_free(&submission->baseline);
    submission->unreadable.kind = ERROR_NONE;
    submission->retry_at = 0;
}

static void remove_submission(Docket *docket, size_t index) {
    Submission *submission = docket->submissions[index];
    drop_run(docket, submission);
    unload(submission);
    free(submission->name);
    free(submission);
    docket->submissions[index] = docket->submissions[--docket->count];
}

void docket_forget(Docket *docket) {
    while (docket->count)
        remove_submission(docket, 0);
    free(docket->submissions);
    docket->submissions = NULL;
}

// A write may fail for this campaign alone, as when it was fenced off.
static bool set_back(Docket *docket, Submission *submission, const Error *cause, Error *error) {
    if (!database_is_connected(docket->database))
        return fail(error, cause->kind, "%s", cause->message);
    tell(submission, LOG_WARNING, "campaign_dropped", cause->message);
    submission->retry_at = clock_now() + RETRY_SECONDS;
    return let_go(docket, submission, error);
}

static json_t *state_of(const Docket *docket, const Submission *submission, const char *state) {
    bool is_running = string_equal(state, "running");
    json_t *progress = report_progress(submission->run, is_running ? submission->rate : 0);
    AUTO_FREE char *wait =
        coverage_describe_wait(submission->run, docket->coordinator->rules.lost_after);
    json_object_set_new(progress, "waiting_for", json_pack("s?", wait));
    if (!is_running)
        json_object_update_new(progress, json_pack("{si sn}", "workers", 0, "seconds_left"));
    return json_pack("{ss sf so}", "state", state, "spent", submission->run->spent, "progress",
                     progress);
}

static bool release(Docket *docket, Submission *submission, Error *error) {
    Error cause;
    if (!fleet_update(docket->database, submission->claim, state_of(docket, submission, "queued"),
                      &cause))
        return set_back(docket, submission, &cause, error);
    tell(submission, LOG_INFO, "campaign_released", NULL);
    return let_go(docket, submission, error);
}

// Takes the reference to `report`, which may be NULL.
static json_t *ending(json_t *changes, ErrorKind status, const char *message, json_t *report) {
    json_object_set_new(json_object_get(changes, "progress"), "waiting_for", json_null());
    json_object_update_new(changes, json_pack("{ss si so so*}", "state", status ? "failed" : "done",
                                              "exit_status", (int)status, "message",
                                              json_printable(message), "report", report));
    return changes;
}

static bool conclude(Docket *docket, Submission *submission, Error *error) {
    Error cause, outcome = submission->run->failure;
    json_t *report = outcome.kind ? NULL : report_ending(submission->run, &cause);
    if (!report && !outcome.kind)
        return set_back(docket, submission, &cause, error);
    size_t gaps = json_array_size(json_object_get(report, "uncovered"));
    if (gaps)
        error_set(&outcome, ERROR_FAILED, "%zu device%s or shape%s left uncovered%s", gaps,
                  plural(gaps), gaps == 1 ? " is" : "s are",
                  clock_now() >= submission->deadline ? " at the deadline" : "");
    const char *message = outcome.kind ? outcome.message : "";
    if (!fleet_update(docket->database, submission->claim,
                      ending(state_of(docket, submission, "done"), outcome.kind, message, report),
                      &cause))
        return set_back(docket, submission, &cause, error);
    tell(submission, outcome.kind ? LOG_WARNING : LOG_INFO,
         outcome.kind ? "campaign_failed" : "campaign_done", message);
    submission->retry_at = INFINITY;
    return let_go(docket, submission, error);
}

static bool load(Docket *docket, Submission *submission, const json_t *listed, Error *error) {
    Error cause;
    bool loaded =
        orders_from_json(json_object_get(listed, "orders"), &submission->orders, &cause) &&
        campaigns_find(docket->database, submission->name, &submission->campaign, &cause);
    if (loaded && submission->campaign.id != submission->claim.campaign) // deleted just now
        submission->retry_at = INFINITY;
    else if (loaded && submission->orders.baseline)
        loaded = baseline_load(&submission->baseline, docket->database, &submission->campaign,
                               &submission->orders, &cause);
    if (!loaded && cause.kind == ERROR_INPUT)
        submission->unreadable = cause;
    return loaded || cause.kind == ERROR_INPUT || fail(error, cause.kind, "%s", cause.message);
}

static bool has_worker_for(const Docket *docket, const Submission *submission) {
    for (size_t i = 0; i < docket->coordinator->member_count; i++)
        if (member_suits(docket->coordinator->members[i], &submission->campaign,
                         &submission->orders))
            return true;
    return false;
}

// The models that it has measured on count, whether or not their workers are here.
static void reopen_models(CampaignRun *run) {
    const RunSetup *setup = &run->setup;
    Results stored = {.campaign.id = setup->campaign->id};
    Error error;
    if (!measurements_load_targets(setup->database, &stored, false, &error))
        run_fail(run, &error);
    for (size_t i = 0; !run->failure.kind && i < stored.target_count; i++) {
        const Device *device = &stored.targets[i].device;
        if (!run_find_model(run, device) && campaign_suits(setup->campaign, setup->orders, device))
            run_add_model(run, device);
    }
    results_free(&stored);
    if (!run->failure.kind)
        run_seek_hints(run, 0);
}

static void open_run(Docket *docket, Submission *submission) {
    const Orders *orders = &submission->orders;
    RunSetup setup = {docket->database,
                      &submission->campaign,
                      submission->claim.epoch,
                      orders->settings,
                      budget_from_orders(orders, submission->deadline),
                      orders,
                      orders->baseline ? &submission->baseline : NULL,
                      submission->spent};
    job_settings_adopt(&setup.settings, &submission->campaign);
    submission->run = run_new(setup);
    reopen_models(submission->run);
    coordinator_add_run(docket->coordinator, submission->run);
    submission->last_suited = submission->published_at = clock_now();
    submission->published_trials = run_trials(submission->run);
    submission->rate = 0;
}

static bool try_to_claim(Docket *docket, Submission *submission, Error *error) {
    bool locked, taken = false;
    if (!campaigns_lock_name(docket->database, submission->name, &locked, error) ||
        (locked && !fleet_claim(docket->database, &submission->claim, docket->name, &taken, error)))
        return false;
    if (taken && !submission->unreadable.kind) {
        tell(submission, LOG_INFO, "campaign_claimed", NULL);
        open_run(docket, submission);
        return true;
    }
    if (taken) {
        tell(submission, LOG_ERROR, "campaign_failed", submission->unreadable.message);
        json_t *changes = json_pack("{sf s{}}", "spent", submission->spent, "progress");
        if (!fleet_update(docket->database, submission->claim,
                          ending(changes, ERROR_INPUT, submission->unreadable.message, NULL),
                          error))
            return false;
    }
    return !locked || campaigns_unlock_name(docket->database, submission->name, error);
}

static Submission *submission_for(Docket *docket, const json_t *listed) {
    int64_t id = json_integer_at(listed, "id");
    for (size_t i = 0; i < docket->count; i++)
        if (docket->submissions[i]->claim.campaign == id)
            return docket->submissions[i];
    Submission *submission = *APPEND(docket->submissions, docket->count) =
        allocate(1, sizeof *submission);
    *submission = (Submission){{id, -1}, .name = string_copy(json_text_at(listed, "name"))};
    return submission;
}

static bool follow(Docket *docket, const json_t *listed, size_t *claims, Error *error) {
    Submission *submission = submission_for(docket, listed);
    submission->is_listed = true;
    if (submission->claim.epoch != json_integer_at(listed, "epoch")) {
        if (submission->run)
            tell(submission, LOG_INFO, "campaign_dropped", "it was changed, or taken over");
        if (!let_go(docket, submission, error))
            return false;
        unload(submission);
        submission->claim.epoch = json_integer_at(listed, "epoch");
        if (!load(docket, submission, listed, error))
            return false;
    }
    double now = clock_now(), left = json_number_at(listed, "seconds_left");
    if (submission->run) {
        ++*claims;
        submission->last_suited =
            has_worker_for(docket, submission) ? now : submission->last_suited;
        return now - submission->last_suited < docket->coordinator->rules.lost_after ||
               release(docket, submission, error);
    }
    submission->deadline = isnan(left) ? INFINITY : now + left;
    submission->spent = json_number_at(listed, "spent");
    if (now < submission->retry_at)
        return true;
    // One that says it is running may have lost its coordinator, and should then say otherwise.
    bool is_due =
        submission->unreadable.kind || now >= submission->deadline ||
        (*claims < MOST_CLAIMS && (string_equal(json_text_at(listed, "state"), "running") ||
                                   has_worker_for(docket, submission)));
    bool tried = !is_due || try_to_claim(docket, submission, error);
    *claims += submission->run != NULL;
    return tried;
}

bool docket_sync(Docket *docket, Error *error) {
    json_auto_t *active = fleet_list_active(docket->database, error);
    for (size_t i = 0; i < docket->count; i++)
        docket->submissions[i]->is_listed = false;
    size_t claims = 0;
    for (size_t i = 0; i < json_array_size(active); i++)
        if (!follow(docket, json_array_get(active, i), &claims, error))
            return false;
    for (size_t i = docket->count; active && i-- > 0;) {
        Submission *submission = docket->submissions[i];
        if (submission->is_listed)
            continue;
        if (submission->run)
            tell(submission, LOG_INFO, "campaign_dropped", "it was paused, cancelled or deleted");
        if (!let_go(docket, submission, error))
            return false;
        remove_submission(docket, i);
    }
    return active;
}

bool docket_review(Docket *docket, Error *error) {
    for (size_t i = 0; i < docket->count; i++) {
        Submission *submission = docket->submissions[i];
        const CampaignRun *run = submission->run;
        if (!run)
            continue;
        if (run->failure.kind == ERROR_ENVIRONMENT) {
            Error cause = run->failure;
            if (!set_back(docket, submission, &cause, error))
                return false;
        } else if ((run->failure.kind || clock_now() >= submission->deadline ||
                    coverage_is_complete(run, docket->coordinator->rules.lost_after)) &&
                   !conclude(docket, submission, error)) {
            return false;
        }
    }
    return true;
}

bool docket_publish(Docket *docket, Error *error) {
    for (size_t i = 0; i < docket->count; i++) {
        Submission *submission = docket->submissions[i];
        if (!submission->run)
            continue;
        double elapsed = clock_now() - submission->published_at;
        uint64_t trials = run_trials(submission->run);
        submission->rate =
            smooth_rate(submission->rate, submission->published_trials, trials, elapsed);
        submission->published_at += elapsed;
        submission->published_trials = trials;
        Error cause;
        if (!fleet_update(docket->database, submission->claim,
                          state_of(docket, submission, "running"), &cause) &&
            !set_back(docket, submission, &cause, error))
            return false;
    }
    return true;
}

bool docket_release_all(Docket *docket, Error *error) {
    for (size_t i = 0; i < docket->count; i++)
        if (docket->submissions[i]->run && !release(docket, docket->submissions[i], error))
            return false;
    return true;
}
