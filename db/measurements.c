#include "db/measurements.h"

void measurements_add(json_t *batch, int64_t target, const json_t *config, Stage stage, int round,
                      const Trial *trial) {
    json_t *row = trial_to_json(trial);
    Digest key = hash_json(config);
    json_object_update_new(row, json_pack("{sI sO ss ss si}", "target_id", (json_int_t)target,
                                          "config", config, "config_key", key.hex, "stage",
                                          stage_names[stage], "round", round));
    if (trial->status == STATUS_INACCURATE) // the budget is applied when reading
        json_object_set_new(row, "status", json_string(status_names[STATUS_OK]));
    json_array_append_new(batch, row);
}

bool measurements_commit(Database *database, int64_t campaign, int64_t epoch, json_t *batch,
                         Error *error) {
#define COLUMNS                                                                                    \
    "target_id, config, config_key, stage, round, status, ms, ms_low, ms_high, sustained_ms, "     \
    "brief_ms, error, row_error, element_error, message, details"
    json_auto_t *owned = database_query(
        database,
        "WITH owned AS ("
        "    SELECT id FROM campaigns"
        "    WHERE id = ($1 ->> 'campaign')::bigint AND epoch = ($1 ->> 'epoch')::bigint FOR "
        "SHARE),"
        " added AS ("
        "    INSERT INTO measurements (" COLUMNS ")"
        "    SELECT " COLUMNS " FROM json_populate_recordset(NULL::measurements, $1 -> 'batch')"
        "    WHERE EXISTS (SELECT FROM owned)"
        "    ON CONFLICT DO NOTHING)"
        " SELECT to_json(id) FROM owned",
        json_pack("{sI sI sO}", "campaign", (json_int_t)campaign, "epoch", (json_int_t)epoch,
                  "batch", batch),
        error);
    return owned &&
           (json_array_size(owned) ||
            fail(error, ERROR_ENVIRONMENT, "another coordinator has taken the campaign over"));
}

bool measurements_load_target(Database *database, Target *target, int *last_round, Error *error) {
    json_auto_t *rows = database_query(
        database,
        "SELECT to_json(listed) FROM ("
        "    SELECT *, (SELECT ms FROM measurements WHERE id = results.id) AS search_ms"
        "    FROM results WHERE target_id = $1::text::bigint) AS listed ORDER BY id",
        json_integer(target->id), error);
    json_auto_t *rounds =
        rows ? database_query(
                   database,
                   "SELECT json_build_object('last', coalesce(max(round), 0), 'searched_since',"
                   "    coalesce(max(id) FILTER (WHERE stage = 'search'), 0) >"
                   "    coalesce(max(id) FILTER (WHERE stage = 'final' AND status = 'ok'), 0))"
                   " FROM measurements WHERE target_id = $1::text::bigint",
                   json_integer(target->id), error)
             : NULL;
    if (!rounds)
        return false;
    *last_round = (int)json_integer_at(json_array_get(rounds, 0), "last");
    target->searched_since_final =
        json_is_true(json_object_get(json_array_get(rounds, 0), "searched_since"));
    target_forget_rows(target);
    size_t index;
    json_t *stored;
    json_array_foreach (rows, index, stored) {
        Row *row = APPEND(target->rows, target->row_count);
        *row = (Row){.id = json_integer_at(stored, "id"),
                     .config = json_incref(json_object_get(stored, "config")),
                     .stage = (Stage)names_find(stage_names, json_text_at(stored, "stage")),
                     .finalist = json_is_true(json_object_get(stored, "finalist")),
                     .search_ms = json_number_at(stored, "search_ms"),
                     .trial = trial_from_json(stored, true)};
        json_object_set(row->trial.details, "measured_at", json_object_get(stored, "created_at"));
    }
    return true;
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
        *target = (Target){.id = json_integer_at(stored, "id"),
                           .shape = json_incref(json_object_get(stored, "shape")),
                           .device = device_from_json(json_object_get(stored, "device"))};
        int last_round;
        if (with_rows && !measurements_load_target(database, target, &last_round, error))
            return false;
    }
    return rows;
}
