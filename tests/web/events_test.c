// Streams of events, and the dashboard's files.
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "db/credentials.h"
#include "tests/support/home_database.h"
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"
#include "web/http/events.h"

enum { PATIENCE_MS = 60000 };
static Error error;

// As HTTP/1.0, so that nothing is chunked, and the end of the answer is that of the connection.
static int ask(const char *path, const char *headers) {
    int client = site_connect();
    const char *request = format("GET %s HTTP/1.0\r\n%s\r\n", path, headers);
    send(client, request, strlen(request), MSG_NOSIGNAL);
    return client;
}

// Reads until `part` has come, or if that is NULL until the end. Gives what it read.
static const char *await(int client, const char *part) {
    Text heard = {0};
    double until = clock_now() + PATIENCE_MS / 1e3;
    char byte;
    while (!(part && strstr(text_string(&heard), part)) && clock_now() < until &&
           poll(&(struct pollfd){client, POLLIN, 0}, 1, PATIENCE_MS) &&
           recv(client, &byte, 1, 0) > 0)
        text_append(&heard, &byte, 1);
    const char *text = keep(text_take(&heard));
    expect(clock_now() < until && (!part || strstr(text, part)), "%s never came after:\n%s",
           part ? part : "the end", text);
    return text;
}

static int listen_with(const char *token) {
    int client = ask(API_ROOT "/events", format("Authorization: Bearer %s\r\n", token));
    expect_text(await(client, "\"database\": \"up\""), "text/event-stream");
    return client;
}

TEST(a_stream_names_what_has_changed) {
    site_open((WebSettings){0});
    AUTO_CLOSE int client = listen_with(site.token);
    made_start("examples/saxpy", "a \"b\"");
    made_row(made_target("CPU", 0, 2, ""), "", 1, 0);
    made_store();
    await(client, "event: change\ndata: {\"campaigns\": [\"a \\\"b\\\"\"], \"workers\": false");
    succeed("release", "events", "a \"b\"");
    await(client, "\"releases\": true}\n\n");
    site_sql("INSERT INTO coordinators VALUES ('c', now(), '[]', '{}')");
    await(client, "{\"campaigns\": [], \"workers\": true");
    site_submit("examples/saxpy", "{`name`: `fleet`}");
    await(client, "[\"fleet\"]");
    site_call("POST", "campaigns/fleet/pause", NULL);
    await(client, "[\"fleet\"]");
    site_call("DELETE", "campaigns/fleet", NULL);
    await(client, "[\"fleet\"]");
    site_close();
}

TEST(a_stream_says_when_the_database_goes_and_comes) {
    site_open((WebSettings){0});
    AUTO_CLOSE int client = listen_with(site.token);
    signal_database(SIGINT);
    expect_no_text(await(client, "moment\"}"), "/proc");
    for (double until = clock_now() + 60; !database_reconnect(site.database, &error);
         clock_sleep(0.05))
        expect(clock_now() < until, "%s", error.message);
    await(client, "\"database\": \"up\"");
    site_close();
}

TEST(streams_are_limited_starve_nobody_and_end_with_their_clients_or_the_server) {
    site_open((WebSettings){0});
    int clients[MOST_STREAMS];
    for (size_t i = 0; i < MOST_STREAMS; i++)
        clients[i] = listen_with(site.token);
    site_get("overview");
    expect_reply(site_call("GET", "events", NULL), 429, "in use");
    close(clients[0]);
    for (double until = clock_now() + 60; site_call("GET", "events", NULL).status != 200;
         clock_sleep(0.05))
        assert_true(clock_now() < until);
    site_close();
    for (size_t i = 1; i < MOST_STREAMS; i++) {
        await(clients[i], NULL);
        close(clients[i]);
    }
}

TEST(a_stream_needs_a_token_as_other_reads_do_and_ends_with_it) {
    site_open((WebSettings){.own_token = "own"});
    site.token = NULL;
    expect_reply(site_call("GET", "events", NULL), 401, "needs a read token");
    AUTO_CLOSE int revoked = listen_with(site.read_token);
    AUTO_CLOSE int kept = listen_with(site.write_token);
    AUTO_CLOSE int own = listen_with("own");
    assert_true(credentials_revoke(site.database, "read", &error));
    await(revoked, NULL);
    await(kept, ": alive\n\n");
    await(own, ": alive\n\n");
    site_close();
}

static const char *fetch(const char *path, const char *headers) {
    AUTO_CLOSE int client = ask(path, headers);
    return await(client, NULL);
}

TEST(the_files_and_the_session_need_no_token) {
    site_open((WebSettings){0});
    const char *page = fetch("/?any", "");
    for (const char *const *part =
             NAMES("200 OK", "text/html; charset=utf-8", "default-src 'none'; script-src 'self';",
                   "nosniff", read_file("web/dashboard/index.html"));
         *part; part++)
        expect_text(page, *part);
    const char *library = fetch("/dashboard/chart.js", ""), *tag = strstr(library, "ETag: ") + 6;
    expect_text(library, "text/javascript");
    expect_text(library, "Released under the MIT License");
    const char *condition = format("If-None-Match: %.42s\r\n", tag),
               *again = fetch("/dashboard/chart.js", condition);
    expect_text(again, "304 Not Modified");
    expect_no_text(again, "MIT");
    expect_text(fetch("/", condition), "200 OK");
    expect_text(fetch("/", "Host: other.example\r\n"), "403");
    for (const char *const *path = NAMES("/dashboard/", "/dashboard/../openapi.json"); *path;
         path++)
        expect_text(fetch(*path, ""), "401");

    site_sql("INSERT INTO coordinators VALUES ('c', now(), '[]', '{}')");
    const char *const sessions[][2] = {
        {NULL, "{`access`: `none`, `signed_in`: false, `rejected`: false, `fleet`: false}"},
        {"wrong", "{`access`: `none`, `signed_in`: false, `rejected`: true}"},
        {site.read_token,
         "{`access`: `read`, `signed_in`: true, `rejected`: false, `fleet`: true}"},
        {site.write_token, "{`access`: `write`, `signed_in`: true}"}};
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        site.token = sessions[i][0];
        expect_members(site_get("session"), sessions[i][1]);
    }
    site_close();
}

RUN_TESTS(T(a_stream_names_what_has_changed), T(a_stream_says_when_the_database_goes_and_comes),
          T(streams_are_limited_starve_nobody_and_end_with_their_clients_or_the_server),
          T(a_stream_needs_a_token_as_other_reads_do_and_ends_with_it),
          T(the_files_and_the_session_need_no_token))
