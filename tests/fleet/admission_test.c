// Who gets in over ZeroMQ, and what the coordinator does with what they send.
#include <signal.h>
#include <sys/stat.h>
#include <zmq.h>

#include "core/base/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/played_worker.h"

static void expect_turned_away(Run worker, const char *cause) {
    expect_text(expect_status(finish(worker), 2).err, cause);
}

static const char *grant(const char *kind, const char *name, const char *option) {
    const char *path = sandbox(format("%s.key", name));
    succeed("grant", kind, name, "-o", path, option);
    return path;
}

static void send_raw(Link *link, const char *frame) {
    assert_true(zmq_send(link->socket, frame, strlen(frame), 0) >= 0);
}

TEST(tcp_admits_only_keys_that_hold) {
    Server server = start_server(NO_OPTIONS);
    expect_refusal(tiletune("worker", "--connect", server.endpoint, "--replay", "1"), 2,
                   "needs --key FILE");

    // It knows the server's key, and has a pair of its own.
    const char *granted = grant("worker", "node", NULL);
    json_t *keys = keep_json(json_load_file(granted, 0, NULL));
    char public_key[KEY_LENGTH + 1], secret_key[KEY_LENGTH + 1];
    assert_int_equal(zmq_curve_keypair(public_key, secret_key), 0);
    json_object_update_new(
        keys, json_pack("{ss ss}", "public_key", public_key, "secret_key", secret_key));
    expect_turned_away(start_worker(server, "stranger", "--replay", "1", "--key",
                                    write_file("own.key", keep(json_to_line(keys)))),
                       "refused the key");

    void *context = zmq_ctx_new(), *plain = zmq_socket(context, ZMQ_DEALER);
    zmq_setsockopt(plain, ZMQ_LINGER, &(int){0}, sizeof(int));
    assert_int_equal(zmq_connect(plain, server.endpoint), 0);
    const char *hello = keep(wire_encode(MESSAGE_HELLO, played_hello("plain", "{}")));
    zmq_send(plain, hello, strlen(hello), ZMQ_DONTWAIT);

    Run worker = start_worker(server, "node", "--replay", "1", "--key", granted);
    wait_for_event(worker, "joined");
    succeed("revoke", "node");
    expect_turned_away(worker, "revoked");
    expect_turned_away(start_worker(server, "node", "--replay", "1", "--key", granted),
                       "refused the key");
    expect_turned_away(start_worker(server, "brief", "--replay", "1", "--key",
                                    grant("pool", "brief", "--expires=2")),
                       "expired");
    assert_int_equal(json_array_size(events_of(server.run, "worker_joined", "{`worker`: `plain`}")),
                     0);
    assert_int_equal(
        json_array_size(events_of(server.run, "worker_joined", "{`worker`: `stranger/replay0`}")),
        0);
    zmq_close(plain);
    zmq_ctx_term(context);
    stop_server(server);
}

static json_t *greet(Link *link, const char *changes, MessageType answer) {
    link_send(link, NULL, MESSAGE_HELLO, played_hello("w", changes));
    return played_await(link, answer);
}

TEST(a_key_admits_only_what_it_was_granted_for) {
    use_new_home("kinds");
    Server server = start_server("--max-workers", "3", "--lost-after", "60");
    const char *one = grant("worker", "one", NULL),
               *builder = grant("pool", "builder", "--compile-only");
    expect_turned_away(start_worker(server, "a", "--compile-only"), "grant --compile-only");
    expect_turned_away(start_worker(server, "a", "--replay", "1", "--key", builder),
                       "is for a compile-only worker");
    Link links[] = {played_connect(server, one), played_connect(server, one),
                    played_connect(server, one), played_connect(server, pool_key()),
                    played_connect(server, pool_key())};
    greet(&links[0], "{`process`: 1}", MESSAGE_WELCOME);
    greet(&links[1], "{`process`: 2}", MESSAGE_WELCOME);
    wait_for_events(server.run, "worker_joined", "{`worker`: `w#2`}", 1);
    expect_text(json_text_at(greet(&links[2], "{`host`: `elsewhere`}", MESSAGE_REFUSE), "message"),
                "another host");
    expect_text(json_text_at(greet(&links[3], "{`slots`: -1}", MESSAGE_REFUSE), "message"),
                "malformed");
    greet(&links[3], "{`host`: `elsewhere`}", MESSAGE_WELCOME);
    expect_text(json_text_at(greet(&links[4], "{`host`: `far`}", MESSAGE_REFUSE), "message"),
                "--max-workers");
    for (size_t i = 0; i < COUNT_OF(links); i++)
        link_close(&links[i], 0);
    stop_server(server);
}

TEST(a_socket_file_needs_no_key_and_is_its_owners_alone) {
    use_new_home("ipc");
    const char *path = sandbox("fleet.socket"), *endpoint = format("ipc://%s", path);
    expect_refusal(tiletune("serve", "--http=127.0.0.1:0", "--listen",
                            format("ipc://%s", write_file("notes", "mine"))),
                   2, "not a socket");
    assert_string_equal(read_file(sandbox("notes")), "mine");
    expect_refusal(tiletune("serve", "--listen", "ipc://@abstract"), 2, "is not an endpoint");
    Server server = start_server("--listen", "tcp://127.0.0.1:*", "--listen", endpoint);
    struct stat status;
    assert_true(stat(path, &status) == 0 && !(status.st_mode & 077));
    expect_refusal(tiletune("serve", "--http=127.0.0.1:0", "--listen", endpoint), 3,
                   "another process listens");
    wait_for_event(start_tiletune("worker", "--connect", endpoint, "--replay", "1"), "joined");
    wait_for_event(start_worker(server, "keyed", "--replay", "1"), "joined");
    stop_server(server);
}

