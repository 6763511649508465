#include "db/overview.h"

#include "db/campaigns.h"
#include "db/status.h"

const char *const overview_states[] = {"queued", "running",   "paused",  "done",
                                       "failed", "cancelled", "stopped", NULL};

// A campaign of `tune` that has left no word is judged by whether it reached its final rounds.
#define CAMPAIGNS_WITH_STATES                                                                      \
    " campaigns"                                                                                   \
    " LEFT JOIN submissions AS fleet ON fleet.campaign_id = id"                                    \
    " LEFT JOIN local_runs AS own ON own.campaign_id = id,"                                        \
    " LATERAL (SELECT CASE"                                                                        \
    "    WHEN fleet.state IS NOT NULL THEN fleet.state"                                            \
    "    WHEN own.state = 'running' AND name_lock NOT IN ("                                        \
    "        SELECT classid::bigint << 32 | objid::bigint FROM pg_locks"                           \
    "        WHERE locktype = 'advisory' AND objsubid = 1 AND database = ("                        \
    "            SELECT oid FROM pg_database WHERE datname = current_database())) THEN 'stopped'"  \
    "    WHEN own.state IS NOT NULL THEN own.state"                                                \
    "    WHEN NOT replayed AND EXISTS ("                                                           \
    "        SELECT FROM targets WHERE campaign_id = campaigns.id AND ("                           \
    "            SELECT max(round) FROM measurements"                                              \
    "            WHERE target_id = targets.id AND stage = 'final') IS NULL) THEN 'stopped'"        \
    "    ELSE 'done' END AS state OFFSET 0) AS judged"

#define TARGETS_OF_CAMPAIGN                                                                        \
    " ARRAY(SELECT json_build_object('id', id, 'key', key, 'shape', shape, 'device', device,"      \
    "           'trials', trials, 'failed', failed, 'default_config', default_config,"             \
    "           'max_error', coalesce(campaigns.max_error, spec_max_error),"                       \
    "           'is_settled', last_trial < ("                                                      \
    "               SELECT max(id + 0) FROM measurements"                                          \
    "               WHERE target_id = targets.id AND stage = 'final' AND status = 'ok'))"          \
    "       FROM targets WHERE campaign_id = campaigns.id ORDER BY id)"

json_t *overview_campaigns(Database *database, const CampaignFilter *filter, Error *error) {
    json_t *campaigns = database_query(
        database,
        "SELECT to_json(shown) FROM ("
        "    SELECT id, name, kernel, judged.state, fleet.state IS NULL AS local, origin,"
        "        strategy, seed, CASE WHEN replayed THEN 'recorded' ELSE timing END AS timing,"
        "        objective, max_slowdown,"
        "        max_error, created_at, coalesce(fleet.updated_at, own.updated_at) AS updated_at,"
        "        CASE WHEN judged.state = 'running' THEN NULL"
        "             WHEN fleet.state IS NULL THEN own.updated_at ELSE ended_at END AS ended_at,"
        "        orders -> 'priority' AS priority,"
        "        coalesce(fleet.message, own.message, '') AS message,"
        "        json_array_length(shapes) AS shape_count," WAIT_OF(
            "fleet") " AS wait,"
                     "        coalesce(fleet.progress, own.progress) AS "
                     "progress," TARGETS_OF_CAMPAIGN "        AS targets"
                     "    FROM" CAMPAIGNS_WITH_STATES
                     "    WHERE coalesce(name = $1 ->> 'name', true)"
                     "      AND coalesce(name = ($1 ->> 'set') || '/' || kernel, true)"
                     "      AND coalesce(kernel = $1 ->> 'kernel', true)"
                     "      AND coalesce(strpos(lower(name || E'\\n' || kernel), lower($1 ->> "
                     "'search')) > 0,"
                     "                   true)"
                     "      AND coalesce(($1 -> 'states')::jsonb ? judged.state, true)"
                     "      AND coalesce(id < nullif(($1 ->> 'before')::bigint, 0), true)"
                     "    ORDER BY id DESC LIMIT nullif(($1 ->> 'count')::bigint, 0)) AS shown"
                     " ORDER BY id DESC",
        json_pack("{ss* ss* ss* ss* sO* sI sI}", "name", filter->name, "set", filter->set, "kernel",
                  filter->kernel, "search", filter->search, "states", filter->states, "before",
                  (json_int_t)filter->before, "count", (json_int_t)filter->count),
        error);
    for (size_t i = 0; i < json_array_size(campaigns); i++)
        status_note_wait(json_array_get(campaigns, i));
    return campaigns;
}

static json_t *query_one(Database *database, const char *statement, Error *error) {
    json_auto_t *rows = database_query(database, statement, NULL, error);
    return json_incref(json_array_get(rows, 0));
}

json_t *overview_names(Database *database, Error *error) {
    return query_one(database,
                     "SELECT json_build_object("
                     "    'kernels', ARRAY(SELECT DISTINCT kernel FROM campaigns ORDER BY 1),"
                     "    'devices', ARRAY(SELECT DISTINCT device ->> 'name' FROM targets"
                     "                     ORDER BY 1))",
                     error);
}

json_t *overview_stamps(Database *database, Error *error) {
    return query_one(
        database,
        "SELECT json_build_object("
        "    'campaigns', ("
        "        SELECT json_object_agg(name, concat_ws(' ', id, epoch, judged.state," WAIT_OF(
            "fleet") ","
                     "            fleet.updated_at, own.updated_at, ("
                     "                SELECT ROW(count(*), sum(trials), max(last_measurement)) "
                     "FROM targets"
                     "                WHERE campaign_id = campaigns.id)))"
                     "        FROM" CAMPAIGNS_WITH_STATES "),"
                     "    'workers', ("
                     "        SELECT md5(string_agg(name || workers::text, '' ORDER BY name)) FROM "
                     "coordinators"
                     "        WHERE " COORDINATOR_IS_ALIVE "),"
                     "    'releases', (SELECT count(*) FROM releases))",
        error);
}

json_t *overview_version(Database *database, const char *name, Error *error) {
    return campaigns_query_by_name(database,
                                   "SELECT json_build_object('birth', id || ' ' || created_at,"
                                   "    'epoch', epoch, 'max_error', max_error)"
                                   " FROM campaigns WHERE name = $1 #>> '{}'",
                                   name, error);
}
