// The webhook, sent to a socket that the test itself answers on.
#include <poll.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/api_schema.h"
#include "tests/support/web_site.h"
#include "web/http/address.h"

enum { PATIENCE_SECONDS = 60 };

static int listener;
static WebSettings hooked;

static void open_with_hook(void) {
    Address address;
    Error error;
    assert_true(address_resolve("127.0.0.1:0", &address, &error));
    listener = address_listen(&address, &error);
    hooked.webhook = format("%s/hook", keep(address_url(&address, false)));
    site_open(hooked);
}

static bool is_called_within(int milliseconds) {
    return poll(&(struct pollfd){listener, .events = POLLIN}, 1, milliseconds) > 0;
}

// Reads a delivery, which must be of this campaign, and gives its connection.
static int expect_delivery(const char *name) {
    assert_true(is_called_within(PATIENCE_SECONDS * 1000));
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    AUTO_TEXT Text request = {0};
    json_t *body = NULL;
    while (!body) {
        char bytes[4096];
        ssize_t got = read(caller, bytes, sizeof bytes);
        assert_true(got > 0);
        text_append(&request, bytes, (size_t)got);
        const char *start = strstr(request.bytes, "\r\n\r\n");
        body = start ? keep_json(json_loads(start, 0, NULL)) : NULL;
    }
    expect_text(request.bytes, "POST /hook ");
    expect_text(request.bytes, "Content-Type: application/json");
    const char *fault = schema_fault(parse("{`$ref`: `#/components/schemas/Ending`}"), body, "");
    expect(!fault, "%s", fault);
    assert_string_equal(json_text_at(json_object_get(body, "campaign"), "name"), name);
    assert_string_equal(json_text_at(json_object_get(body, "campaign"), "state"), "cancelled");
    return caller;
}

static void respond(int caller, int status) {
    const char *response = format("HTTP/1.1 %d -\r\nContent-Length: 0\r\n\r\n", status);
    assert_true(write_all(caller, response, strlen(response)));
    close(caller);
}

static void end_campaign(const char *name) {
    site_submit("examples/saxpy", format("{`name`: `%s`}", name));
    expect_reply(site_call("POST", format("campaigns/%s/cancel", name), NULL), 200, "");
}

static void expect_nothing_more(void) {
    double until = clock_now() + PATIENCE_SECONDS;
    while (json_is_true(site_value("SELECT EXISTS (SELECT FROM submissions WHERE awaits_webhook)"
                                   " OR EXISTS (SELECT FROM endings)"))) {
        assert_true(clock_now() < until);
        clock_sleep(0.02);
    }
    assert_false(is_called_within(0));
}

static void close_all(void) {
    site_close();
    close(listener);
}

TEST(an_ending_is_sent_until_it_is_taken_across_restarts) {
    open_with_hook();
    end_campaign("a");
    respond(expect_delivery("a"), 500);
    AUTO_CLOSE int unanswered = expect_delivery("a");
    web_server_stop(site.server);
    site.server = site_start_server(hooked);
    respond(expect_delivery("a"), 204);
    expect_nothing_more();
    close_all();
}

TEST(an_ending_outlives_its_campaign_being_deleted_or_submitted_again) {
    open_with_hook();
    end_campaign("refused");
    respond(expect_delivery("refused"), 500);
    web_server_stop(site.server);
    site.server = site_start_server((WebSettings){.only_answers = true});
    end_campaign("unsent");
    end_campaign("again");
    expect_reply(site_call("DELETE", "campaigns/refused", NULL), 200, "");
    expect_reply(site_call("DELETE", "campaigns/unsent", NULL), 200, "");
    expect_reply(site_submit("examples/saxpy", "{`name`: `again`}"), 200, "queued");
    while (is_called_within(0)) // tries of the server that has stopped
        close(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
    web_server_stop(site.server);
    site.server = site_start_server(hooked);
    for (const char *const *name = NAMES("refused", "unsent", "again"); *name; name++)
        respond(expect_delivery(*name), 200);
    expect_nothing_more();
    close_all();
}

TEST(other_servers_neither_repeat_an_ending_nor_forget_it) {
    open_with_hook();
    WebServer *second = site_start_server(hooked), *unhooked = site_start_server((WebSettings){0});
    end_campaign("a");
    int first = expect_delivery("a");
    end_campaign("b"); // the other server passes over the first ending to send this one
    respond(expect_delivery("b"), 200);
    web_server_stop(unhooked);
    respond(first, 503);
    respond(expect_delivery("a"), 200);
    expect_nothing_more();
    web_server_stop(second);
    close_all();
}

TEST(old_endings_are_never_sent) {
    open_with_hook();
    site_submit("examples/saxpy", "{}");
    site_sql("UPDATE submissions SET state = 'done', awaits_webhook = true,"
             "    ended_at = now() - interval '25 hours'");
    expect_nothing_more();
    web_server_stop(site.server);
    site.server = site_start_server((WebSettings){0});
    end_campaign("unheard");
    expect_nothing_more();
    close_all();
}

RUN_TESTS(T(an_ending_outlives_its_campaign_being_deleted_or_submitted_again),
          T(an_ending_is_sent_until_it_is_taken_across_restarts),
          T(other_servers_neither_repeat_an_ending_nor_forget_it), T(old_endings_are_never_sent))
