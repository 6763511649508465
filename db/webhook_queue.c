#include "db/webhook_queue.h"

#include "db/status.h"

#define ATTENDANCE_LOCK "hashtext('tiletune webhook'), 0"
#define ENDING_LOCK "hashtext('tiletune ending'), hashtext($1 ->> 'id')"
#define STILL_WAITS                                                                                \
    " WHERE campaign_id = ($1 ->> 'id')::bigint"                                                   \
    " AND ended_at = ($1 ->> 'ended_at')::timestamptz"

bool webhook_queue_attend(Database *database, Error *error) {
    return database_script(database, "SELECT pg_advisory_lock_shared(" ATTENDANCE_LOCK ")", error);
}

bool webhook_queue_forget_unattended(Database *database, Error *error) {
    return database_script(database,
                           "UPDATE submissions SET awaits_webhook = false WHERE awaits_webhook"
                           " AND (SELECT pg_try_advisory_xact_lock(" ATTENDANCE_LOCK "));"
                           "DELETE FROM endings"
                           " WHERE (SELECT pg_try_advisory_xact_lock(" ATTENDANCE_LOCK "))",
                           error);
}

bool webhook_queue_keep(Database *database, const char *name, Error *error) {
    json_auto_t *marked = database_query(database,
                                         "UPDATE submissions SET awaits_webhook = false"
                                         " FROM campaigns WHERE id = campaign_id AND awaits_webhook"
                                         "     AND name = $1 #>> '{}' RETURNING to_json(id)",
                                         json_string(name), error);
    if (!json_array_size(marked))
        return marked;
    json_t *campaign = status_campaign(database, name, error);
    return campaign && database_execute(database,
                                        "INSERT INTO endings SELECT id, ended_at, name, $1"
                                        " FROM json_to_record($1)"
                                        "     AS ended (id bigint, ended_at timestamptz, name text)"
                                        " ON CONFLICT DO NOTHING",
                                        campaign, error);
}

bool webhook_queue_keep_all(Database *database, Error *error) {
    json_auto_t *names = database_query(database,
                                        "SELECT to_json(name) FROM submissions"
                                        " JOIN campaigns ON id = campaign_id WHERE awaits_webhook",
                                        NULL, error);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        bool kept =
            database_script(database, "BEGIN", error) && webhook_queue_keep(database, name, error);
        if (!database_end_transaction(database, kept, error))
            return false;
    }
    return names;
}

json_t *webhook_queue_expire(Database *database, Error *error) {
    return database_query(database,
                          "DELETE FROM endings WHERE ended_at < now() - interval '1 day'"
                          " RETURNING to_json(name)",
                          NULL, error);
}

json_t *webhook_queue_list(Database *database, Error *error) {
    return database_query(database,
                          "SELECT json_build_object('id', campaign_id, 'name', name,"
                          "    'ended_at', ended_at) FROM endings ORDER BY ended_at",
                          NULL, error);
}

json_t *webhook_queue_take(Database *database, json_t *ending, Error *error) {
    json_auto_t *locked =
        database_query(database, "SELECT to_json(pg_try_advisory_lock(" ENDING_LOCK "))",
                       json_incref(ending), error);
    if (!json_is_true(json_array_get(locked, 0)))
        return locked ? json_null() : NULL;
    json_auto_t *waiting = database_query(database, "SELECT campaign FROM endings" STILL_WAITS,
                                          json_incref(ending), error);
    if (!json_array_size(waiting))
        return waiting ? json_null() : NULL;
    return json_incref(json_array_get(waiting, 0));
}

bool webhook_queue_release(Database *database, json_t *ending, bool delivered, Error *error) {
    return (!delivered || database_execute(database, "DELETE FROM endings" STILL_WAITS,
                                           json_incref(ending), error)) &&
           database_execute(database, "SELECT pg_advisory_unlock(" ENDING_LOCK ")",
                            json_incref(ending), error);
}
