// No client can hold the server: deadlines, and each client's share of the connections.
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/web_site.h"
#include "web/http/address.h"
#include "web/http/client_limits.h"

enum { PATIENCE_SECONDS = 25 }; // less than IDLE_SECONDS, so that idleness explains no closing
static const char HALF_A_REQUEST[] = "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: ";

static void say(int client, const char *text) {
    send(client, text, strlen(text), MSG_NOSIGNAL);
}

static bool is_readable(int client, int milliseconds) {
    return poll(&(struct pollfd){client, .events = POLLIN}, 1, milliseconds) > 0;
}

// The start of the answer, which is empty if the server hangs up.
static const char *hear(int client) {
    char answer[2048] = "";
    assert_true(is_readable(client, PATIENCE_SECONDS * 1000));
    recv(client, answer, sizeof answer - 1, 0);
    return format("%s", answer);
}

static int connect_from(const char *source) {
    Address server;
    Error error;
    struct sockaddr_in own = {AF_INET, .sin_addr.s_addr = inet_addr(source)};
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    expect_done(address_resolve(web_server_url(site.server) + strlen("http://"), &server, &error));
    assert_int_equal(bind(client, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(connect(client, &server.any, sizeof server.v4), 0);
    return client;
}

static const char *head_of(const char *method, const char *path, const char *token,
                           const char *more) {
    return format("%s " API_ROOT "/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
                  "%s\r\n",
                  method, path, token, more);
}

static void close_all(const int *clients, size_t count) {
    for (size_t i = 0; i < count; i++)
        close(clients[i]);
}

TEST(a_request_that_drips_is_cut_off_in_any_of_its_parts) {
    site_open((WebSettings){.request_seconds = 0.5});
    const char *starts[] = {"GET /health", HALF_A_REQUEST,
                            head_of("POST", "campaigns", site.token, "Content-Length: 100000\r\n"),
                            format("%sffff\r\n", head_of("POST", "campaigns", site.token,
                                                         "Transfer-Encoding: chunked\r\n"))};
    int clients[COUNT_OF(starts)];
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        say(clients[i] = site_connect(), starts[i]);
    AUTO_CLOSE int silent = site_connect();
    double until = clock_now() + PATIENCE_SECONDS;
    for (size_t open = COUNT_OF(clients); open; clock_sleep(0.1)) {
        assert_true(clock_now() < until);
        open = 0;
        for (size_t i = 0; i < COUNT_OF(clients); i++) {
            say(clients[i], "z");
            open += !is_readable(clients[i], 0);
        }
    }
    assert_string_equal(hear(silent), "");
    close_all(clients, COUNT_OF(clients));
    site_close();
}

TEST(time_goes_to_a_large_body_an_event_stream_and_a_slow_database) {
    enum { HALF = 1 << 20 }; // worth two minutes
    site_open((WebSettings){.request_seconds = 2});
    AUTO_CLOSE int sender = site_connect();
    say(sender, head_of("POST", "files/missing", site.token,
                        format("Content-Length: %zu\r\n", HALF + strlen("{\"files\": {}}"))));
    say(sender, format("%*s", HALF, ""));
    AUTO_CLOSE int listener = site_connect();
    say(listener, head_of("GET", "events", site.token, ""));
    site_sql("BEGIN; LOCK releases");
    AUTO_CLOSE int reader = site_connect();
    say(reader, head_of("GET", "releases", site.token, ""));
    AUTO_CLOSE int last = site_connect();
    assert_string_equal(hear(last), ""); // so the others are as old as a deadline
    site_sql("COMMIT");
    expect_text(hear(reader), " 200 ");
    say(sender, "{\"files\": {}}");
    expect_text(hear(sender), " 200 ");
    assert_int_equal(poll(&(struct pollfd){listener, .events = POLLRDHUP}, 1, 0), 0);
    site_close();
}

TEST(a_client_that_fills_the_server_loses_only_its_own_connections) {
    site_open((WebSettings){.request_seconds = 600});
    AUTO_CLOSE int neighbour = connect_from("127.0.0.2");
    say(neighbour, HALF_A_REQUEST);
    int held[MOST_HTTP_CONNECTIONS + 40];
    for (size_t i = 0; i < COUNT_OF(held); i++)
        say(held[i] = site_connect(), HALF_A_REQUEST);
    expect_reply(site_call("GET", "/healthz", NULL), 200, "ok"); // from that client's own address
    expect_reply(site_call("GET", "campaigns", NULL), 200, "");
    for (size_t i = 0; i < 40; i++)
        assert_string_equal(hear(held[i]), "");
    say(neighbour, "x\r\n\r\n");
    expect_text(hear(neighbour), " 200 ");
    site_close(); // with all of them open
    close_all(held, COUNT_OF(held));
}

// The server asks for the body once it has let the request in.
static int start_upload(const char *token, const char *status) {
    int client = site_connect();
    say(client,
        head_of("POST", "campaigns", token, "Content-Length: 9\r\nExpect: 100-continue\r\n"));
    expect_text(hear(client), status);
    return client;
}

TEST(no_token_takes_every_connection_and_nor_do_all_together) {
    site_open((WebSettings){.request_seconds = 600});
    Error error;
    const char *other = json_string_value(keep_json(
        credentials_grant(site.database, &(Grant){"other", "write", .seconds = INFINITY}, &error)));
    int held[MOST_REQUESTS];
    for (size_t i = 0; i < MOST_REQUESTS_A_TOKEN; i++)
        held[i] = start_upload(site.write_token, " 100 ");
    close(start_upload(site.write_token, " 429 "));
    for (size_t i = MOST_REQUESTS_A_TOKEN; i < MOST_REQUESTS; i++)
        held[i] = start_upload(other, " 100 ");
    close(start_upload(other, " 429 "));
    expect_reply(site_call("GET", "/healthz", NULL), 200, "ok");
    close_all(held, COUNT_OF(held));
    for (double until = clock_now() + PATIENCE_SECONDS;
         site_call("GET", "campaigns", NULL).status != 200; clock_sleep(0.05))
        assert_true(clock_now() < until);
    site_close();
}

static void wait_until_blocked(json_int_t count) {
    for (double until = clock_now() + PATIENCE_SECONDS;
         json_integer_value(site_value("SELECT count(*) FROM pg_locks WHERE NOT granted")) < count;
         clock_sleep(0.02))
        assert_true(clock_now() < until);
}

TEST(health_checks_and_other_requests_never_wait_for_downloads) {
    site_open((WebSettings){0});
    site_submit("examples/saxpy", "{`name`: `a`}");
    site_sql("BEGIN; LOCK measurements, targets, releases");
    struct pollfd held[MOST_DOWNLOADS_A_TOKEN + 1];
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        held[i] = (struct pollfd){site_connect(), .events = POLLIN};
        say(held[i].fd,
            head_of("GET", i % 2 ? "campaigns/a/results" : "campaigns/a/export", site.token, ""));
    }
    assert_int_equal(poll(held, COUNT_OF(held), PATIENCE_SECONDS * 1000), 1);
    wait_until_blocked(2);
    expect_reply(site_call("GET", "workers", NULL), 200, "");
    int others[8]; // as many as there are connections to the database for them
    for (size_t i = 0; i < COUNT_OF(others); i++)
        say(others[i] = site_connect(), head_of("GET", "releases", site.token, ""));
    wait_until_blocked(2 + COUNT_OF(others));
    expect_reply(site_call("GET", "/healthz", NULL), 200, "ok");
    site_sql("COMMIT");
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        const char *status = held[i].revents ? " 429 "
                             : i % 2         ? " 200 "
                                             : " 422 ",
                   *answer = hear(held[i].fd);
        expect_text(answer, status);
        close(held[i].fd);
    }
    close_all(others, COUNT_OF(others));
    site_close();
}

RUN_TESTS(T(a_request_that_drips_is_cut_off_in_any_of_its_parts),
          T(time_goes_to_a_large_body_an_event_stream_and_a_slow_database),
          T(a_client_that_fills_the_server_loses_only_its_own_connections),
          T(no_token_takes_every_connection_and_nor_do_all_together),
          T(health_checks_and_other_requests_never_wait_for_downloads))
