#include "tuner/client/stored.h"

#include "core/campaign/names.h"
#include "db/releases.h"
#include "db/results.h"
#include "export/table/manifest.h"
#include "tuner/client/kernel_campaigns.h"
#include "web/api_reading.h"

// The API sorts this detail among the others, and the database's reader adds it last.
static void put_dates_last(Results *results) {
    for (size_t i = 0; i < results->target_count; i++) {
        for (size_t j = 0; j < results->targets[i].row_count; j++) {
            json_t *details = results->targets[i].rows[j].trial.details;
            json_t *date = json_incref(json_object_get(details, "measured_at"));
            json_object_del(details, "measured_at");
            json_object_set_new(details, "measured_at", date);
        }
    }
}

static bool read_results(Client *client, const char *name, Results *results, Error *error) {
    if (!client->remote)
        return database_begin_snapshot(client->database, error) &&
               database_end_transaction(
                   client->database, results_load(client->database, name, results, error), error);
    bool read = name_check("a campaign's name", name, error) &&
                api_read_results(client_get, client, name, true, results, error);
    put_dates_last(results);
    return read;
}

bool load_results(Client *client, const char *name, Results *results, Error *error) {
    *results = (Results){0};
    bool read = read_results(client, name, results, error);
    if (!read)
        json_decref(kernel_campaigns_explain(client, name, error));
    return read;
}

static json_t *fetch_release(Client *client, const char *name, const char *kernel, Error *error) {
    json_auto_t *manifest = client_call_on(client, "GET", "releases", name, "", error);
    if (!manifest || !kernel || !string_equal(name, LATEST_RELEASE) ||
        string_equal(json_text_at(manifest, "kernel"), kernel))
        return json_incref(manifest);
    AUTO_FREE char *of_kernel = string_printf(LATEST_RELEASE ":%s", kernel);
    return client_call_on(client, "GET", "releases", of_kernel, "", error);
}

bool load_release(Client *client, const char *name, const char *kernel, Selection *selection,
                  Error *error) {
    *selection = (Selection){0};
    json_auto_t *manifest = client->remote ? fetch_release(client, name, kernel, error)
                                           : releases_load(client->database, name, kernel, error);
    return manifest && (manifest_parse(manifest, selection, error) ||
                        fail_within(error, "could not read release \"%s\"", name));
}

bool store_release(Client *client, json_t *manifest, Error *error) {
    if (!client->remote)
        return releases_add(client->database, manifest, error);
    json_auto_t *stored = client_call(client, "POST", API_ROOT "/releases", manifest, error);
    return stored;
}
