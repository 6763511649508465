// What the client sends and refuses to send, seen from a socket that plays the server.
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/harness.h"

enum { PATIENCE_MS = 120000 };
#define EMPTY_PAGE "{\"items\": [], \"next\": null}"

typedef struct {
    int socket, port;
    const char *option; // --server=URL
} Listener;

// Until it listens, it holds its port and refuses connections.
static Listener bind_port(void) {
    Listener listener = {.socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    assert_int_equal(bind(listener.socket, (struct sockaddr *)&address, length), 0);
    assert_int_equal(getsockname(listener.socket, (struct sockaddr *)&address, &length), 0);
    listener.port = ntohs(address.sin_port);
    listener.option = format("--server=http://127.0.0.1:%d", listener.port);
    return listener;
}

static Listener open_listener(void) {
    Listener listener = bind_port();
    assert_int_equal(listen(listener.socket, 4), 0);
    return listener;
}

static bool is_called(Listener listener, int milliseconds) {
    return poll(&(struct pollfd){.fd = listener.socket, .events = POLLIN}, 1, milliseconds) == 1;
}

// Gives the request's head.
static const char *answer(Listener listener, const char *status, const char *body) {
    assert_true(is_called(listener, PATIENCE_MS));
    AUTO_CLOSE int peer = accept4(listener.socket, NULL, NULL, SOCK_CLOEXEC);
    Text head = {0};
    for (char byte; !strstr(text_string(&head), "\r\n\r\n") && read(peer, &byte, 1) == 1;)
        text_append(&head, &byte, 1);
    const char *response =
        format("HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", status,
               strlen(body), body);
    assert_true(write_all(peer, response, strlen(response)));
    return keep(text_take(&head));
}

TEST(the_token_comes_from_a_file_or_the_environment_and_skips_proxies_on_loopback) {
    Listener server = open_listener(), proxy = open_listener();
    set_variable("http_proxy", format("http://127.0.0.1:%d", proxy.port));
    set_variable("no_proxy", NULL);
    set_variable("NO_PROXY", NULL);
    set_variable("TILETUNE_SERVER", format("http://127.0.0.1:%d/behind/", server.port));
    set_variable("TILETUNE_TOKEN", "variable");
    Run run = start_tiletune("workers", "--json");
    const char *head = answer(server, "200 OK", EMPTY_PAGE);
    expect_text(head, "GET /behind/api/v1/workers?");
    expect_text(head, "\r\nAuthorization: Bearer variable\r\n");
    assert_string_equal(expect_status(finish(run), 0).out, "[]\n");
    run = start_tiletune("workers", "--token-file",
                         write_file("token", "\xef\xbb\xbf filed \r\n\r\n"));
    expect_text(answer(server, "200 OK", EMPTY_PAGE), "\r\nAuthorization: Bearer filed\r\n");
    expect_status(finish(run), 0);
    succeed("workers", "--server=");
    assert_false(is_called(server, 0) || is_called(proxy, 0));
}

TEST(what_is_unsafe_or_malformed_is_never_sent) {
    Listener server = open_listener();
    set_variable("no_proxy", "*");
    set_variable("TILETUNE_TOKEN", "hush");
    // 0.0.0.0 is no loopback address, and yet would reach this listener.
    static const char *const urls[][3] = {{"http://0.0.0.0", "", "never sent over plain http"},
                                          {"ftp://127.0.0.1", "", "is not a server's URL"},
                                          {"127.0.0.1", "", "is not a server's URL"},
                                          {"http://127.0.0.1", "/?x", "is not a server's URL"},
                                          {"http://me:hush@127.0.0.1", "", "no user or password"}};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        Run run =
            tiletune("campaigns", format("--server=%s:%d%s", urls[i][0], server.port, urls[i][1]));
        expect_refusal(run, 2, urls[i][2]);
        expect_no_text(run.err, "hush");
    }
    for (const char *const *text = NAMES("\n", "hush\r\nHost: other", "{\"name\": \"a key\"}");
         *text; text++)
        expect_refusal(
            tiletune("campaigns", server.option, "--token-file", write_file("token", *text)), 2,
            "must hold one token");
    expect_refusal(tiletune("campaigns", server.option, format("--db=host=%s", sandbox("none"))), 2,
                   "either --server or --db");
    assert_false(is_called(server, 0));
}

TEST(odd_answers_get_a_clear_error_and_no_redirect_is_followed) {
    Listener server = open_listener(), elsewhere = open_listener();
    const struct {
        const char *status, *body, *cause;
        int exit_status;
    } cases[] = {
        {format("307 Moved\r\nLocation: http://127.0.0.1:%d/", elsewhere.port), "", "redirects", 2},
        {"200 OK", "<html>", "is that a tiletune server?", 3},
        {"200 OK", "{}", "is not a list", 3},
        {"403 Forbidden", "<html>", "status 403", 2},
        {"502 Bad Gateway", "<html>", "status 502", 3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Run run = start_tiletune("campaigns", server.option);
        answer(server, cases[i].status, cases[i].body);
        expect_refusal(finish(run), cases[i].exit_status, cases[i].cause);
    }
    assert_false(is_called(elsewhere, 0));
    expect_refusal(tiletune("status", "x", "--wait", bind_port().option), 3, "could not reach");
}

TEST(a_wait_can_be_interrupted_while_the_server_says_nothing) {
    Listener server = open_listener();
    Run run = start_tiletune("status", "x", "--wait", server.option);
    answer(server, "200 OK", "{\"name\": \"x\", \"state\": \"running\"}");
    assert_true(is_called(server, PATIENCE_MS));
    kill(run.process, SIGTERM);
    run = finish(run);
    expect_refusal(run, 143, "campaign \"x\" goes on");
    expect_no_text(run.err, "Still waiting");
}

TEST(a_deadline_is_judged_by_the_servers_clock) {
    Listener server = open_listener();
    const char *campaign =
        "{\"name\": \"x\", \"state\": \"queued\", \"deadline\": \"2001-01-01T12:00:00Z\","
        " \"updated_at\": \"2001-01-01T11:00:00Z\"}";
    Run run = start_tiletune("status", "x", "--wait", server.option);
    answer(server, "200 OK\r\nDate: Mon, 01 Jan 2001 11:30:00 GMT", campaign);
    answer(server, "200 OK\r\nDate: Mon, 01 Jan 2001 15:00:00 GMT", campaign);
    expect_refusal(finish(run), 1, "passed 3h0");
}

RUN_TESTS(T(the_token_comes_from_a_file_or_the_environment_and_skips_proxies_on_loopback),
          T(what_is_unsafe_or_malformed_is_never_sent),
          T(odd_answers_get_a_clear_error_and_no_redirect_is_followed),
          T(a_wait_can_be_interrupted_while_the_server_says_nothing),
          T(a_deadline_is_judged_by_the_servers_clock))
