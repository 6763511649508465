#include "db/measurements.h"

#include "db/fence.h"

// Keeps the targets' counts in step with the measurements that the statement has "changed".
#define RECOUNT(sign)                                                                              \
    "counted AS ("                                                                                 \
    "    UPDATE targets SET trials = trials " sign " tried, failed = failed " sign " unsound,"     \
    "        last_trial = greatest(last_trial, last_searched),"                                    \
    "        last_measurement = greatest(last_measurement, last)"                                  \
    "    FROM (SELECT target_id, max(id) AS last,"                                                 \
    "              max(id) FILTER (WHERE stage = 'search') AS last_searched,"                      \
    "              count(*) FILTER (WHERE stage = 'search') AS tried,"                             \
    "              count(*) FILTER (WHERE stage = 'search' AND status <> 'ok') AS unsound"         \
    "          FROM changed GROUP BY target_id) AS counts"                                         \
    "    WHERE targets.id = counts.target_id)"
#define COUNTED_IN RECOUNT("+")
#define COUNTED_OUT RECOUNT("-")

void measurements_add(json_t *batch, int64_t target, const json_t *config, Stage stage, int round,
                      const Trial *trial) {
    json_t *row = trial_to_sparse_json(trial);
    Digest key = hash_json(config);
    json_object_set_new(row, "target_id", json_integer(target));
    json_object_set(row, "config", (json_t *)config);
    json_object_set_new(row, "config_key", json_string(key.hex));
    json_object_set_new(row, "stage", json_string(stage_names[stage]));
    json_object_set_new(row, "round", json_integer(round));
    if (trial->status == STATUS_INACCURATE) // the budget is applied when reading
        json_object_set_new(row, "status", json_string(status_names[STATUS_OK]));
    json_array_append_new(batch, row);
}

bool measurements_commit(Database *database, int64_t campaign, int64_t epoch, json_t *batch,
                         Error *error) {
#define COLUMNS                                                                                    \
    "target_id, config, config_key, stage, round, status, ms, ms_low, ms_high, sustained_ms, "     \
    "brief_ms, error, row_error, element_error, message, details, worker"
    json_auto_t *owned = database_query_in_bulk(
        database,
        "WITH " OWNED_CAMPAIGN ","
        " changed AS ("
        "    INSERT INTO measurements (" COLUMNS ", created_at)"
        "    SELECT " COLUMNS ", coalesce(to_timestamp(seconds), now())"
        "    FROM json_to_recordset($2) AS batch("
        "        target_id bigint, config json, config_key text, stage text, round integer,"
        "        status text, ms float8, ms_low float8, ms_high float8, sustained_ms float8,"
        "        brief_ms float8, error float8, row_error float8, element_error float8,"
        "        message text, details jsonb, worker text, seconds float8)"
        "    WHERE EXISTS (SELECT FROM owned)"
        "    ON CONFLICT DO NOTHING RETURNING id, target_id, stage, status),"
        " " COUNTED_IN " SELECT to_json(id) FROM owned",
        json_pack("{sI sI}", "campaign", (json_int_t)campaign, "epoch", (json_int_t)epoch), batch,
        error);
    return ownership_holds(owned, error);
}

void measurements_credit(json_t *batch, size_t first, const char *worker) {
    for (size_t i = first; worker && i < json_array_size(batch); i++)
        json_object_set_new(json_array_get(batch, i), "worker", json_string(worker));
}

void measurements_date(json_t *batch, double seconds) {
    json_object_set_new(json_array_get(batch, json_array_size(batch) - 1), "seconds",
                        json_number_or_null(seconds));
}

json_t *measurements_set_aside(Database *database, int64_t campaign, int64_t epoch,
                               const SuspectRange *doubt, Error *error) {
    json_auto_t *owned = database_query(
        database,
        "WITH " OWNED_CAMPAIGN ","
        " doubted AS ("
        "    SELECT id, config_key, stage FROM measurements"
        "    WHERE target_id = ($1 ->> 'target')::bigint AND worker = $1 ->> 'worker'"
        "      AND (ms IS NOT NULL OR status = 'timeout') AND EXISTS (SELECT FROM owned)"
        "      AND coalesce(created_at > now() - ($1 ->> 'seconds')::float8 * interval '1 s',"
        "                   true)),"
        " changed AS ("
        "    DELETE FROM measurements WHERE target_id = ($1 ->> 'target')::bigint"
        "      AND (id IN (SELECT id FROM doubted)"
        "           OR config_key IN (SELECT config_key FROM doubted WHERE stage = 'search'))"
        "    RETURNING *),"
        " kept AS ("
        "    INSERT INTO set_aside_measurements"
        "    SELECT target_id, $1 ->> 'worker', $1 ->> 'reason', to_json(changed) FROM changed),"
        " " COUNTED_OUT " SELECT ("
        "    SELECT coalesce(json_agg(json_build_object("
        "        'config', config, 'stage', stage, 'failed', status <> 'ok')), '[]') FROM changed)"
        " FROM owned",
        json_pack("{sI sI sI ss ss so}", "campaign", (json_int_t)campaign, "epoch",
                  (json_int_t)epoch, "target", (json_int_t)doubt->target, "worker", doubt->worker,
                  "reason", doubt->reason, "seconds", json_number_or_null(doubt->seconds)),
        error);
    return ownership_holds(owned, error) ? json_incref(json_array_get(owned, 0)) : NULL;
}

