#include "db/campaigns.h"

#include <float.h>

#include "core/base/clock.h"
#include "core/campaign/keys.h"
#include "core/campaign/names.h"
#include "core/plan/accuracy.h"
#include "db/objective.h"
#include "db/packages.h"

static json_int_t lock_of(const char *name) {
    return (json_int_t)(hash_seed(0, name) >> 1);
}

static bool try_lock(Database *database, const char *statement, const char *name, bool *locked,
                     Error *error) {
    json_auto_t *rows = database_query(database, statement, json_integer(lock_of(name)), error);
    *locked = json_is_true(json_array_get(rows, 0));
    return rows;
}

bool campaigns_lock_name(Database *database, const char *name, bool *locked, Error *error) {
    return try_lock(database, "SELECT to_json(pg_try_advisory_lock(($1 #>> '{}')::bigint))", name,
                    locked, error);
}

bool campaigns_hold_name(Database *database, const char *name, bool *held, Error *error) {
    for (double until = clock_now() + NAME_PATIENCE_SECONDS;; clock_sleep(0.05)) {
        if (!try_lock(database, "SELECT to_json(pg_try_advisory_xact_lock(($1 #>> '{}')::bigint))",
                      name, held, error))
            return false;
        if (*held || clock_now() > until)
            return true;
    }
}

bool campaigns_unlock_name(Database *database, const char *name, Error *error) {
    bool was_held;
    return try_lock(database, "SELECT to_json(pg_advisory_unlock(($1 #>> '{}')::bigint))", name,
                    &was_held, error);
}

bool campaigns_take_new_name(Database *database, Campaign *campaign, NameLock *lock, Error *error) {
    for (int attempt = 1; !campaign->name; attempt++) {
        AUTO_FREE char *name = name_for_campaign(campaign->package->spec->name, attempt);
        int64_t id;
        bool locked = false;
        // A stored name is not locked at all, since that would keep its owner from it.
        if (!campaigns_find_id(database, name, &id, error) ||
            (!id && !(lock(database, name, &locked, error) &&
                      campaigns_find_id(database, name, &id, error))))
            return false;
        if (locked && !id)
            campaign->name = string_copy(name);
    }
    return true;
}

bool campaigns_refuse_held_name(const char *name, Error *error) {
    return fail(error, ERROR_INPUT, "campaign \"%s\" is being tuned by another process", name);
}

bool campaigns_refuse_import(const char *name, Error *error) {
    return fail(error, ERROR_INPUT,
                "campaign \"%s\" was imported, so it cannot be resumed; choose another --name, and "
                "its results will steer a search of the same kernel",
                name);
}

bool campaigns_refuse_unknown_name(Database *database, const char *name, Error *error) {
    json_auto_t *stored = campaigns_names(database, error);
    AUTO_FREE const char **names = json_names(stored);
    return stored && fail_unknown(error, "campaign", name, names);
}

void campaigns_refuse_unknown_target(const char *name, int64_t target, Error *error) {
    error_set(error, ERROR_INPUT, "campaign \"%s\" has no target %lld", name, (long long)target);
}

json_t *campaigns_query_by_name(Database *database, const char *statement, const char *name,
                                Error *error) {
    json_auto_t *rows = database_query(database, statement, json_string(name), error);
    if (rows && !json_array_size(rows))
        campaigns_refuse_unknown_name(database, name, error);
    return json_incref(json_array_get(rows, 0));
}

bool campaigns_find_id(Database *database, const char *name, int64_t *id, Error *error) {
    json_auto_t *rows =
        database_query(database, "SELECT to_json(id) FROM campaigns WHERE name = $1 #>> '{}'",
                       json_printable(name), error);
    *id = json_integer_value(json_array_get(rows, 0));
    return rows;
}

bool campaigns_find(Database *database, const char *name, Campaign *campaign, Error *error) {
    *campaign = (Campaign){0};
    json_auto_t *rows = database_query(
        database, "SELECT to_json(campaigns) FROM campaigns WHERE name = $1 #>> '{}'",
        json_printable(name), error);
    const json_t *row = json_array_get(rows, 0);
    if (!row)
        return rows;
    json_t *package = json_object_get(row, "package");
    if (packages_complete(database, json_integer_at(row, "id"), package, error) &&
        campaign_from_json(campaign, row, package, error))
        return true;
    campaign_free(campaign);
    return false;
}

