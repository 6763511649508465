#include "db/result_stream.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/objective.h"

enum { TARGETS_AT_ONCE = 200 };

// Outlines of the default's row and of all rows that could be on a frontier: the finalists, and
// those with less error than every row of less cost and the same footprint. Under another
// objective than time, that is any timed row, since the one of less cost may be too slow.
static const char select_leaders[] =
    "SELECT json_build_object('place', place, 'id', id, 'stage', stage, 'status', status,"
    "    'finalist', finalist, 'ms', ms, 'error', error,"
    "    'details', json_build_object((SELECT $1 ->> 'objective'), cost,"
    "        'footprint_bytes', footprint),"
    "    'config', CASE WHEN config_key = key THEN config END)"
    " FROM json_to_recordset($1 -> 'targets') AS asked (place bigint, target bigint, key text),"
    " LATERAL ("
    "    SELECT *, min(error) FILTER (WHERE ms IS NOT NULL) OVER ("
    "        PARTITION BY footprint ORDER BY cost, error, id"
    "        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS least_before"
    "    FROM (SELECT id, config_key, config, stage, status, finalist, ms, error," OBJECTIVE_COST
    " AS cost, details -> 'footprint_bytes' AS footprint"
    "        FROM results WHERE target_id = target) AS costed OFFSET 0) AS own"
    " WHERE finalist OR config_key = key"
    "    OR ms IS NOT NULL AND (error < coalesce(least_before, 'infinity')"
    "                           OR (SELECT $1 ->> 'objective') <> 'ms')"
    " ORDER BY id";

#define DECLARE_ROWS(order)                                                                        \
    "DECLARE streamed NO SCROLL CURSOR FOR SELECT to_json(listed) FROM ("                          \
    "    SELECT place - 1 AS place, own.*"                                                         \
    "    FROM json_array_elements_text($1 -> 'targets') WITH ORDINALITY AS asked (target, place)," \
    "    LATERAL (SELECT id, config, status, stage, finalist, ms, ms_low, ms_high, brief_ms,"      \
    "                 sustained_ms, error, row_error, element_error, message, details, created_at" \
    "             FROM results WHERE target_id = target::bigint OFFSET 0) AS own"                  \
    "    ORDER BY place, " order " OFFSET 0) AS listed"
#define BY_RANK(cost)                                                                              \
    "array_position(ARRAY(SELECT json_array_elements_text($1 -> 'statuses')), status),"            \
    " NOT finalist, " cost ", error, id"
// Rows that are too slow to win follow the others.
#define BOUNDED_COST                                                                               \
    "ms > (1 + (SELECT ($1 ->> 'max_slowdown')::float8) / 100)"                                    \
    "    * min(ms) OVER (PARTITION BY place, status, finalist)," OBJECTIVE_COST ", ms"

static const char *objective_of(const Results *results) {
    return metric_table[results->campaign.objective].key;
}

static void keep_frontier_and_default(ResultStream *stream, Target *target) {
    Row *standard = NULL;
    for (size_t i = 0; i < target->row_count; i++) {
        Row *row = &target->rows[i];
        if (row->frontier)
            *APPEND(stream->frontier, stream->frontier_count) = row->id;
        if (json_is_object(row->config))
            standard = row;
        else
            row_free(row);
    }
    AUTO_FREE Row *all = target->rows;
    target->rows = NULL;
    target->row_count = 0;
    if (standard)
        *APPEND(target->rows, target->row_count) = *standard;
}

static bool find_frontiers(ResultStream *stream, Database *database, Results *some, Error *error) {
    json_t *asked = json_array();
    for (size_t i = 0; i < some->target_count; i++) {
        const Target *target = &some->targets[i];
        json_auto_t *standard = target_default_config(target, some->campaign.package->spec);
        Digest key = standard ? hash_json(standard) : (Digest){""};
        json_array_append_new(asked, json_pack("{sI sI ss}", "place", (json_int_t)i, "target",
                                               (json_int_t)target->id, "key", key.hex));
    }
    json_auto_t *leaders = database_query(
        database, select_leaders,
        json_pack("{so ss}", "targets", asked, "objective", objective_of(some)), error);
    for (size_t i = 0; i < json_array_size(leaders); i++) {
        const json_t *leader = json_array_get(leaders, i);
        Target *target = &some->targets[json_integer_at(leader, "place")];
        *APPEND(target->rows, target->row_count) = row_from_json(leader);
    }
    ranking_mark_frontiers(some);
    for (size_t i = 0; i < some->target_count; i++)
        keep_frontier_and_default(stream, &some->targets[i]);
    return leaders;
}

static int by_id(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

bool result_stream_open(ResultStream *stream, Database *database, const char *name, Error *error) {
    *stream = (ResultStream){0};
    Results *results = &stream->results;
    if (!campaigns_find(database, name, &results->campaign, error) ||
        !(results->campaign.id ? measurements_load_targets(database, results, false, error)
                               : campaigns_refuse_unknown_name(database, name, error)))
        return false;
    for (size_t first = 0; first < results->target_count; first += TARGETS_AT_ONCE) {
        size_t left = results->target_count - first;
        Results some = {results->campaign, results->targets + first, // borrowed
                        left < TARGETS_AT_ONCE ? left : TARGETS_AT_ONCE};
        if (!find_frontiers(stream, database, &some, error))
            return false;
    }
    if (stream->frontier)
        qsort(stream->frontier, stream->frontier_count, sizeof *stream->frontier, by_id);
    return true;
}

static bool declare_cursor(const Results *results, Database *database, bool ranked, Error *error) {
    json_t *targets = json_array(), *statuses = json_array();
    for (size_t i = 0; i < results->target_count; i++)
        json_array_append_new(targets, json_integer(results->targets[i].id));
    for (int status = 0; status < STATUS_COUNT; status++)
        json_array_append_new(statuses, json_string(status_names[status]));
    const char *by_rank = results->campaign.objective == METRIC_TIME
                              ? DECLARE_ROWS(BY_RANK("ms"))
                              : DECLARE_ROWS(BY_RANK(BOUNDED_COST));
    return database_execute(database, ranked ? by_rank : DECLARE_ROWS("id"),
                            json_pack("{so so sf ss}", "targets", targets, "statuses", statuses,
                                      "max_slowdown", results->campaign.max_slowdown, "objective",
                                      objective_of(results)),
                            error);
}

static bool show_row(const ResultStream *stream, const json_t *stored, RowHook *take, void *context,
                     Error *error) {
    Row row = row_from_json(stored);
    json_object_set(row.trial.details, "measured_at", json_object_get(stored, "created_at"));
    row.frontier = stream->frontier &&
                   bsearch(&row.id, stream->frontier, stream->frontier_count, sizeof row.id, by_id);
    bool taken =
        take(context, &stream->results.targets[json_integer_at(stored, "place")], &row, error);
    row_free(&row);
    return taken;
}

bool result_stream_read(const ResultStream *stream, Database *database, bool ranked, RowHook *take,
                        void *context, Error *error) {
    if (!declare_cursor(&stream->results, database, ranked, error))
        return false;
    for (;;) {
        json_auto_t *rows = database_query(database, "FETCH 250 FROM streamed", NULL, error);
        if (!json_array_size(rows))
            return rows && database_script(database, "CLOSE streamed", error);
        for (size_t i = 0; i < json_array_size(rows); i++)
            if (!show_row(stream, json_array_get(rows, i), take, context, error))
                return false;
    }
}

void result_stream_free(ResultStream *stream) {
    results_free(&stream->results);
    free(stream->frontier);
}
