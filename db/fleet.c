#include "db/fleet.h"

#include "db/fence.h"

bool fleet_open_session(Database *database, double silence_seconds, Error *error) {
    return database_execute(database,
                            "SELECT set_config(name, $1::text, false) FROM pg_settings"
                            "     WHERE name = 'idle_session_timeout'"
                            " UNION ALL SELECT set_config('tcp_user_timeout', $1::text, false)"
                            " UNION ALL SELECT set_config('tcp_keepalives_idle', '10', false)"
                            " UNION ALL SELECT set_config('synchronous_commit', 'on', false)"
                            "     WHERE current_setting('synchronous_commit') = 'off'",
                            json_integer((json_int_t)(1e3 * silence_seconds)), error);
}

json_t *fleet_list_active(Database *database, Error *error) {
    return database_query(
        database,
        "SELECT json_build_object('id', id, 'name', name, 'epoch', epoch, 'state', state,"
        "    'orders', orders, 'spent', spent, 'had_first_pass', first_pass IS NOT NULL,"
        "    'is_large', pg_column_size(shapes) > 4000 OR pg_column_size(package) > 200000,"
        "    'seconds_left', extract(epoch FROM deadline - now()))"
        " FROM submissions JOIN campaigns ON id = campaign_id WHERE state IN ('queued', 'running')"
        " ORDER BY (orders ->> 'priority')::integer DESC, id",
        NULL, error);
}

// Ends the claim that $1 holds. `raised` is empty if it had ended already.
#define RAISED_EPOCH                                                                               \
    "raised AS ("                                                                                  \
    "    UPDATE campaigns SET epoch = epoch + 1"                                                   \
    "    WHERE id = ($1 ->> 'campaign')::bigint AND epoch = ($1 ->> 'epoch')::bigint"              \
    "    RETURNING id)"

static json_t *with_claim(json_t *input, Claim claim) {
    json_object_set_new(input, "campaign", json_integer(claim.campaign));
    json_object_set_new(input, "epoch", json_integer(claim.epoch));
    return input;
}

bool fleet_claim(Database *database, Claim *claim, const char *coordinator, bool *taken,
                 Error *error) {
    json_auto_t *rows = database_query(
        database,
        "WITH " RAISED_EPOCH
        " UPDATE submissions SET state = 'running', coordinator = $1 ->> 'coordinator',"
        "     updated_at = now()"
        " FROM raised WHERE campaign_id = id AND state IN ('queued', 'running')"
        " RETURNING to_json(id)",
        with_claim(json_pack("{ss}", "coordinator", coordinator), *claim), error);
    *taken = json_array_size(rows);
    claim->epoch += *taken;
    return rows;
}

bool fleet_update(Database *database, Claim claim, json_t *changes, Error *error) {
    json_auto_t *rows = database_query(
        database,
        "WITH " OWNED_CAMPAIGN
        " UPDATE submissions SET state = new.state, spent = new.spent, progress = new.progress,"
        "     updated_at = now(), exit_status = new.exit_status,"
        "     message = coalesce(new.message, ''),"
        "     report = coalesce(new.report, '{}'), awaits_webhook = new.exit_status IS NOT NULL,"
        "     ended_at = CASE WHEN new.exit_status IS NOT NULL THEN now() END"
        " FROM owned, json_populate_record(NULL::submissions, $1) AS new"
        " WHERE submissions.campaign_id = owned.id RETURNING to_json(owned.id)",
        with_claim(changes, claim), error);
    return ownership_holds(rows, error);
}

json_t *fleet_list_set(Database *database, const char *set, bool with_costs, Error *error) {
    return database_query(
        database,
        "SELECT json_build_object('id', campaign_id,"
        "    'age', extract(epoch FROM now() - submitted_at),"
        "    'is_in_first_pass', first_pass IS NULL AND state IN ('queued', 'running'),"
        "    'first_pass_spent', coalesce((first_pass ->> 'spent')::float8, spent),"
        "    'costs', CASE WHEN ($1 ->> 1)::boolean AND state <> 'cancelled'"
        "                  THEN first_pass -> 'costs' END)"
        " FROM submissions WHERE orders -> 'set' ->> 'id' = $1 ->> 0 ORDER BY campaign_id",
        json_pack("[sb]", set, with_costs), error);
}

bool fleet_end_first_pass(Database *database, Claim claim, json_t *ending, json_t *costs,
                          Error *error) {
    json_auto_t *rows = database_query(
        database,
        "WITH " RAISED_EPOCH
        " UPDATE submissions SET state = 'queued', spent = ($1 -> 'pass' ->> 'spent')::float8,"
        "     progress = $1 -> 'pass' -> 'ending' -> 'progress', first_pass = $1 -> 'pass',"
        "     updated_at = now()"
        " FROM raised WHERE campaign_id = id RETURNING to_json(id)",
        with_claim(json_pack("{s{sO sO so}}", "pass", "spent", json_object_get(ending, "spent"),
                             "costs", costs, "ending", ending),
                   claim),
        error);
    return ownership_holds(rows, error);
}

json_t *fleet_first_ending(Database *database, int64_t campaign, Error *error) {
    json_auto_t *rows = database_query(database,
                                       "SELECT coalesce((SELECT first_pass -> 'ending' FROM "
                                       "submissions WHERE campaign_id = $1::text::bigint), '{}')",
                                       json_integer(campaign), error);
    return json_incref(json_array_get(rows, 0));
}

bool fleet_store_drift(Database *database, Claim claim, int64_t target, json_t *drift,
                       Error *error) {
    json_auto_t *rows = database_query(
        database,
        "WITH " OWNED_CAMPAIGN " UPDATE targets SET drift = $1 -> 'drift' FROM owned"
        " WHERE targets.id = ($1 ->> 'target')::bigint RETURNING to_json(targets.id)",
        with_claim(json_pack("{sI sO}", "target", (json_int_t)target, "drift", drift), claim),
        error);
    return ownership_holds(rows, error);
}

json_t *fleet_load_drift(Database *database, int64_t target, Error *error) {
    json_auto_t *rows = database_query(
        database,
        "SELECT coalesce((SELECT drift FROM targets WHERE id = $1::text::bigint), 'null')",
        json_integer(target), error);
    return json_incref(json_array_get(rows, 0));
}

bool fleet_publish(Database *database, const char *coordinator, json_t *workers, json_t *counters,
                   json_t *waits, Error *error) {
    if (!workers)
        return database_execute(database,
                                "DELETE FROM coordinators WHERE name = $1 #>> '{}'"
                                "    OR seen_at < now() - interval '1 day'",
                                json_string(coordinator), error);
    return database_execute(
        database,
        "INSERT INTO coordinators (name, workers, counters, waits)"
        " SELECT name, workers, counters, waits"
        " FROM json_populate_record(NULL::coordinators, $1)"
        " ON CONFLICT (name) DO UPDATE"
        " SET seen_at = now(), workers = excluded.workers, counters = excluded.counters,"
        "     waits = excluded.waits",
        json_pack("{ss so sO sO}", "name", coordinator, "workers", workers, "counters", counters,
                  "waits", waits),
        error);
}
