#include "tuner/client/stored.h"

#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/releases.h"
#include "export/manifest.h"
#include "web/api_reading.h"

static bool load_from(Database *database, const char *name, Results *results, Error *error) {
    if (!campaigns_find(database, name, &results->campaign, error))
        return false;
    return results->campaign.id ? measurements_load_targets(database, results, true, error)
                                : campaigns_refuse_unknown_name(database, name, error);
}

bool load_results(Client *client, const char *name, Results *results, Error *error) {
    *results = (Results){0};
    if (client->remote)
        return check_name("a campaign's name", name, error) &&
               api_read_results(client_get, client, name, true, results, error);
    return database_begin_snapshot(client->database, error) &&
           database_end_transaction(client->database,
                                    load_from(client->database, name, results, error), error);
}

bool load_release(Client *client, const char *name, Selection *selection, Error *error) {
    *selection = (Selection){0};
    json_auto_t *manifest = client->remote
                                ? client_call_on(client, "GET", "releases", name, "", error)
                                : releases_load(client->database, name, error);
    return manifest && (manifest_parse(manifest, selection, error) ||
                        fail_within(error, "could not read release \"%s\"", name));
}

bool store_release(Client *client, json_t *manifest, Error *error) {
    if (!client->remote)
        return releases_add(client->database, manifest, error);
    json_auto_t *stored = client_call(client, "POST", API_ROOT "/releases", manifest, error);
    return stored;
}
