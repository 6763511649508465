#include "db/imports.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/json_set.h"
#include "core/campaign/import.h"
#include "core/formats/recording/recording.h"
#include "db/campaigns.h"
#include "db/measurements.h"

enum { ROWS_AT_ONCE = 1000 };

typedef struct {
    Database *database;
    const Import *import;
    Imported *imported;
    Results stored; // without rows, and with the targets that this import has added
    Campaign campaign;
    int64_t epoch;
    int64_t *targets; // for each part of the log
    json_t *outcomes; // "TARGET CONFIG_KEY" → [status, ms], for what was stored before
    Error *error;
} Store;

static bool refuse_to_add(const Store *store) {
    AUTO_FREE char *cause = string_copy(store->error->message);
    return fail(store->error, ERROR_INPUT,
                "cannot add to campaign \"%s\": %s. Choose another --name, or --replace it",
                store->import->name, cause);
}

static bool take_name(Store *store) {
    const char *name = store->import->name;
    Campaign *stored = &store->stored.campaign;
    bool held;
    if (!campaigns_hold_name(store->database, name, &held, store->error) ||
        !campaigns_find(store->database, name, stored, store->error))
        return false;
    if (stored->id && spec_origin(stored->package->spec) != ORIGIN_IMPORTED)
        return fail(store->error, ERROR_INPUT,
                    "campaign \"%s\" was tuned here, and takes no imports; choose another --name",
                    name);
    if (!held)
        return fail(store->error, ERROR_INPUT, "another process is writing campaign \"%s\"", name);
    if (!stored->id || !store->import->replaces)
        return true;
    campaign_free(stored);
    return database_execute(store->database, "DELETE FROM campaigns WHERE name = $1 #>> '{}'",
                            json_string(name), store->error);
}

static bool load_outcomes(Store *store) {
    json_auto_t *rows =
        database_query(store->database,
                       "SELECT coalesce(json_object_agg(target_id || ' ' || config_key,"
                       "                                json_build_array(status, ms::text)), '{}')"
                       " FROM measurements JOIN targets ON targets.id = target_id"
                       " WHERE campaign_id = $1::text::bigint",
                       json_integer(store->stored.campaign.id), store->error);
    store->outcomes = json_incref(json_array_get(rows, 0));
    return rows && measurements_load_targets(store->database, &store->stored, false, store->error);
}

static bool save_campaign(Store *store) {
    const Import *import = store->import;
    const Campaign *stored = &store->stored.campaign;
    Campaign *campaign = &store->campaign;
    *campaign =
        (Campaign){.name = string_copy(import->name),
                   .package = import_package(import->log, stored->id ? stored->package->spec : NULL,
                                             store->error),
                   .strategy = string_copy("auto"),
                   .max_error = isnan(import->max_error)
                                    ? fmax(import_max_error(import->log), stored->max_error)
                                    : import->max_error};
    if (!campaign->package)
        return stored->id ? refuse_to_add(store)
                          : fail_within(store->error, "%s", import->log->spec->path);
    const json_t *parts = import->log->parts;
    AUTO_JSON_SET JsonSet shapes = {0};
    for (size_t i = 0; i < json_array_size(stored->shapes); i++)
        json_set_add(&shapes, json_incref(json_array_get(stored->shapes, i)));
    for (size_t i = 0; i < json_array_size(parts); i++)
        json_set_add(&shapes, json_incref(json_object_get(json_array_get(parts, i), "shape")));
    campaign->shapes = shapes.items ? json_incref(shapes.items) : json_array();
    return campaigns_claim(store->database, campaign, &store->epoch, store->error) &&
           database_execute(store->database,
                            "UPDATE campaigns SET imported = true, shapes = $1 -> 1"
                            " WHERE id = ($1 ->> 0)::bigint",
                            json_pack("[IO]", (json_int_t)campaign->id, campaign->shapes),
                            store->error);
}

