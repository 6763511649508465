// Who is let in, the limits, and what the server says of itself.
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "db/credentials.h"
#include "tests/support/home_database.h"
#include "tests/support/web_site.h"
#include "web/http/exchange.h"
#include "web/routes/routes.h"

static Error error;

static Reply get(const char *path) {
    return site_call("GET", path, NULL);
}

static Reply write_something(void) {
    return site_call("POST", "files/missing", parse("{`files`: {}}"));
}

TEST(writes_always_need_a_write_token) {
    site_open((WebSettings){0});
    expect_text(write_something().headers, "X-Content-Type-Options: nosniff");
    site.token = NULL;
    expect_reply(write_something(), 401, "needs a write token");
    expect_text(site_call("DELETE", "campaigns/a", NULL).headers, "WWW-Authenticate: Bearer");
    site.token = site.read_token;
    expect_reply(write_something(), 403, "may only read");
    site.token = "\xff' --";
    expect_reply(write_something(), 401, "unknown");
    site.token = site.write_token;
    expect_reply(write_something(), 200, "");
    assert_true(credentials_revoke(site.database, "write", &error));
    expect_reply(write_something(), 401, "revoked");
    site_close();
}

TEST(every_read_needs_a_token_on_loopback_too) {
    site_open((WebSettings){0});
    for (const Route *route = routes; route->path; route++) {
        if (!string_equal(route->method, "GET") ||
            names_find(NAMES("/healthz", API_ROOT "/session"), route->path) >= 0)
            continue;
        site.token = NULL;
        expect_reply(get(route->path), 401, "needs a read token");
        site.token = "tiletune_0";
        expect_reply(get(route->path), 401, "unknown");
    }
    site.token = NULL;
    expect_reply(get("/healthz/../metrics"), 401, "needs a read token");
    assert_true(json_equal(expect_reply(get("/healthz"), 200, ""), parse("{`status`: `ok`}")));
    site.token = site.read_token;
    expect_reply(get("campaigns"), 200, "");
    site_close();
}

TEST(a_servers_own_token_only_reads_and_only_there) {
    site_open((WebSettings){.own_token = "own"});
    site.token = "own";
    expect_reply(get("campaigns"), 200, "");
    expect_reply(write_something(), 403, "may only read");
    site.token = "ow";
    expect_reply(get("campaigns"), 401, "unknown");
    site_open((WebSettings){0});
    site.token = "own";
    expect_reply(get("campaigns"), 401, "unknown");
    site_close();
}

TEST(other_sites_are_kept_out) {
    site_open((WebSettings){.hosts = parse("[`tune.example`]")});
    const char *own = web_server_url(site.server);
    for (const char *const *header =
             NAMES("Host: localhost:1", "Host: [::1]:80", "Host: TUNE.example",
                   format("Origin: %s", own), "Origin: https://tune.example");
         (site.header = *header); header++)
        expect_reply(write_something(), 200, "");
    for (const char *const *header =
             NAMES("Host: other.example", "Host: localhost.example", "Host: 127.0.0.1.example",
                   "Host: localhost:1@other.example", "Host: 192.0.2.1", "Origin: null",
                   "Origin: http://other.example", "Origin: http://127.0.0.1:1",
                   format("Origin: %s.example", own));
         (site.header = *header); header++)
        expect_reply(get("campaigns"), 403, **header == 'H' ? "Host" : "Origin");
    site_close();
    Address everywhere;
    assert_true(address_resolve("0.0.0.0:0", &everywhere, &error) &&
                address_check_request(&everywhere, NULL, "192.0.2.1:8080", NULL, &error));
    assert_false(address_check_request(&everywhere, NULL, "other.example", NULL, &error));
}

