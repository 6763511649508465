#include "tuner/client/client.h"

#include <stdlib.h>

#include "db/cluster/cluster.h"
#include "web/api_reading.h"

// NULL for none. An option outranks the environment.
static const char *server_url(const Arguments *arguments) {
    const char *url = option_text(arguments, "--server");
    if (!url && !option_text(arguments, "--db"))
        url = getenv("TILETUNE_SERVER");
    return url && *url ? url : NULL;
}

static bool check_options(const Arguments *arguments, Error *error) {
    if (server_url(arguments) && option_text(arguments, "--db"))
        return fail(error, ERROR_INPUT, "give either --server or --db");
    return server_url(arguments) || !option_text(arguments, "--token-file") ||
           fail(error, ERROR_INPUT, "--token-file needs --server or $TILETUNE_SERVER");
}

bool client_open(Client *client, const Arguments *arguments, const char *what, const char *name,
                 Error *error) {
    *client = (Client){0};
    if (!check_options(arguments, error))
        return false;
    const char *url = server_url(arguments);
    if (url)
        client->remote = remote_open(url, option_text(arguments, "--token-file"), error);
    else if (what)
        client->database = open_database_for(arguments, what, name, error);
    else
        client->database = database_open(database_address(option_text(arguments, "--db")), error);
    return client->remote || client->database;
}

void client_close(Client *client) {
    remote_close(client->remote);
    database_close(client->database);
    *client = (Client){0};
}

bool client_send(Client *client, const char *method, const char *target, const Text *body,
                 Text *answer, Error *error) {
    ApiRequest request = {method, target, .body = body};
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

json_t *client_list(const Arguments *arguments, const char *collection, Error *error) {
    if (!server_url(arguments) && !database_address(option_text(arguments, "--db")) &&
        !cluster_exists())
        return check_options(arguments, error) ? json_array() : NULL;
    AUTO_CLIENT Client client;
    AUTO_FREE char *path = string_printf(API_ROOT "/%s", collection);
    return client_open(&client, arguments, NULL, NULL, error)
               ? api_read_list(client_get, &client, path, error)
               : NULL;
}
