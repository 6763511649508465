#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "core/base/stop_guard.h"
#include "db/credentials.h"
#include "search/strategies.h"
#include "tuner/cli/client_options.h"
#include "tuner/commands/commands.h"
#include "tuner/local/preflight.h"
#include "tuner/service/library_child.h"
#include "tuner/service/service.h"
#include "web/http/server.h"

#define USUAL_HTTP "127.0.0.1:7410"
#define USUAL_ENDPOINT "tcp://127.0.0.1:7411"
enum { USUAL_MOST_WORKERS = 4096, SPARE_DESCRIPTORS = 512 };
static const double LEAST_LOST_AFTER = 1, LONGEST_LOST_AFTER = 86400;

static bool read_rules(const Arguments *arguments, FleetRules *rules, Error *error) {
    double slow_percent = 10;
    int64_t most_workers = USUAL_MOST_WORKERS;
    *rules = (FleetRules){.lost_after = 30, .slice = 30};
    if (!option_duration(arguments, "--lost-after", &rules->lost_after, error) ||
        !option_duration(arguments, "--slice", &rules->slice, error) ||
        !option_percentage(arguments, "--slow-above", &slow_percent, error) ||
        !option_integer(arguments, "--max-workers", 1, 100000, &most_workers, error))
        return false;
    rules->slow_above = slow_percent / 100;
    rules->most_workers = (size_t)most_workers;
    return (rules->lost_after >= LEAST_LOST_AFTER && rules->lost_after <= LONGEST_LOST_AFTER) ||
           fail(error, ERROR_INPUT, "--lost-after must be from a second to a day");
}

static void make_room_for_workers(const FleetRules *rules) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t wanted = 2 * rules->most_workers + SPARE_DESCRIPTORS; // some are on their way in or out
    files.rlim_cur = wanted < files.rlim_max ? wanted : files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_cur < rules->most_workers + SPARE_DESCRIPTORS)
        log_event(LOG_WARNING, "few_descriptors",
                  json_pack("{sI ss}", "limit", (json_int_t)files.rlim_cur, "message",
                            "the limit on open files allows fewer workers than --max-workers"));
}

static bool listen_on_all(Database *database, Link *link, const json_t *endpoints, json_t *bound,
                          Error *error) {
    json_auto_t *keys = credentials_server_key(database, error);
    for (size_t i = 0; keys && i < json_array_size(endpoints); i++) {
        AUTO_FREE char *resolved = NULL;
        if (!link_listen(link, json_string_value(json_array_get(endpoints, i)), keys, &resolved,
                         error))
            return fail_within(error, "--listen");
        json_array_append_new(bound, json_printable(resolved));
    }
    return keys;
}

static bool serve(const Arguments *arguments, Error *error) {
    const char *address = option_text(arguments, "--http");
    WebSettings web = {.address = address ? address : USUAL_HTTP,
                       .certificate = option_text(arguments, "--tls-cert"),
                       .key = option_text(arguments, "--tls-key"),
                       .behind_proxy = option_text(arguments, "--behind-proxy"),
                       .hosts = option_list(arguments, "--host"),
                       .webhook = option_text(arguments, "--webhook"),
                       .hooks = {gather_binaries_confined, preflight_for_fleet, strategy_names}};
    json_auto_t *usual = json_pack("[s]", USUAL_ENDPOINT), *bound = json_array();
    const json_t *endpoints =
        option_text(arguments, "--listen") ? option_list(arguments, "--listen") : usual;
    for (size_t i = 0; i < json_array_size(endpoints); i++)
        if (!link_check_endpoint(json_string_value(json_array_get(endpoints, i)), error))
            return fail_within(error, "--listen");
    FleetRules rules;
    if (!read_rules(arguments, &rules, error) || !web_settings_check(&web, error))
        return false;
    make_room_for_workers(&rules);
    signal(SIGPIPE, SIG_IGN); // a log's reader may go away
    stop_guard_expect(SIGINT);
    stop_guard_expect(SIGTERM);
    AUTO_CLOSE int signals = signals_open();
    Database *database = database_open(database_address(option_text(arguments, "--db")), error);
    if (!database)
        return false;
    web.database = database_connection_string(database);
    Link link = {0};
    WebServer *server = listen_on_all(database, &link, endpoints, bound, error)
                            ? web_server_start(&web, error)
                            : NULL;
    bool started = server;
    if (started) {
        log_event(LOG_INFO, "serving",
                  json_pack("{ss sO}", "http", web_server_url(server), "listen", bound));
        service_run(database, &link, rules, signals);
        log_event(LOG_INFO, "stopping", NULL);
    }
    web_server_stop(server);
    link_close(&link, 0);
    database_close(database);
    return started;
}

const Subcommand serve_command = {
    .name = "serve",
    .operands = "",
    .summary = "Coordinate a fleet of workers, and answer HTTP",
    .example = "--listen 'tcp://*:7411'",
    .options =
        (const Option[]){
            {"--http", "ADDRESS:PORT",
             .help = "where the API and the dashboard are (default " USUAL_HTTP ")"},
            {"--listen", "ENDPOINT",
             "where workers connect (default " USUAL_ENDPOINT "); may be repeated",
             .repeats = true},
            {"--tls-cert", "FILE",
             .help = "a certificate in PEM; HTTP beyond loopback needs TLS or a proxy"},
            {"--tls-key", "FILE", .help = "its key"},
            {"--behind-proxy", .help = "a proxy in front provides TLS"},
            {"--host", "NAME", "a name by which clients reach this server; may be repeated",
             .repeats = true},
            {"--webhook", "URL", .help = "gets a POST when a campaign ends", .is_secret = true},
            {"--lost-after", "DURATION",
             .help = "of silence, to give up a worker or a coordinator (default 30s)"},
            {"--slice", "DURATION",
             .help = "a worker's turn with a campaign, when they share it (default 30s)"},
            {"--slow-above", "PERCENT",
             .help = "flag a device this much slower than its like (default 10; 0: never)"},
            {"--max-workers", "N", .help = "that may be connected (default 4096)"},
            DATABASE_OPTION,
            {0}},
    .run = serve,
};
