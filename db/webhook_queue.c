#include "db/webhook_queue.h"

#define ATTENDANCE_LOCK "hashtext('tiletune webhook'), 0"
#define ENDING_LOCK "hashtext('tiletune ending'), hashtext($1 ->> 'id')"
#define STILL_WAITS                                                                                \
    " WHERE campaign_id = ($1 ->> 'id')::bigint AND awaits_webhook"                                \
    " AND ended_at = ($1 ->> 'ended_at')::timestamptz"

bool webhook_queue_attend(Database *database, Error *error) {
    return database_script(database, "SELECT pg_advisory_lock_shared(" ATTENDANCE_LOCK ")", error);
}

bool webhook_queue_forget_unattended(Database *database, Error *error) {
    return database_script(database,
                           "UPDATE submissions SET awaits_webhook = false WHERE awaits_webhook"
                           " AND (SELECT pg_try_advisory_xact_lock(" ATTENDANCE_LOCK "))",
                           error);
}

json_t *webhook_queue_expire(Database *database, Error *error) {
    return database_query(database,
                          "UPDATE submissions SET awaits_webhook = false FROM campaigns"
                          " WHERE id = campaign_id AND awaits_webhook"
                          "     AND ended_at < now() - interval '1 day' RETURNING to_json(name)",
                          NULL, error);
}

json_t *webhook_queue_list(Database *database, Error *error) {
    return database_query(database,
                          "SELECT json_build_object('id', id, 'name', name, 'ended_at', ended_at)"
                          " FROM submissions JOIN campaigns ON id = campaign_id"
                          " WHERE awaits_webhook ORDER BY ended_at",
                          NULL, error);
}

bool webhook_queue_take(Database *database, json_t *ending, bool *taken, Error *error) {
    json_auto_t *locked =
        database_query(database, "SELECT to_json(pg_try_advisory_lock(" ENDING_LOCK "))",
                       json_incref(ending), error);
    json_auto_t *waiting =
        json_is_true(json_array_get(locked, 0))
            ? database_query(database, "SELECT to_json(campaign_id) FROM submissions" STILL_WAITS,
                             json_incref(ending), error)
            : json_array();
    *taken = json_array_size(waiting);
    return locked && waiting;
}

bool webhook_queue_release(Database *database, json_t *ending, bool delivered, Error *error) {
    return (!delivered ||
            database_execute(database, "UPDATE submissions SET awaits_webhook = false" STILL_WAITS,
                             json_incref(ending), error)) &&
           database_execute(database, "SELECT pg_advisory_unlock(" ENDING_LOCK ")",
                            json_incref(ending), error);
}