bool measurements_set_aside_killed(Database *database, int64_t campaign, int64_t epoch,
                                   int64_t target, bool *any_finalist, Error *error) {
    json_auto_t *owned = database_query(
        database,
        "WITH " OWNED_CAMPAIGN ","
        " changed AS ("
        "    DELETE FROM measurements WHERE target_id = ($1 ->> 'target')::bigint"
        "      AND status <> 'ok' AND details ? 'killed' AND EXISTS (SELECT FROM owned)"
        "    RETURNING *),"
        " kept AS ("
        "    INSERT INTO set_aside_measurements"
        "    SELECT target_id, coalesce(worker, ''), 'killed', to_json(changed) FROM changed),"
        " " COUNTED_OUT " SELECT to_json(EXISTS (SELECT FROM changed WHERE stage <> 'search'))"
        " FROM owned",
        json_pack("{sI sI sI}", "campaign", (json_int_t)campaign, "epoch", (json_int_t)epoch,
                  "target", (json_int_t)target),
        error);
    *any_finalist = json_is_true(json_array_get(owned, 0));
    return ownership_holds(owned, error);
}

#define ROWS_WHERE(condition)                                                                      \
    "SELECT to_json(listed) FROM ("                                                                \
    "    SELECT *, (SELECT ms FROM measurements WHERE id = results.id) AS search_ms"               \
    "    FROM results WHERE " condition ") AS listed ORDER BY id"

static void append_rows(Target *target, const json_t *rows) {
    size_t index;
    json_t *stored;
    json_array_foreach (rows, index, stored) {
        Row *row = APPEND(target->rows, target->row_count);
        *row = row_from_json(stored);
        json_object_set(row->trial.details, "measured_at", json_object_get(stored, "created_at"));
    }
}

static bool load_rounds(Database *database, Target *target, int *last_round, Error *error) {
    json_auto_t *rounds =
        database_query(database,
                       "SELECT json_build_object('last', coalesce(max(round), 0), 'searched_since',"
                       "    (SELECT last_trial FROM targets WHERE id = $1::text::bigint) >"
                       "    coalesce(max(id) FILTER (WHERE status = 'ok'), 0))"
                       " FROM measurements WHERE target_id = $1::text::bigint AND stage = 'final'",
                       json_integer(target->id), error);
    *last_round = (int)json_integer_at(json_array_get(rounds, 0), "last");
    target->searched_since_final =
        json_is_true(json_object_get(json_array_get(rounds, 0), "searched_since"));
    return rounds;
}

bool measurements_stream_target(Database *database, Target *target, int *last_round, RowsHook *take,
                                void *context, Error *error) {
    target_forget_rows(target);
    if (!load_rounds(database, target, last_round, error) ||
        !database_execute(database,
                          "DECLARE target_rows NO SCROLL CURSOR WITH HOLD FOR " ROWS_WHERE(
                              "target_id = $1::text::bigint"),
                          json_integer(target->id), error))
        return false;
    for (;;) {
        json_auto_t *rows = database_query(database, "FETCH 2000 FROM target_rows", NULL, error);
        Error ignored;
        if (!json_array_size(rows))
            return database_script(database, "CLOSE target_rows", rows ? error : &ignored) && rows;
        append_rows(target, rows);
        if (take)
            take(context, target);
    }
}

bool measurements_load_target(Database *database, Target *target, int *last_round, Error *error) {
    return measurements_stream_target(database, target, last_round, NULL, NULL, error);
}

bool measurements_load_leaders(Database *database, Target *target, double max_error,
                               const json_t *config, Error *error) {
    Digest key = config ? hash_json(config) : (Digest){""};
    json_auto_t *keys = database_query(
        database,
        "WITH own AS MATERIALIZED ("
        "    SELECT id, config_key, stage, ms, error FROM measurements"
        "    WHERE target_id = (SELECT ($1 ->> 'target')::bigint)"
        "      AND (stage <> 'search' OR error <= (SELECT ($1 ->> 'max_error')::float8)))"
        " (SELECT to_jsonb(config_key) FROM own WHERE stage <> 'search')"
        " UNION (SELECT to_jsonb(config_key) FROM own WHERE stage = 'search'"
        "        ORDER BY ms, error, id LIMIT 32)",
        json_pack("{sI sf}", "target", (json_int_t)target->id, "max_error", max_error), error);
    json_array_append_new(keys, json_string(key.hex));
    json_auto_t *rows =
        keys
            ? database_query(
                  database,
                  ROWS_WHERE("target_id = ($1 ->> 'target')::bigint"
                             " AND config_key = ANY(translate($1 ->> 'keys', '[]', '{}')::text[])"),
                  json_pack("{sI sO}", "target", (json_int_t)target->id, "keys", keys), error)
            : NULL;
    target_forget_rows(target);
    append_rows(target, rows);
    return rows;
}

bool measurements_load_targets(Database *database, Results *results, bool with_rows, Error *error) {
    json_auto_t *rows = database_query(
        database,
        "SELECT to_json(targets) FROM targets WHERE campaign_id = $1::text::bigint ORDER BY id",
        json_integer(results->campaign.id), error);
    size_t index;
    json_t *stored;
    json_array_foreach (rows, index, stored) {
        Target *target = APPEND(results->targets, results->target_count);
        *target = target_from_json(stored);
        target->objective = results->campaign.objective;
        int last_round;
        if (with_rows && !measurements_load_target(database, target, &last_round, error))
            return false;
    }
    return rows;
}
