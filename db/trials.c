#include "db/trials.h"

#include "db/objective.h"

// The row of the columns `target` and `key`. Asking the view for one at a time leaves the planner
// no way to read a whole target.
#define ROW_SUMMARY_AND(more_columns)                                                              \
    " LATERAL ("                                                                                   \
    "    SELECT id, target_id, config, status, stage, finalist, ms, ms_low, ms_high, brief_ms,"    \
    "        sustained_ms, error, message," more_columns                                           \
    "        json_build_object('registers', details -> 'registers', 'worker', worker,"             \
    "            'footprint_bytes', details -> 'footprint_bytes',"                                 \
    "            'joules', details -> 'joules', 'joules_low', details -> 'joules_low',"            \
    "            'joules_high', details -> 'joules_high',"                                         \
    "            'shortlisted', details -> 'shortlisted',"                                         \
    "            'spill_bytes', details -> 'spill_bytes', 'measured_at', created_at) AS details"   \
    "    FROM (SELECT * FROM results WHERE target_id = target AND config_key = key OFFSET 0)"      \
    "        AS whole) AS brief"

#define ROW_SUMMARY ROW_SUMMARY_AND("")
#define ASKED_COST SQL_COST("objective")
#define ROW_WITH_COST ROW_SUMMARY_AND(ASKED_COST " AS cost,")

json_t *trials_by_id(Database *database, json_t *ids, Error *error) {
    return database_query(
        database,
        "SELECT to_json(brief)"
        " FROM json_array_elements_text($1) WITH ORDINALITY AS asked (first_id, place),"
        " LATERAL (SELECT target_id AS target, config_key AS key FROM measurements"
        "          WHERE id = first_id::bigint OFFSET 0) AS found," ROW_SUMMARY " ORDER BY place",
        ids, error);
}

json_t *trials_leading(Database *database, json_t *targets, Error *error) {
    return database_query(
        database,
        "SELECT to_json(leading_row)"
        " FROM json_to_recordset($1)"
        "    AS asked (target bigint, objective text, max_error float8, keys json,"
        "              all_finalists boolean),"
        " LATERAL (("
        "    SELECT brief.* FROM ("
        "        SELECT config_key AS key, round AS final_round,"
        "            CASE WHEN all_finalists THEN 0 ELSE " ASKED_COST " END AS final_cost"
        "        FROM measurements WHERE target_id = target AND stage = 'final' AND status = 'ok'"
        "          AND error <= max_error"
        "        ORDER BY round DESC, final_cost OFFSET 0) AS finals," ROW_WITH_COST
        "    WHERE finalist AND error <= max_error"
        "    ORDER BY final_round DESC, final_cost FETCH FIRST 1 ROW WITH TIES"
        " ) UNION ALL"
        "    SELECT brief.* FROM ("
        "        SELECT DISTINCT config_key AS key FROM measurements"
        "        WHERE target_id = target AND stage = 'final' AND details ? 'shortlisted'"
        "        OFFSET 0) AS incumbents," ROW_WITH_COST " UNION ALL"
        "    SELECT brief.* FROM json_array_elements_text(keys) AS named (key)," ROW_WITH_COST
        " ) AS leading_row ORDER BY id",
        json_incref(targets), error);
}

json_t *trials_describe(Database *database, const char *campaign, int64_t id, Error *error) {
    json_auto_t *rows = database_query(
        database,
        "SELECT to_json(shown) FROM measurements AS first"
        " JOIN targets ON targets.id = target_id JOIN campaigns ON campaigns.id = campaign_id,"
        " LATERAL ("
        "    SELECT id, config, config_key, status, stage, finalist, ms, ms_low, ms_high, brief_ms,"
        "        sustained_ms, first.ms AS search_ms, error, row_error, element_error, message,"
        "        details || jsonb_build_object('measured_at', created_at) AS details, worker,"
        "        json_build_object('id', targets.id, 'shape', shape, 'device', targets.device)"
        "            AS target,"
        "        ARRAY(SELECT json_build_object('stage', stage, 'round', round, 'status', status,"
        "                  'ms', ms, 'ms_low', ms_low, 'ms_high', ms_high, 'error', error,"
        "                  'worker', worker, 'created_at', created_at)"
        "              FROM measurements"
        "              WHERE target_id = first.target_id AND config_key = first.config_key"
        "              ORDER BY id + 0) AS measurements"
        "    FROM results WHERE target_id = first.target_id AND config_key = first.config_key"
        "    OFFSET 0) AS shown"
        " WHERE name = $1 ->> 0 AND first.id = ($1 ->> 1)::bigint AND shown.id = first.id",
        json_pack("[sI]", campaign, (json_int_t)id), error);
    if (rows && !json_array_size(rows))
        error_set(error, ERROR_INPUT, "campaign \"%s\" has no trial %lld", campaign, (long long)id);
    return json_incref(json_array_get(rows, 0));
}