static char *identity_of(const Target *target) {
    json_auto_t *both = json_pack("[Oo]", target->shape, device_model_to_json(&target->device));
    return json_to_canonical_line(both);
}

// A target's key covers the package, which changes as values are added, so it cannot find one.
static bool find_targets(Store *store) {
    json_auto_t *ids = json_object();
    for (size_t i = store->stored.target_count; i-- > 0;) {
        AUTO_FREE char *identity = identity_of(&store->stored.targets[i]);
        json_object_set_new(ids, identity, json_integer(store->stored.targets[i].id));
    }
    size_t index;
    json_t *part;
    json_array_foreach (store->import->log->parts, index, part) {
        Target wanted = {.shape = json_object_get(part, "shape"), .device = import_device(part)};
        AUTO_FREE char *identity = identity_of(&wanted);
        wanted.id = json_integer_at(ids, identity);
        if (!wanted.id &&
            !campaigns_add_target(store->database, &store->campaign, &wanted, store->error))
            return false;
        json_object_set_new(ids, identity, json_integer(wanted.id));
        store->targets[index] = wanted.id;
    }
    return true;
}

static bool check_same(Store *store, const json_t *outcome, const json_t *config,
                       const Record *record) {
    const char *status = json_string_value(json_array_get(outcome, 0)),
               *ms = json_string_value(json_array_get(outcome, 1));
    store->imported->known++;
    if (string_equal(status, status_names[record->status]) &&
        (!ms || strtod(ms, NULL) == record->ms))
        return true;
    AUTO_FREE char *settings = settings_to_text(config);
    error_set(store->error, ERROR_INPUT, "it has another result for %s", settings);
    return refuse_to_add(store);
}

static bool add_entry(Store *store, const LogEntry *entry, MeasurementBatch *batch) {
    const Spec *spec = store->campaign.package->spec;
    json_auto_t *written = space_config(store->import->log->spec, entry->point);
    // An earlier file may have had 1.0 where this has 1.
    json_auto_t *config = store->imported->is_new ? json_incref(written)
                                                  : space_config(spec, space_point(spec, written));
    int64_t target = store->targets[entry->part];
    Digest digest = hash_json(config);
    AUTO_FREE char *key = string_printf("%lld %s", (long long)target, digest.hex);
    const json_t *outcome = json_object_get(store->outcomes, key);
    if (outcome)
        return check_same(store, outcome, config, &entry->record);
    Trial trial = import_trial(entry);
    batch->measured_at = &entry->seconds;
    measurements_add(batch, target, config, STAGE_SEARCH, 0, &trial);
    trial_free(&trial);
    store->imported->added++;
    return true;
}

static bool store_log(Store *store) {
    const RecordingLog *log = store->import->log;
    if (!take_name(store) || !load_outcomes(store) || !save_campaign(store))
        return false;
    store->imported->is_new = !store->stored.campaign.id;
    store->imported->kernel = string_copy(store->campaign.package->spec->name);
    if (!find_targets(store))
        return false;
    for (size_t next = 0; next < log->entry_count;) {
        AUTO_BATCH MeasurementBatch batch = {0};
        while (next < log->entry_count && batch.count < ROWS_AT_ONCE)
            if (!add_entry(store, &log->entries[next++], &batch))
                return false;
        if (!measurements_commit(store->database, store->campaign.id, store->epoch, &batch,
                                 store->error))
            return false;
    }
    return true;
}

bool imports_store(Database *database, const Import *import, Imported *imported, Error *error) {
    *imported = (Imported){0};
    AUTO_FREE int64_t *targets = allocate(json_array_size(import->log->parts), sizeof *targets);
    Store store = {database, import, imported, .targets = targets, .error = error};
    bool good = database_script(database, "BEGIN", error) && store_log(&store);
    results_free(&store.stored);
    campaign_free(&store.campaign);
    json_decref(store.outcomes);
    return database_end_transaction(database, good, error);
}
