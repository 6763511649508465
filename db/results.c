#include "db/results.h"

#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/objective.h"

static bool load_targets(Database *database, const char *name, Results *results, Error *error) {
    return campaigns_find(database, name, &results->campaign, error) &&
           (results->campaign.id ? measurements_load_targets(database, results, false, error)
                                 : campaigns_refuse_unknown_name(database, name, error));
}

bool results_load(Database *database, const char *name, Results *results, Error *error) {
    return load_targets(database, name, results, error) &&
           measurements_load_rows(database, results, error);
}

// A table takes only rows that were checked. But how those configurations fared on the other
// targets counts too.
static const char select_checked[] =
    "SELECT to_json(config_key) FROM ("
    "    SELECT DISTINCT config_key FROM targets JOIN measurements ON target_id = targets.id"
    "    WHERE campaign_id = (SELECT ($1 ->> 'campaign')::bigint) AND stage <> 'search') AS "
    "checked";

// A recording has no checked rows. Under any budget, its winner has less error than each row of
// less cost.
static const char select_unbeaten[] =
    "SELECT to_json(config_key) FROM ("
    "    SELECT config_key, error, min(error) OVER (ORDER BY " OBJECTIVE_COST ", error, id"
    "        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS least_before"
    "    FROM measurements WHERE target_id = (SELECT ($1 ->> 'target')::bigint) AND status = 'ok')"
    "    AS sound"
    " WHERE error < coalesce(least_before, 'infinity')";

static void add_default_keys(const Results *results, json_t *keys) {
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < results->target_count; i++) {
        json_auto_t *config =
            target_default_config(&results->targets[i], results->campaign.package->spec);
        Digest key = config ? hash_json(config) : (Digest){""};
        if (!json_object_get(seen, key.hex))
            json_array_append_new(keys, json_string(key.hex));
        json_object_set_new(seen, key.hex, json_true());
    }
}

bool results_load_for_table(Database *database, const char *name, Results *results, Error *error) {
    if (!load_targets(database, name, results, error))
        return false;
    const Campaign *campaign = &results->campaign;
    bool is_recorded = !campaign->package->spec->traits->runs_kernels;
    if (is_recorded && results->target_count != 1)
        return measurements_load_rows(database, results, error);
    json_auto_t *keys =
        is_recorded
            ? database_query(database, select_unbeaten,
                             json_pack("{sI ss}", "target", (json_int_t)results->targets->id,
                                       "objective", metric_table[campaign->objective].key),
                             error)
            : database_query(database, select_checked,
                             json_pack("{sI}", "campaign", (json_int_t)campaign->id), error);
    if (!keys)
        return false;
    add_default_keys(results, keys);
    return measurements_load_configs(database, results, keys, error);
}
