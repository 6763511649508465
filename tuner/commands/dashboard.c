#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "core/base/stop_guard.h"
#include "db/credentials.h"
#include "db/status.h"
#include "search/strategies.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/sign_in_link.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"
#include "tuner/local/preflight.h"
#include "tuner/service/library_child.h"
#include "web/http/server.h"

#define USUAL_PORT "7412"
enum { WATCH_MS = 1000 };

static WebServer *start_on(WebSettings settings, const char *port, Error *error) {
    AUTO_FREE char *address = string_printf("127.0.0.1:%s", port);
    settings.address = address;
    return web_server_start(&settings, error);
}

// A port that the user chose is never replaced by another.
static WebServer *start_server(Database *database, const char *port, const char *token,
                               Error *error) {
    WebSettings settings = {.database = database_connection_string(database),
                            .own_token = token,
                            .only_answers = true,
                            .hooks = {gather_binaries_freely, preflight_for_fleet, strategy_names}};
    WebServer *server = start_on(settings, port ? port : USUAL_PORT, error);
    if (server || port)
        return server;
    say("Taking another port: %s", error->message);
    return start_on(settings, "0", error);
}

// Reconnecting starts the private cluster again if it has died.
static void wait_for_stop(Database *database, int signals) {
    Error ignored;
    while (!signals_take(signals)) {
        if (!status_ping(database, &ignored))
            database_reconnect(database, &ignored);
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, WATCH_MS);
    }
}

static bool dashboard(const Arguments *arguments, Error *error) {
    int64_t port = -1;
    if (!option_integer(arguments, "--port", 0, UINT16_MAX, &port, error))
        return false;
    AUTO_FREE char *chosen = port < 0 ? NULL : string_printf("%d", (int)port);
    signal(SIGPIPE, SIG_IGN); // a log's reader may go away
    stop_guard_expect(SIGINT);
    stop_guard_expect(SIGTERM);
    AUTO_CLOSE int signals = signals_open();
    Database *database = database_open(database_address(option_text(arguments, "--db")), error);
    json_auto_t *made = credentials_make_token();
    const char *token = json_string_value(made);
    WebServer *server = database ? start_server(database, chosen, token, error) : NULL;
    Scratch scratch = {0};
    bool started =
        server && sign_in_link_offer(web_server_url(server), token,
                                     !option_text(arguments, "--no-browser"), &scratch, error);
    if (started)
        wait_for_stop(database, signals);
    scratch_close(&scratch);
    web_server_stop(server);
    database_close(database);
    return started;
}

const Subcommand dashboard_command = {
    .name = "dashboard",
    .operands = "",
    .summary = "Show the stored and running campaigns in a browser",
    .example = "--port 8080",
    .options =
        (const Option[]){
            {"--port", "N", .help = "on 127.0.0.1 (default: " USUAL_PORT ", or any that is free)"},
            {"--no-browser", .help = "only print the link that signs you in"},
            DATABASE_OPTION,
            {0}},
    .run = dashboard,
};
