#include "web/http/exchange.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "db/credentials.h"
#include "web/api_reading.h"
#include "web/http/download.h"
#include "web/http/response.h"
#include "web/routes/api.h"
#include "web/routes/metrics.h"

typedef struct {
    Site *site;
    struct MHD_Connection *connection;
    const char *method;
    char *target;
    bool admitted, is_download;
    Asset asset; // if it asks for one of the dashboard's files
    Caller caller;
    Text body;
} Exchange;

// Only here is the target still encoded, so that a slash in a name can be told from the path's.
void *exchange_begin(void *unused, const char *target, struct MHD_Connection *connection) {
    (void)unused;
    request_begin(connection);
    Exchange *exchange = allocate(1, sizeof *exchange);
    *exchange = (Exchange){.connection = connection, .target = string_copy(target ? target : "")};
    return exchange;
}

void exchange_end(void *unused, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode why) {
    (void)unused, (void)why;
    request_end(connection);
    Exchange *exchange = *state;
    if (!exchange)
        return;
    text_free(&exchange->body);
    free(exchange->target);
    free(exchange);
    *state = NULL;
}

static const char *header(const Exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static bool only_reads(const Exchange *exchange) {
    return string_equal(exchange->method, "GET");
}

static bool asks_for(const Exchange *exchange, const char *path) {
    size_t length = strcspn(exchange->target, "?");
    return only_reads(exchange) && length == strlen(path) &&
           strncmp(exchange->target, path, length) == 0;
}

// The query is left out, in case someone has put a token there.
static void record(const Exchange *exchange, int status, const char *message) {
    exchange->site->responses[status]++;
    if (status < 400 && only_reads(exchange))
        return;
    char client[NI_MAXHOST] = "";
    const union MHD_ConnectionInfo *about =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    getnameinfo(about->client_addr, sizeof(struct sockaddr_in6), client, sizeof client, NULL, 0,
                NI_NUMERICHOST);
    AUTO_FREE char *path =
        string_printf("%.*s", (int)strcspn(exchange->target, "?"), exchange->target);
    log_event(status >= 500   ? LOG_ERROR
              : status >= 400 ? LOG_WARNING
                              : LOG_INFO,
              status < 400 ? "http_write" : "http_refused",
              json_pack("{so so si ss so*}", "method", json_printable(exchange->method), "path",
                        json_printable(path), "status", status, "client", client, "message",
                        message ? json_printable(message) : NULL));
}

static enum MHD_Result refuse(const Exchange *exchange, int status, Error *error) {
    record(exchange, status, error->message);
    if (status == 503) // the cause names the database's address, and the client may be anyone
        error_set(error, ERROR_ENVIRONMENT,
                  "the server cannot use its database at the moment; its log says why");
    ApiResponse response = api_refusal(status, error);
    return response_send(exchange->connection, &response);
}

static const char *bearer_token(const Exchange *exchange) {
    static const char scheme[] = "Bearer ";
    const char *given = header(exchange, "Authorization");
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
        return NULL;
    return given + strlen(scheme) + strspn(given + strlen(scheme), " ");
}

// Digests are compared, so the time that it takes says nothing about the token.
static bool shows_own_token(const Exchange *exchange) {
    const char *token = bearer_token(exchange);
    return token &&
           string_equal(hash_bytes(token, strlen(token)).hex, exchange->site->own_token.hex);
}

// These two give the status to refuse with, or 0.

static int check_token(Exchange *exchange, Error *error) {
    const char *token = bearer_token(exchange);
    Caller *caller = &exchange->caller;
    caller->shows_token = header(exchange, "Authorization");
    if (shows_own_token(exchange))
        caller->access = ACCESS_READ;
    else if (token &&
             !connections_check_token(exchange->site->connections, token, &caller->access, error))
        return 503;
    if (caller->access >= (only_reads(exchange) ? ACCESS_READ : ACCESS_WRITE) ||
        asks_for(exchange, API_ROOT "/session"))
        return 0;
    if (!token) {
        error_set(error, ERROR_INPUT,
                  "this needs a %s token, as \"Authorization: Bearer TOKEN\"; `tiletune grant` "
                  "makes one",
                  only_reads(exchange) ? "read" : "write");
        return 401;
    }
    error_set(error, ERROR_INPUT,
              caller->access ? "this needs a write token, and that one may only read"
                             : "the token is unknown, revoked or expired");
    return caller->access ? 403 : 401;
}

// No byte of a body is read until its sender has shown a write token.
static int admit(Exchange *exchange, Error *error) {
    const Site *site = exchange->site;
    const char *declared = header(exchange, "Content-Length");
    unsigned long long length = declared ? strtoull(declared, NULL, 10) : 0;
    if (!address_check_request(&site->address, site->names, header(exchange, "Host"),
                               header(exchange, "Origin"), error))
        return 403;
    if (length > LARGEST_BODY) {
        api_refuse_large_body(error);
        return 413;
    }
    if (only_reads(exchange) && (length || header(exchange, "Transfer-Encoding"))) {
        error_set(error, ERROR_INPUT, "a GET takes no body");
        return 400;
    }
    bool is_public = asks_for(exchange, "/healthz") ||
                     (only_reads(exchange) && asset_find(exchange->target, &exchange->asset));
    int refusal = is_public ? 0 : check_token(exchange, error);
    if (refusal || !exchange->caller.access)
        return refusal;
    exchange->is_download = api_is_download(exchange->method, exchange->target);
    return request_take_share(exchange->connection, bearer_token(exchange), exchange->is_download,
                              error)
               ? 0
               : 429;
}

static void add_own_metrics(const Site *site, Text *text) {
    json_auto_t *series = json_object();
    for (int status = 0; status < STATUS_LIMIT; status++) {
        if (!site->responses[status])
            continue;
        AUTO_FREE char *label = string_printf("%d", status);
        series_add(series, NAMES("status", label), (double)site->responses[status]);
    }
    series_write(text, "http_requests_total", "Requests that this server has answered.", series);
}

static enum MHD_Result send_asset(const Exchange *exchange) {
    int status;
    enum MHD_Result sent = response_send_asset(exchange->connection, &exchange->asset, &status);
    record(exchange, status, NULL);
    return sent;
}

static enum MHD_Result send_events(const Exchange *exchange) {
    Error error;
    const char *revocable = shows_own_token(exchange) ? NULL : bearer_token(exchange);
    struct MHD_Response *stream =
        events_open(exchange->site->events, exchange->connection, revocable, &error);
    if (!stream)
        return refuse(exchange, 429, &error);
    record(exchange, 200, NULL);
    request_lift_deadline(exchange->connection);
    return response_queue(exchange->connection, 200, "text/event-stream", stream);
}

static enum MHD_Result send_whole(const Exchange *exchange, ApiResponse response) {
    Error error;
    if (response.status >= 400)
        api_read_error(response.status, &response.body, &error);
    else if (asks_for(exchange, "/metrics"))
        add_own_metrics(exchange->site, &response.body);
    if (response.status == 503 && exchange->caller.access == ACCESS_NONE) {
        text_free(&response.body);
        return refuse(exchange, 503, &error);
    }
    record(exchange, response.status, response.status >= 400 ? error.message : NULL);
    return response_send(exchange->connection, &response);
}

static enum MHD_Result send_download(const Exchange *exchange, const ApiRequest *request) {
    ApiResponse response;
    struct MHD_Response *body = download_start(exchange->site->download_connections,
                                               exchange->connection, request, &response);
    if (!body)
        return send_whole(exchange, response);
    record(exchange, response.status, NULL);
    return response_send_with(exchange->connection, &response, body);
}

static enum MHD_Result answer(const Exchange *exchange) {
    if (exchange->asset.bytes)
        return send_asset(exchange);
    const Site *site = exchange->site;
    ApiRequest request = {exchange->method, exchange->target,     &exchange->body,
                          exchange->caller, site->campaign_cache, .hooks = site->hooks};
    if (exchange->is_download)
        return send_download(exchange, &request);
    Connections *connections =
        asks_for(exchange, "/healthz") ? site->health_connections : site->connections;
    Error error;
    Database *database = connections_take(connections, &error);
    if (!database)
        return refuse(exchange, 503, &error);
    ApiResponse response = api_answer(database, &request);
    connections_give_back(connections, database);
    return response.is_stream ? send_events(exchange) : send_whole(exchange, response);
}

enum MHD_Result exchange_continue(void *site, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *length, void **state) {
    (void)path, (void)version;
    Exchange *exchange = *state;
    Error error;
    if (!exchange->admitted) {
        exchange->site = site;
        exchange->method = string_equal(method, "HEAD") ? "GET" : method;
        request_pause(connection);
        int refusal = admit(exchange, &error);
        request_resume(connection, 0);
        exchange->admitted = !refusal;
        return refusal ? refuse(exchange, refusal, &error) : MHD_YES;
    }
    if (exchange->body.length + *length > LARGEST_BODY) {
        api_refuse_large_body(&error);
        record(exchange, 413, error.message);
        return MHD_NO; // nothing can be sent in the middle of a chunked body
    }
    if (*length) {
        text_append(&exchange->body, bytes, *length);
        request_resume(connection, *length);
        *length = 0;
        return MHD_YES;
    }
    request_pause(connection);
    enum MHD_Result result = answer(exchange);
    request_resume(connection, 0);
    return result;
}