TEST(each_side_names_a_protocol_that_it_does_not_speak) {
    use_new_home("protocol");
    Server server = start_server(NO_OPTIONS);
    Link link = played_connect(server, pool_key());
    send_raw(&link, "{\"protocol\": 2, \"type\": \"greeting\", \"body\": []}");
    assert_string_equal(json_text_at(played_await(&link, MESSAGE_REFUSE), "message"),
                        "it speaks protocol 2, and this coordinator 1");
    wait_for_event(server.run, "worker_refused");
    link_close(&link, 0);
    stop_server(server);

    Error error;
    const char *endpoint = format("ipc://%s", sandbox("newer.socket"));
    assert_true(link_listen(&link, endpoint, NULL, NULL, &error));
    Run worker = start_tiletune("worker", "--connect", endpoint, "--replay", "1");
    char id[16];
    int length = zmq_recv(link.socket, id, sizeof id, 0);
    assert_true(length > 0 && zmq_send(link.socket, id, (size_t)length, ZMQ_SNDMORE) > 0);
    send_raw(&link, "{\"protocol\": 7, \"type\": \"refuse\", \"body\": {}}");
    expect_turned_away(worker, "speaks protocol 7 and this worker 1");
    link_close(&link, 0);
}

static json_t *first_lease(Link *link, const char *name) {
    link_send(link, NULL, MESSAGE_HELLO, played_hello(name, "{`slots`: 1}"));
    link_send(link, NULL, MESSAGE_READY,
              json_pack("{sI}", "assignment",
                        json_integer_at(played_await(link, MESSAGE_CAMPAIGN), "assignment")));
    return played_await_job(link);
}

static void answer(Link *link, const json_t *lease, const char *trial) {
    played_answer(link, lease, json_pack("[O]", parse(trial)));
}

TEST(a_late_or_repeated_result_is_not_stored) {
    use_new_home("late");
    Server server = start_server("--lost-after", "3");
    succeed("submit", made_kernel(1, false, ""), "--name", "c");
    Link late = played_connect(server, pool_key()), prompt = played_connect(server, pool_key());
    json_t *first = first_lease(&late, "late");
    wait_for_event(server.run, "worker_lost");
    json_t *again = first_lease(&prompt, "prompt");
    assert_true(json_equal(json_object_get(first, "configs"), json_object_get(again, "configs")));
    answer(&late, first, "{`status`: `ok`, `error`: 0, `ms`: 1}");
    answer(&late, again, "{`status`: `ok`, `error`: 0, `ms`: 2}");
    answer(&prompt, again, "{`status`: `ok`, `error`: 0, `ms`: 3}");
    answer(&prompt, again, "{`status`: `ok`, `error`: 0, `ms`: 4}");
    query("SELECT counters FROM coordinators WHERE (counters ->> 'results_ignored')::float8 = 3");
    assert_true(json_equal(query("SELECT json_agg(json_build_array(worker, ms)) FROM measurements"),
                           parse("[[`prompt`, 3]]")));
    link_close(&late, 0);
    link_close(&prompt, 0);
    stop_server(server);
}

TEST(no_message_stops_a_campaign) {
    use_new_home("messages");
    Server server = start_server("--lost-after", "60");
    succeed("submit", made_kernel(8, false, ""), "--name", "c");
    Link link = played_connect(server, pool_key());
    json_t *lease = first_lease(&link, "odd");
    for (const char *const *frame =
             NAMES("", "{", "[]",
                   "{\"protocol\": 1, \"type\": \"result\", \"body\": {\"results\": [7]}}");
         *frame; frame++)
        send_raw(&link, *frame);
    for (MessageType type = MESSAGE_HELLO; type < MESSAGE_FOREIGN; type++)
        if (type != MESSAGE_DRAINING && type != MESSAGE_GOODBYE)
            link_send(&link, NULL, type, json_object());
    for (const char *const *trial =
             NAMES("{`status`: `wrong`, `error`: -1, `details`: {`busy_ms`: `long`}}",
                   "{`status`: `ok`, `error`: 0, `ms`: -1}",
                   "{`status`: `ok`, `error`: 1e300, `ms`: 1e300, `details`: {`large`: 1e300}}",
                   "{`status`: `ok`, `error`: 1e-320, `ms`: 1e-320, `details`: 3}");
         *trial; trial++) {
        answer(&link, lease, *trial);
        lease = played_await_job(&link);
    }
    assert_int_equal(json_array_size(results_of("c")), 4);

    AUTO_FREE char *large =
        memset(allocate(LARGEST_WORKER_MESSAGE + 2, 1), ' ', LARGEST_WORKER_MESSAGE + 1);
    send_raw(&link, large);
    for (double until = clock_now() + 60; link_take_news(&link) != LINK_BROKEN;
         link_wait(&link, -1, -1, 50))
        expect(clock_now() < until, "an oversized message did not end its connection");
    link_close(&link, 0);
    Player player = player_join(server, "odd", "{}", 1);
    players_play_until(&player, 1, server, "campaign_done", "{}");
    assert_int_equal(json_array_size(events_of(server.run, "campaign_dropped", "{}")), 0);
    players_leave(&player, 1);
    stop_server(server);
}

RUN_TESTS(T(tcp_admits_only_keys_that_hold), T(a_key_admits_only_what_it_was_granted_for),
          T(a_socket_file_needs_no_key_and_is_its_owners_alone),
          T(each_side_names_a_protocol_that_it_does_not_speak),
          T(a_late_or_repeated_result_is_not_stored), T(no_message_stops_a_campaign))
