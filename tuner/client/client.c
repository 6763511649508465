#include "tuner/client/client.h"

#include <stdlib.h>

#include "core/base/home.h"
#include "db/cluster/cluster.h"
#include "search/strategies.h"
#include "web/api_reading.h"

// NULL for none. An option overrides the environment.
static const char *server_url(ClientOptions options) {
    const char *url = options.server;
    if (!url && !options.database)
        url = getenv("TILETUNE_SERVER");
    return url && *url ? url : NULL;
}

static bool check_options(ClientOptions options, Error *error) {
    if (server_url(options) && options.database)
        return fail(error, ERROR_INPUT, "give either --server or --db");
    return server_url(options) || !options.token_file ||
           fail(error, ERROR_INPUT, "--token-file needs --server or $TILETUNE_SERVER");
}

Database *database_open_for_lookup(const char *given_address, const char *what, const char *name,
                                   Error *error) {
    const char *address = database_address(given_address);
    if (address || cluster_exists())
        return database_open(address, error);
    AUTO_FREE char *home = home_path("");
    error_set(error, ERROR_INPUT, "unknown %s \"%s\"; \"%s\" holds none yet", what, name, home);
    return NULL;
}

bool client_open(Client *client, ClientOptions options, const char *what, const char *name,
                 Error *error) {
    *client = (Client){0};
    if (!check_options(options, error))
        return false;
    const char *url = server_url(options);
    if (url)
        client->remote = remote_open(url, options.token_file, error);
    else if (what)
        client->database = database_open_for_lookup(options.database, what, name, error);
    else
        client->database = database_open(database_address(options.database), error);
    return client->remote || client->database;
}

void client_close(Client *client) {
    remote_close(client->remote);
    database_close(client->database);
    *client = (Client){0};
}

bool client_send(Client *client, const char *method, const char *target, const Text *body,
                 Text *answer, Error *error) {
    ApiRequest request = {method, target, .body = body, .hooks.strategy_names = strategy_names};
    if (client->remote)
        return remote_send(client->remote, &request, answer, error);
    if (!database_is_connected(client->database) && !database_reconnect(client->database, error))
        return false;
    ApiResponse response = api_answer(client->database, &request);
    if (response.status < 400) {
        *answer = response.body;
        return true;
    }
    api_read_error(response.status, &response.body, error);
    text_free(&response.body);
    return false;
}

json_t *client_call(Client *client, const char *method, const char *target, const json_t *body,
                    Error *error) {
    AUTO_TEXT Text sent = {0};
    AUTO_TEXT Text answer = {0};
    if (body)
        text_add_json(&sent, body, 0);
    if (!client_send(client, method, target, &sent, &answer, error))
        return NULL;
    json_auto_t *json = json_loadb(text_string(&answer), answer.length, 0, NULL);
    if (json_is_object(json))
        return json_incref(json);
    error_set(error, ERROR_ENVIRONMENT,
              "the answer to %s is not a JSON object; is that a tiletune server?", target);
    return NULL;
}

json_t *client_get(void *client, const char *target, Error *error) {
    return client_call(client, "GET", target, NULL, error);
}

json_t *client_call_on(Client *client, const char *method, const char *collection, const char *name,
                       const char *suffix, Error *error) {
    if (!name_check("a name", name, error))
        return NULL;
    AUTO_FREE char *escaped = api_escape(name);
    AUTO_FREE char *target = string_printf(API_ROOT "/%s/%s%s", collection, escaped, suffix);
    return client_call(client, method, target, NULL, error);
}

json_t *client_list(ClientOptions options, const char *collection, Error *error) {
    if (!server_url(options) && !database_address(options.database) && !cluster_exists())
        return check_options(options, error) ? json_array() : NULL;
    AUTO_CLIENT Client client;
    AUTO_FREE char *path = string_printf(API_ROOT "/%s", collection);
    return client_open(&client, options, NULL, NULL, error)
               ? api_read_list(client_get, &client, path, error)
               : NULL;
}