static void expect_unsafe(WebSettings settings, const char *cause) {
    assert_false(web_settings_check(&settings, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    expect_text(error.message, cause);
}

TEST(unsafe_or_senseless_settings_are_refused) {
    for (const char *const *address = NAMES("0.0.0.0:1", "[::]:1", "192.0.2.1:1"); *address;
         address++) {
        expect_unsafe((WebSettings){.address = *address}, "beyond loopback");
        assert_true(
            web_settings_check(&(WebSettings){.address = *address, .behind_proxy = true}, &error));
    }
    for (const char *const *address = NAMES("127.0.0.2:1", "[::1]:1"); *address; address++)
        assert_true(web_settings_check(&(WebSettings){.address = *address}, &error));
    for (const char *const *address = NAMES("", "8080", ":1", "[::1", "127.0.0.1:65536"); *address;
         address++)
        expect_unsafe((WebSettings){.address = *address}, "ADDRESS:PORT");
    const char *local = "127.0.0.1:0", *junk = write_file("junk", "junk");
    expect_unsafe((WebSettings){.address = local, .key = junk}, "go together");
    expect_unsafe((WebSettings){.address = local, .certificate = junk, .key = junk}, "PEM");
    expect_unsafe((WebSettings){.address = local, .webhook = "file:///x"}, "--webhook");
    expect_unsafe((WebSettings){.address = local, .hosts = parse("[`http://a`]")}, "--host");
}

static WebSettings with_certificate(const char *name) {
    WebSettings settings = {.certificate = sandbox(name), .key = sandbox(format("%s.key", name))};
    expect_status(run_program("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                              "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                              "subjectAltName=IP:127.0.0.1", "-out", settings.certificate,
                              "-keyout", settings.key),
                  0);
    return settings;
}

TEST(tls_is_served_with_the_given_certificate) {
    WebSettings settings = with_certificate("one"), other = with_certificate("other");
    site_open(settings);
    const char *url = format("%s/healthz", web_server_url(site.server));
    expect_text(url, "https://");
    expect_text(run_program("curl", "-sS", "--cacert", settings.certificate, url).out, "\"ok\"");
    expect_status(run_program("curl", "-sS", "--cacert", other.certificate, url), 60);
    expect_no_text(run_program("curl", "-sS", format("http%s", url + strlen("https"))).out, "ok");
    other.database = database_connection_string(site.database);
    other.address = web_server_url(site.server) + strlen("https://");
    assert_null(web_server_start(&other, &error));
    expect_text(error.message, "Address already in use");
    other.address = "127.0.0.1:0";
    other.key = settings.key;
    assert_null(web_server_start(&other, &error));
    expect_text(error.message, "the key must be the certificate's");
    site_close();
}

// The start of the answer, which is empty if the server hangs up.
static const char *converse(int client, const char *request) {
    char answer[64] = "";
    send(client, request, strlen(request), MSG_NOSIGNAL);
    recv(client, answer, sizeof answer - 1, 0);
    return format("%s", answer);
}

static const char *send_headers(const char *method, const char *headers) {
    AUTO_CLOSE int client = site_connect();
    return converse(
        client,
        format("%s " API_ROOT "/campaigns HTTP/1.1\r\nHost: localhost\r\n%s\r\n", method, headers));
}

TEST(a_body_is_refused_before_it_is_sent_or_parsed) {
    site_open((WebSettings){0});
    const char *token = format("Authorization: Bearer %s\r\n", site.token);
    expect_text(send_headers("POST", format("%sContent-Length: %d\r\n", token, LARGEST_BODY + 1)),
                " 413 ");
    expect_text(send_headers("POST", "Content-Length: 1000\r\n"), " 401 ");
    expect_text(send_headers("GET", "Content-Length: 1000\r\n"), " 400 ");
    expect_text(send_headers("HEAD", ""), " 401 ");
    expect_text(send_headers("HEAD", token), " 200 ");
    char *large = (char *)keep(allocate(LARGEST_BODY + 2, 1));
    memset(large, '[', LARGEST_BODY + 1);
    expect_text(send_headers("GET", format("Cookie: %.66000s\r\n", large)), " 431 ");
    const char *chunked = format("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n", token,
                                 LARGEST_BODY + 1, large);
    assert_string_equal(send_headers("POST", chunked), "");
    expect_reply(site_send("POST", "campaigns", large, LARGEST_BODY), 400, "nested more than 32");
    expect_reply(site_send("POST", "campaigns", large, DEEPEST_JSON + 1), 400, "nested");
    expect_reply(site_send("POST", "campaigns", large, DEEPEST_JSON), 400, "invalid JSON");
    expect_reply(site_call("POST", "campaigns", parse(format("{`x`: `\\`%.99s`}", large))), 400,
                 "unknown member");
    expect_reply(site_call("POST", "campaigns", parse("[]")), 400, "must be a JSON object");
    expect_reply(site_call("POST", "campaigns", NULL), 400, "invalid JSON");
    site_close();
}

TEST(as_many_connections_as_the_limit_are_all_served) {
    site_open((WebSettings){0});
    const char *request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    int clients[MOST_HTTP_CONNECTIONS];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = site_connect();
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        send(clients[i], request, strlen(request), MSG_NOSIGNAL);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        expect_text(converse(clients[i], ""), " 200 ");
    site_close(); // with all of them open
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        close(clients[i]);
}

TEST(the_server_outlasts_its_database) {
    site_open((WebSettings){0});
    expect_reply(get("/healthz"), 200, "ok");
    signal_database(SIGINT);
    while (database_script(site.database, "SELECT pg_sleep(0.01)", &error))
        continue;
    Reply reply;
    for (int tries = 0; (reply = get("/healthz")).status == 200 && tries < 1000;)
        tries++;
    expect_reply(reply, 503, "database");
    expect_reply(write_something(), 503, "its log says why");
    Database *restarted = database_open(NULL, &error);
    expect(restarted, "%s", error.message);
    expect_reply(write_something(), 200, "");
    database_close(restarted);
    site_close();
}

TEST(metrics_count_what_is_alive_and_escape_labels) {
    site_open((WebSettings){0});
    site_submit("examples/saxpy", "{}");
    site_sql("INSERT INTO targets (campaign_id, key, shape, device, trials, failed)"
             " SELECT id, n, '{}', '{}', 1234567, 2 FROM campaigns, generate_series(1, 2) AS n;"
             "INSERT INTO coordinators SELECT 'c' || age, now() - age * interval '1 minute',"
             "    (SELECT json_agg(json_build_object('state', 'idle', 'flag', 'slow', 'device',"
             "         json_build_object('name', E'a\"\\\\\\n'))) FROM generate_series(1, 3)),"
             "    '{\"commit_seconds\": 0.25}' FROM generate_series(0, 1) AS age");
    get("nothing");
    const char *metrics = get("/metrics").body;
    for (const char *const *line =
             NAMES("tiletune_campaigns{state=\"queued\"} 1", "tiletune_campaigns{state=\"done\"} 0",
                   "tiletune_stored_trials{state=\"queued\"} 2469134", "tiletune_coordinators 1",
                   "tiletune_workers{state=\"idle\",device=\"a\\\"\\\\\\n\",flag=\"slow\"} 3",
                   "# TYPE tiletune_commit_seconds_total counter",
                   "tiletune_commit_seconds_total{coordinator=\"c0\"} 0.25",
                   "tiletune_http_requests_total{status=\"404\"} 1");
         *line; line++)
        expect_text(metrics, format("\n%s\n", *line));
    expect_no_text(metrics, "c1");
    site_close();
}

TEST(writes_and_refusals_are_logged_without_tokens) {
    site_open((WebSettings){0});
    const char *path = write_file("log", "");
    AUTO_CLOSE int log = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    AUTO_CLOSE int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(log, STDERR_FILENO);
    write_something();
    get("campaigns");
    site.token = site.read_token;
    site_call("DELETE", format("campaigns/a?token=%s", site.write_token), NULL);
    dup2(saved, STDERR_FILENO);
    const char *logged = read_file(path);
    expect_text(logged, "\"event\": \"http_write\", \"method\": \"POST\"");
    expect_text(logged, "\"path\": \"/api/v1/campaigns/a\", \"status\": 403, "
                        "\"client\": \"127.0.0.1\"");
    for (const char *const *absent = NAMES("GET", site.read_token, site.write_token); *absent;
         absent++)
        expect_no_text(logged, *absent);
    site_close();
}

RUN_TESTS(T(writes_always_need_a_write_token), T(every_read_needs_a_token_on_loopback_too),
          T(a_servers_own_token_only_reads_and_only_there), T(other_sites_are_kept_out),
          T(unsafe_or_senseless_settings_are_refused), T(tls_is_served_with_the_given_certificate),
          T(a_body_is_refused_before_it_is_sent_or_parsed),
          T(as_many_connections_as_the_limit_are_all_served), T(the_server_outlasts_its_database),
          T(metrics_count_what_is_alive_and_escape_labels),
          T(writes_and_refusals_are_logged_without_tokens))