json_t *campaigns_names(Database *database, Error *error) {
    return database_query(database, "SELECT to_json(name) FROM campaigns ORDER BY id", NULL, error);
}

json_t *campaigns_devices(Database *database, int64_t campaign, Error *error) {
    return database_query(
        database,
        "SELECT device::text::json FROM targets WHERE campaign_id = $1::text::bigint"
        " GROUP BY device::text ORDER BY min(id)",
        json_integer(campaign), error);
}

// Null unless it depends on the shape.
static json_t *spec_budget(const Campaign *campaign, const json_t *shape) {
    const Spec *spec = campaign->package->spec;
    return isnan(spec->max_error) ? json_real(fmin(error_budget(spec, shape, NAN), DBL_MAX))
                                  : json_null();
}

bool campaigns_claim(Database *database, Campaign *campaign, int64_t *epoch, Error *error) {
    // The spec's budget may have been edited since the stored targets were added.
    json_t *budgets = json_array(), *shape;
    size_t index;
    json_array_foreach (campaign->shapes, index, shape)
        json_array_append_new(
            budgets, json_pack("{sO so}", "shape", shape, "budget", spec_budget(campaign, shape)));
    Digest key_base = campaign->package->spec->traits->runs_kernels
                          ? package_measurement_digest(campaign->package)
                          : (Digest){""};
    json_auto_t *rows = database_query_with_text(
        database,
        "WITH claimed AS ("
        "    INSERT INTO campaigns (name, kernel, package, shapes, strategy, seed, timing,"
        "                           max_error, key_base, calls, objective, max_slowdown)"
        "    SELECT name, kernel, package, shapes, strategy, seed, timing, max_error, key_base,"
        "        calls, coalesce(objective, 'time'), max_slowdown"
        "    FROM json_populate_record(NULL::campaigns, $1)"
        "    ON CONFLICT (name) DO UPDATE SET epoch = campaigns.epoch + 1,"
        "        package = excluded.package, max_error = excluded.max_error,"
        "        shapes = excluded.shapes, calls = coalesce(excluded.calls, campaigns.calls),"
        "        key_base = coalesce(campaigns.key_base, $1 ->> 'inherited_key_base')"
        "    RETURNING id, epoch, key_base),"
        " recorded AS ("
        "    INSERT INTO recordings SELECT id, $2 FROM claimed WHERE $2 <> ''"
        "    ON CONFLICT (campaign_id) DO UPDATE SET content = excluded.content),"
        " budgeted AS ("
        "    UPDATE targets SET spec_max_error = budget"
        "    FROM json_to_recordset($1 -> 'budgets') AS given (shape jsonb, budget float8)"
        "    WHERE campaign_id = (SELECT id FROM claimed) AND targets.shape::jsonb = given.shape"
        "      AND spec_max_error IS DISTINCT FROM budget)"
        " SELECT to_json(claimed) FROM claimed",
        objective_add_to_json(
            json_pack("{ss ss sO ss sI ss so so so ss? ss? sO*}", "name", campaign->name, "kernel",
                      campaign->package->spec->name, "shapes", campaign->shapes, "strategy",
                      campaign->strategy, "seed", (json_int_t)campaign->seed, "timing",
                      timing_mode_name(campaign->timing), "max_error",
                      json_number_or_null(campaign->max_error), "budgets", budgets, "package",
                      packages_column(campaign->package), "key_base",
                      *key_base.hex ? key_base.hex : NULL, "inherited_key_base",
                      *campaign->key_base.hex ? campaign->key_base.hex : NULL, "calls",
                      campaign->calls),
            campaign->objective, campaign->max_slowdown),
        packages_recording(campaign->package), error);
    campaign->id = json_integer_at(json_array_get(rows, 0), "id");
    *epoch = json_integer_at(json_array_get(rows, 0), "epoch");
    string_copy_into(campaign->key_base.hex, sizeof campaign->key_base.hex,
                     json_text_at(json_array_get(rows, 0), "key_base"));
    return rows;
}

bool campaigns_store_package(Database *database, const Campaign *campaign, int64_t epoch,
                             Error *error) {
    return database_execute(
        database,
        "UPDATE campaigns SET package = $1 -> 'package'"
        " WHERE id = ($1 ->> 'id')::bigint AND epoch = ($1 ->> 'epoch')::bigint",
        json_pack("{sI sI so}", "id", (json_int_t)campaign->id, "epoch", (json_int_t)epoch,
                  "package", packages_column(campaign->package)),
        error);
}

