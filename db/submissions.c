#include "db/submissions.h"

#include <stdlib.h>

#include "core/formats/recording/recording.h"
#include "db/campaigns.h"
#include "db/files.h"
#include "db/webhook_queue.h"

static const char *const action_names[] = {"pause", "resume", "cancel", NULL};

void submission_free(Submission *submission) {
    campaign_free(&submission->campaign);
    submit_options_free(&submission->submit_options);
    json_decref(submission->files);
}

// Gives {"id", "state", "origin", "baseline", "measured"}, or null if there is none of that name.
// Until the transaction ends, nobody else submits the name, and no coordinator commits to the
// campaign.
static json_t *lock_campaign(Database *database, const char *name, Error *error) {
    json_auto_t *key = json_string(name);
    json_auto_t *rows =
        database_execute(
            database,
            "SELECT pg_advisory_xact_lock(hashtext('tiletune names'), hashtext($1::text))",
            json_incref(key), error) &&
                database_execute(database,
                                 "SELECT FROM campaigns WHERE name = $1 #>> '{}' FOR UPDATE",
                                 json_incref(key), error) &&
                database_execute(database,
                                 "SELECT FROM submissions JOIN campaigns ON id = campaign_id"
                                 " WHERE name = $1 #>> '{}' FOR UPDATE OF submissions",
                                 json_incref(key), error)
            ? database_query(database,
                             "SELECT json_build_object('id', id, 'state', coalesce(state, 'local'),"
                             "    'origin', origin,"
                             "    'baseline', orders -> 'baseline', 'measured', EXISTS ("
                             "        SELECT FROM targets, LATERAL ("
                             "            SELECT FROM measurements WHERE target_id = targets.id"
                             "            ORDER BY config_key LIMIT 1) AS first"
                             "        WHERE campaign_id = campaigns.id))"
                             " FROM campaigns LEFT JOIN submissions ON campaign_id = id"
                             " WHERE name = $1 #>> '{}'",
                             json_incref(key), error)
            : NULL;
    return json_array_size(rows) ? json_incref(json_array_get(rows, 0)) : rows ? json_null() : NULL;
}

static bool is_local(const json_t *stored) {
    return string_equal(json_text_at(stored, "state"), "local");
}

static bool is_imported(const json_t *stored) {
    return string_equal(json_text_at(stored, "origin"), origin_names[ORIGIN_IMPORTED]);
}

static bool hold_name(Database *database, const char *name, Error *error) {
    bool held;
    return campaigns_hold_name(database, name, &held, error) &&
           (held || campaigns_refuse_held_name(name, error));
}

static bool delete_row(Database *database, const json_t *stored, Error *error) {
    return database_execute(database, "DELETE FROM campaigns WHERE id = $1::text::bigint",
                            json_incref(json_object_get(stored, "id")), error);
}

// One that has changed but measured nothing is deleted, to begin afresh.
static bool take_up(Database *database, Submission *submission, const json_t *stored, bool *resumed,
                    Error *error) {
    Campaign *asked = &submission->campaign, old;
    if (!campaigns_find(database, asked->name, &old, error))
        return false;
    const char *baseline = json_string_value(json_object_get(stored, "baseline"));
    if (baseline && submission->baseline_is_latest &&
        json_is_true(json_object_get(stored, "measured"))) {
        free(submission->submit_options.baseline);
        submission->submit_options.baseline = NULL;
    }
    AUTO_TEXT Text changes = {0};
    changes_note_campaign(&changes, &old, asked, submission->given);
    if (submission->submit_options.baseline) {
        json_auto_t *given = json_string(submission->submit_options.baseline);
        changes_note_json(&changes, "--baseline", json_object_get(stored, "baseline"), given);
    }
    *resumed = !changes.length;
    if (*resumed)
        campaign_inherit(asked, &old, submission->given);
    if (*resumed && baseline && !submission->submit_options.baseline)
        submission->submit_options.baseline = string_copy(baseline);
    campaign_free(&old);
    return *resumed || (json_is_true(json_object_get(stored, "measured"))
                            ? changes_refuse(&changes, asked->name, error)
                            : delete_row(database, stored, error));
}

static bool take_given_name(Database *database, Submission *submission, bool *resumed,
                            Error *error) {
    const char *name = submission->campaign.name;
    json_auto_t *stored = lock_campaign(database, name, error);
    if (json_is_null(stored)) { // `tune` may be about to store it
        if (!hold_name(database, name, error))
            return false;
        stored = lock_campaign(database, name, error);
    }
    if (is_imported(stored))
        return campaigns_refuse_import(name, error);
    if (is_local(stored))
        return fail(error, ERROR_INPUT,
                    "campaign \"%s\" belongs to `tune`; delete it, or choose another --name", name);
    return stored && webhook_queue_keep(database, name, error) &&
           (json_is_null(stored) || take_up(database, submission, stored, resumed, error));
}

