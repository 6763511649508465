#include "web/http/server.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "core/base/log.h"
#include "web/http/background_jobs.h"
#include "web/http/exchange.h"
#include "web/http/webhook.h"

enum { HEADER_BYTES = 64 << 10 };
enum { REQUEST_CONNECTIONS = 8, HEALTH_CONNECTIONS = 1, DOWNLOAD_CONNECTIONS = 2 };
// The daemon still counts a connection that was cut off, until its thread has ended.
enum { MOST_THREADS = 2 * MOST_HTTP_CONNECTIONS };

struct WebServer {
    Site site;
    char *url;
    Text certificate, key;
    ClientLimits *limits;
    struct MHD_Daemon *daemon;
    BackgroundJobs *background_jobs;
};

static bool read_pem(const char *path, const char *what, const char *ending, Text *content,
                     Error *error) {
    return file_read(path, what, content, error) &&
           (strstr(text_string(content), ending) ||
            fail(error, ERROR_INPUT, "\"%s\" holds no %s in PEM form", path, what));
}

static bool read_tls(const WebSettings *settings, Text *certificate, Text *key, Error *error) {
    if (!settings->certificate != !settings->key)
        return fail(error, ERROR_INPUT, "--tls-cert and --tls-key go together");
    return !settings->key ||
           (read_pem(settings->certificate, "certificate", "CERTIFICATE-----", certificate,
                     error) &&
            read_pem(settings->key, "private key", "PRIVATE KEY-----", key, error));
}

static bool check_hosts(const json_t *hosts, Error *error) {
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        char host[HOST_BYTES];
        const char *name = json_string_value(json_array_get(hosts, i)), *port;
        if (!authority_split(name, host, &port))
            return fail(error, ERROR_INPUT, "--host: \"%s\" is not a host's name", name);
    }
    return true;
}

static bool read_settings(const WebSettings *settings, WebServer *server, Error *error) {
    Site *site = &server->site;
    if (!address_resolve(settings->address, &site->address, error))
        return fail_within(error, "--http");
    bool loopback = address_is_loopback(&site->address);
    if (settings->own_token)
        site->own_token = hash_bytes(settings->own_token, strlen(settings->own_token));
    site->names = json_deep_copy(settings->hosts);
    if (!read_tls(settings, &server->certificate, &server->key, error))
        return false;
    if (!loopback && !settings->key && !settings->behind_proxy)
        return fail(error, ERROR_INPUT,
                    "--http %s is beyond loopback, where tokens would travel in the clear: give "
                    "--tls-cert and --tls-key, or --behind-proxy if a proxy in front has the TLS",
                    settings->address);
    return check_hosts(settings->hosts, error) &&
           (!settings->webhook || webhook_check_url(settings->webhook, error));
}

bool web_settings_check(const WebSettings *settings, Error *error) {
    WebServer *server = allocate(1, sizeof *server);
    bool good = read_settings(settings, server, error);
    web_server_stop(server);
    return good;
}

static void log_fault(void *unused, const char *format, va_list arguments) {
    (void)unused;
    AUTO_TEXT Text message = {0};
    text_vprintf(&message, format, arguments);
    log_event(LOG_WARNING, "http_fault",
              json_pack("{so}", "message", json_printable(text_string(&message))));
}

static bool start_daemon(WebServer *server, const WebSettings *settings, Error *error) {
    server->limits = client_limits_start(
        settings->request_seconds ? settings->request_seconds : REQUEST_SECONDS, error);
    int listener = server->limits ? address_listen(&server->site.address, error) : -1;
    if (listener < 0)
        return false;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate.bytes},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key.bytes},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (settings->key ? MHD_USE_TLS : 0);
    // clang-format off
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, exchange_continue, &server->site,
        MHD_OPTION_EXTERNAL_LOGGER, log_fault, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_begin, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, client_limits_notify, server->limits,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_THREADS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
        MHD_OPTION_ARRAY, settings->key ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
    server->url = address_url(&server->site.address, settings->key);
    // The daemon has closed the socket if it failed.
    return server->daemon ||
           (settings->key ? fail(error, ERROR_INPUT,
                                 "could not start TLS with \"%s\" and \"%s\": the key must be the "
                                 "certificate's, and have no passphrase",
                                 settings->certificate, settings->key)
                          : fail(error, ERROR_ENVIRONMENT, "could not start the HTTP server"));
}

WebServer *web_server_start(const WebSettings *settings, Error *error) {
    WebServer *server = allocate(1, sizeof *server);
    json_object_seed(0); // it and libcurl must be set up before there are threads
    curl_global_init(CURL_GLOBAL_DEFAULT);
    server->site.connections = connections_new(settings->database, REQUEST_CONNECTIONS);
    server->site.health_connections = connections_new(settings->database, HEALTH_CONNECTIONS);
    server->site.download_connections = connections_new(settings->database, DOWNLOAD_CONNECTIONS);
    server->site.events = events_new(server->site.connections);
    server->site.campaign_cache = campaign_cache_new();
    server->site.hooks = settings->hooks;
    if (read_settings(settings, server, error) && start_daemon(server, settings, error) &&
        (settings->only_answers || (server->background_jobs = background_jobs_start(
                                        settings->database, settings->webhook, error))))
        return server;
    web_server_stop(server);
    return NULL;
}

const char *web_server_url(const WebServer *server) {
    return server->url;
}

void web_server_stop(WebServer *server) {
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    client_limits_stop(server->limits);
    background_jobs_stop(server->background_jobs);
    campaign_cache_free(server->site.campaign_cache);
    events_free(server->site.events);
    connections_free(server->site.connections);
    connections_free(server->site.health_connections);
    connections_free(server->site.download_connections);
    json_decref(server->site.names);
    text_free(&server->certificate);
    text_free(&server->key);
    free(server->url);
    free(server);
}