bool campaigns_discard_if_empty(Database *database, const char *name, Error *error) {
    return database_execute(database,
                            "DELETE FROM campaigns WHERE name = $1 #>> '{}' AND NOT EXISTS ("
                            "    SELECT FROM targets JOIN measurements ON target_id = targets.id"
                            "    WHERE campaign_id = campaigns.id)"
                            " AND id NOT IN (SELECT campaign_id FROM submissions)",
                            json_string(name), error);
}

static json_t *describe_targets(const Campaign *campaign, const Device *device,
                                const json_t *shapes) {
    Digest package = campaign_key_base(campaign);
    json_auto_t *device_model = device_model_to_json(device);
    json_t *targets = json_array(), *shape;
    size_t index;
    json_array_foreach (shapes, index, shape) {
        json_auto_t *keyed = json_pack("[sIsOO]", package.hex, (json_int_t)campaign->seed,
                                       timing_mode_name(campaign->timing), shape, device_model);
        if (campaign->objective != METRIC_TIME) // these decide which trials are measured, and how
            json_array_append_new(keyed, objective_add_to_json(json_object(), campaign->objective,
                                                               campaign->max_slowdown));
        Digest key = hash_json(keyed);
        Target target = {.shape = shape, .device = *device};
        json_array_append_new(targets,
                              json_pack("{ss sO so? so}", "key", key.hex, "shape", shape, "default",
                                        target_default_config(&target, campaign->package->spec),
                                        "budget", spec_budget(campaign, shape)));
    }
    return targets;
}

json_t *campaigns_add_targets(Database *database, const Campaign *campaign, const Device *device,
                              const json_t *shapes, Error *error) {
    json_auto_t *targets = describe_targets(campaign, device, shapes);
    return database_query_in_bulk(
        database,
        "WITH given AS ("
        "    SELECT item ->> 'key' AS key, item, place"
        "    FROM json_array_elements($2) WITH ORDINALITY AS listed (item, place)),"
        " added AS ("
        "    INSERT INTO targets (campaign_id, key, shape, device, default_config, spec_max_error)"
        "    SELECT (SELECT ($1 ->> 'campaign')::bigint), key, item -> 'shape',"
        "        (SELECT $1 -> 'device'), item -> 'default', (item ->> 'budget')::float8"
        "    FROM given ORDER BY place"
        "    ON CONFLICT (campaign_id, key) DO UPDATE SET key = excluded.key"
        "    RETURNING id, key, trials, failed, spec_max_error)"
        " SELECT json_build_object('id', id, 'trials', trials, 'failed', failed, 'winner', ("
        "    SELECT config FROM measurements"
        "    WHERE trials > 0 AND target_id = added.id AND stage = 'final' AND status = 'ok'"
        "      AND error <= coalesce(($1 ->> 'max_error')::float8, spec_max_error)"
        "    ORDER BY round DESC," OBJECTIVE_COST " LIMIT 1))"
        " FROM added JOIN given USING (key) ORDER BY place",
        json_pack("{sI ss so so}", "campaign", (json_int_t)campaign->id, "objective",
                  metric_table[campaign->objective].key, "device",
                  device_model_and_peaks_to_json(device), "max_error",
                  json_number_or_null(campaign->max_error)),
        targets, error);
}

bool campaigns_add_target(Database *database, const Campaign *campaign, Target *target,
                          Error *error) {
    json_auto_t *shapes = json_pack("[O]", target->shape);
    json_auto_t *rows = campaigns_add_targets(database, campaign, &target->device, shapes, error);
    target->id = json_integer_at(json_array_get(rows, 0), "id");
    return rows;
}

bool campaigns_report_run(Database *database, const Campaign *campaign, const char *state,
                          json_t *progress, const char *message, Error *error) {
    return database_execute(
        database,
        "INSERT INTO local_runs"
        " SELECT campaign_id, state, name_lock, progress, message"
        " FROM json_populate_record(NULL::local_runs, $1)"
        " ON CONFLICT (campaign_id) DO UPDATE SET state = excluded.state, updated_at = now(),"
        "     progress = excluded.progress, message = excluded.message",
        json_pack("{sI ss sI so so}", "campaign_id", (json_int_t)campaign->id, "state", state,
                  "name_lock", lock_of(campaign->name), "progress", progress, "message",
                  json_printable(message)),
        error);
}