static bool queue(Database *database, Submission *submission, Error *error) {
    int64_t epoch;
    if (!files_require(database, submission->files, error) ||
        !campaigns_claim(database, &submission->campaign, &epoch, error))
        return false;
    return database_execute(
        database,
        "WITH given AS (SELECT * FROM json_to_record($1)"
        "               AS given (id bigint, orders json, deadline float8, files json)),"
        " listed AS ("
        "    INSERT INTO submission_files SELECT id, json_object_keys(files) FROM given"
        "    ON CONFLICT DO NOTHING)"
        " INSERT INTO submissions (campaign_id, state, orders, deadline)"
        " SELECT id, 'queued', orders, now() + make_interval(secs => deadline) FROM given"
        " ON CONFLICT (campaign_id) DO UPDATE SET state = 'queued', orders = excluded.orders,"
        "     deadline = excluded.deadline, spent = DEFAULT, progress = DEFAULT,"
        "     updated_at = DEFAULT, submitted_at = DEFAULT, ended_at = NULL, exit_status = NULL,"
        "     message = DEFAULT, report = DEFAULT, awaits_webhook = DEFAULT, first_pass = NULL",
        json_pack("{sI so so sO}", "id", (json_int_t)submission->campaign.id, "orders",
                  submit_options_to_json(&submission->submit_options), "deadline",
                  json_number_or_null(submission->deadline), "files", submission->files),
        error);
}

bool submissions_submit(Database *database, Submission *submission, bool *resumed, Error *error) {
    *resumed = false;
    bool good =
        database_script(database, "BEGIN", error) &&
        (submission->campaign.name ? take_given_name(database, submission, resumed, error)
                                   : campaigns_take_new_name(database, &submission->campaign,
                                                             campaigns_hold_name, error)) &&
        queue(database, submission, error);
    return database_end_transaction(database, good, error);
}

static bool act(Database *database, const char *name, Action action, Error *error) {
    static const char *const states_after[] = {"paused", "queued", "cancelled"};
    json_auto_t *stored = lock_campaign(database, name, error);
    const char *state = json_text_at(stored, "state");
    if (!json_is_object(stored))
        return stored && campaigns_refuse_unknown_name(database, name, error);
    if (is_imported(stored))
        return fail(error, ERROR_INPUT,
                    "cannot %s campaign \"%s\": it was imported, and never runs",
                    action_names[action], name);
    if (is_local(stored))
        return fail(error, ERROR_INPUT,
                    "cannot %s campaign \"%s\": it belongs to `tune`, not to the fleet",
                    action_names[action], name);
    if (string_equal(state, states_after[action]) ||
        (action == ACTION_RESUME && string_equal(state, "running")))
        return true;
    if (names_find(NAMES("queued", "running", "paused"), state) < 0)
        return fail(error, ERROR_INPUT,
                    "cannot %s campaign \"%s\": it has ended (%s); submit it again to carry on",
                    action_names[action], name, state);
    json_auto_t *change =
        json_pack("{sO ss}", "id", json_object_get(stored, "id"), "state", states_after[action]);
    return database_execute(database,
                            "WITH fenced AS (UPDATE campaigns SET epoch = epoch + 1"
                            "                WHERE id = ($1 ->> 'id')::bigint)"
                            " UPDATE submissions SET state = $1 ->> 'state', updated_at = now()"
                            " WHERE campaign_id = ($1 ->> 'id')::bigint",
                            json_incref(change), error) &&
           (action != ACTION_CANCEL ||
            database_execute(database,
                             "UPDATE submissions SET ended_at = now(), exit_status = 1,"
                             "    message = 'it was cancelled', awaits_webhook = true"
                             " WHERE campaign_id = ($1 ->> 'id')::bigint",
                             json_incref(change), error));
}

bool submissions_act(Database *database, const char *name, Action action, Error *error) {
    bool good = database_script(database, "BEGIN", error) && act(database, name, action, error);
    return database_end_transaction(database, good, error);
}

static bool delete_with_files(Database *database, const char *name, Error *error) {
    // A running `tune` must not be kept from its commits while this waits for its name.
    json_auto_t *local = database_query(
        database,
        "SELECT to_json(id) FROM campaigns"
        " WHERE name = $1 #>> '{}' AND id NOT IN (SELECT campaign_id FROM submissions)",
        json_string(name), error);
    if (!local || (json_array_size(local) && !hold_name(database, name, error)))
        return false;
    json_auto_t *stored = lock_campaign(database, name, error);
    if (!json_is_object(stored))
        return stored && campaigns_refuse_unknown_name(database, name, error);
    json_auto_t *digests = database_query(
        database,
        "SELECT to_json(digest) FROM submission_files WHERE campaign_id = $1::text::bigint",
        json_incref(json_object_get(stored, "id")), error);
    return digests && webhook_queue_keep(database, name, error) &&
           delete_row(database, stored, error) && files_drop_unused(database, digests, error);
}

bool submissions_delete(Database *database, const char *name, Error *error) {
    bool good =
        database_script(database, "BEGIN", error) && delete_with_files(database, name, error);
    return database_end_transaction(database, good, error);
}

bool submissions_leave_name(Database *database, const char *name, Error *error) {
    json_auto_t *rows = database_query(database,
                                       "SELECT to_json(id) FROM campaigns JOIN submissions"
                                       " ON campaign_id = id WHERE name = $1 #>> '{}'",
                                       json_printable(name), error);
    return rows && (!json_array_size(rows) ||
                    fail(error, ERROR_INPUT,
                         "campaign \"%s\" belongs to the fleet; `submit` resumes it, or choose "
                         "another --name",
                         name));
}
