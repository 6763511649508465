#include "db/status.h"

#include "db/campaigns.h"
#include "db/packages.h"

#define SUMMARY_COLUMNS                                                                            \
    "id, name, kernel, coalesce(state, 'local') AS state, origin, strategy, seed, timing,"         \
    " objective, max_slowdown,"                                                                    \
    " max_error, shapes, created_at, trials, failed, orders, deadline, spent, coordinator,"        \
    " coalesce(progress, (SELECT progress FROM local_runs WHERE campaign_id = campaigns.id))"      \
    "     -> 'remaining_gain' AS remaining_gain,"                                                  \
    " progress, submitted_at, updated_at, ended_at, exit_status, message," WAIT_OF(                \
        "submissions") " AS wait"
#define SUMMARY_TABLES                                                                             \
    " campaigns LEFT JOIN submissions ON campaign_id = id, LATERAL ("                              \
    "    SELECT coalesce(sum(trials), 0) AS trials, coalesce(sum(failed), 0) AS failed"            \
    "    FROM targets WHERE campaign_id = campaigns.id) AS counted"

void status_note_wait(json_t *campaign) {
    json_t *wait = json_object_get(campaign, "wait");
    if (json_is_string(wait))
        json_object_set(json_object_get(campaign, "progress"), "waiting_for", wait);
    json_object_del(campaign, "wait");
}

bool status_ping(Database *database, Error *error) {
    return database_script(database, "SELECT", error);
}

json_t *status_campaigns(Database *database, int64_t after, int64_t count, Error *error) {
    json_t *campaigns = database_query(
        database,
        "SELECT to_json(shown) FROM ("
        "    SELECT " SUMMARY_COLUMNS " FROM" SUMMARY_TABLES "    WHERE id > ($1 ->> 0)::bigint"
        "    ORDER BY id LIMIT ($1 ->> 1)::bigint) AS shown ORDER BY id",
        json_pack("[II]", (json_int_t)after, (json_int_t)count), error);
    for (size_t i = 0; i < json_array_size(campaigns); i++)
        status_note_wait(json_array_get(campaigns, i));
    return campaigns;
}

json_t *status_campaign(Database *database, const char *name, Error *error) {
    json_t *campaign =
        campaigns_query_by_name(database,
                                "SELECT to_json(shown) FROM ("
                                "    SELECT " SUMMARY_COLUMNS ", report, ARRAY("
                                "        SELECT json_build_object('id', id, 'shape', shape,"
                                "            'device', device, 'trials', trials, 'failed', failed,"
                                "            'drift', drift)"
                                "        FROM targets WHERE campaign_id = campaigns.id ORDER BY id)"
                                "        AS targets"
                                "    FROM" SUMMARY_TABLES " WHERE name = $1 #>> '{}') AS shown",
                                name, error);
    status_note_wait(campaign);
    return campaign;
}

json_t *status_package(Database *database, const char *name, Error *error) {
    json_auto_t *row = campaigns_query_by_name(
        database,
        "SELECT json_build_object('id', id, 'package', package) FROM campaigns"
        " WHERE name = $1 #>> '{}'",
        name, error);
    json_t *package = json_object_get(row, "package");
    return row && packages_complete(database, json_integer_at(row, "id"), package, error)
               ? json_incref(package)
               : NULL;
}

json_t *status_target(Database *database, const char *campaign, int64_t target, Error *error) {
    json_auto_t *rows = database_query(
        database,
        "SELECT json_build_object('final_round', round, 'searched_since_final', last_trial > last)"
        " FROM targets JOIN campaigns ON campaigns.id = campaign_id, ("
        "    SELECT coalesce(max(round), 0) AS round, coalesce(max(id), 0) AS last FROM ("
        "        SELECT round, id FROM measurements"
        "        WHERE target_id = ($1 ->> 1)::bigint AND stage = 'final' AND status = 'ok'"
        "        OFFSET 0) AS finals) AS timed"
        " WHERE name = $1 ->> 0 AND targets.id = ($1 ->> 1)::bigint",
        json_pack("[sI]", campaign, (json_int_t)target), error);
    if (rows && !json_array_size(rows))
        campaigns_refuse_unknown_target(campaign, target, error);
    return json_incref(json_array_get(rows, 0));
}

json_t *status_rows(Database *database, int64_t target, const char *after, int64_t count,
                    Error *error) {
    // Stepping from key to key, and asking the view for one at a time, leaves the planner no way
    // to read the whole target, however stale its statistics are.
    return database_query(
        database,
        "WITH RECURSIVE page (key, number) AS ("
        "    SELECT $1 ->> 1, 0"
        "    UNION ALL"
        "    SELECT (SELECT config_key FROM measurements"
        "            WHERE target_id = ($1 ->> 0)::bigint AND config_key > key"
        "            ORDER BY config_key LIMIT 1), number + 1"
        "    FROM page WHERE key IS NOT NULL AND number < ($1 ->> 2)::integer)"
        " SELECT to_json(shown) FROM page, LATERAL ("
        "    SELECT id, config, config_key, status, stage, finalist, ms, ms_low, ms_high, brief_ms,"
        "        sustained_ms, (SELECT ms FROM measurements WHERE id = results.id) AS search_ms,"
        "        error_inputs,"
        "        error, row_error, element_error, message,"
        "        details || jsonb_build_object('measured_at', created_at) AS details, worker"
        "    FROM results WHERE target_id = ($1 ->> 0)::bigint AND config_key = key"
        "    OFFSET 0) AS shown"
        " WHERE number > 0 ORDER BY number",
        json_pack("[IsI]", (json_int_t)target, after, (json_int_t)count), error);
}

json_t *status_coordinators(Database *database, Error *error) {
    return database_query(database,
                          "SELECT json_build_object('name', name, 'workers', workers,"
                          "    'counters', counters)"
                          " FROM coordinators WHERE " COORDINATOR_IS_ALIVE " ORDER BY name",
                          NULL, error);
}

json_t *status_totals(Database *database, Error *error) {
    return database_query(
        database,
        "SELECT json_build_object('state', states.name, 'campaigns', count(id),"
        "    'trials', coalesce(sum(trials), 0), 'failed', coalesce(sum(failed), 0))"
        " FROM unnest('{queued,running,paused,done,failed,cancelled,local}'::text[])"
        "     AS states (name)"
        " LEFT JOIN (SELECT id, state, trials, failed FROM" SUMMARY_TABLES ") AS summary"
        "     ON coalesce(state, 'local') = states.name"
        " GROUP BY states.name ORDER BY states.name",
        NULL, error);
}
