// A link loses no message, and what a listener keeps for one peer is bounded, however the peer
// divides it into frames.
#include <signal.h>
#include <sys/time.h>
#include <zmq.h>

#include "core/base/clock.h"
#include "core/protocol/link.h"
#include "tests/support/harness.h"

enum { MIB = 1 << 20, PATIENCE_SECONDS = 120 };

static Error error;
static Link listener, sender;
static json_t *keys, *allowed;
static char *endpoint;

static void open_links(const char *wanted) {
    char public_key[KEY_LENGTH + 1], secret_key[KEY_LENGTH + 1];
    assert_int_equal(zmq_curve_keypair(public_key, secret_key), 0);
    keys = keep_json(json_pack("{ss ss ss}", "server_key", public_key, "public_key", public_key,
                               "secret_key", secret_key));
    allowed = keep_json(json_pack("{s{}}", public_key));
    expect_done(link_listen(&listener, wanted, keys, &endpoint, &error) &&
                link_connect(&sender, keep(endpoint), keys, &error));
}

static void close_links(void) {
    link_close(&sender, 0);
    link_close(&listener, 0);
}

static json_t *serve_once(double until) {
    Peer peer;
    MessageType type;
    assert_true(clock_now() < until);
    link_wait(&listener, -1, -1, 10);
    link_admit(&listener, allowed, true);
    return link_receive(&listener, &peer, &type);
}

static void expect_passes(size_t bytes) {
    assert_true(link_send(&sender, NULL, MESSAGE_HEARTBEAT,
                          json_pack("{so}", "x", json_sprintf("%*s", (int)bytes, ""))));
    json_auto_t *body = NULL;
    for (double until = clock_now() + PATIENCE_SECONDS; !body;)
        body = serve_once(until);
    assert_int_equal(json_string_length(json_object_get(body, "x")), bytes);
}

// The frames share one buffer. There are so many that the listener cannot have them all in time.
static void send_frames(size_t frame_bytes, size_t count) {
    static char zeros[8 * MIB];
    for (size_t i = 0; i < count; i++)
        assert_true(zmq_send_const(sender.socket, zeros, frame_bytes,
                                   i + 1 < count ? ZMQ_SNDMORE : 0) >= 0);
}

static void expect_cut_off(const char *wanted, size_t frame_bytes) {
    open_links(wanted);
    expect_passes(1);
    send_frames(frame_bytes, 2048UL * MIB / frame_bytes);
    double until = clock_now() + PATIENCE_SECONDS;
    while (!link_count_cut_off(&listener))
        assert_null(serve_once(until));
    while (link_take_news(&sender) == LINK_QUIET)
        assert_null(serve_once(until));
    expect_passes(1); // on its next connection
    close_links();
}

TEST(a_message_of_many_frames_closes_its_connection) {
    expect_cut_off("tcp://127.0.0.1:*", 8 * MIB);
    expect_cut_off(format("ipc://%s", sandbox("socket")), 64 << 10);
}

TEST(what_has_been_taken_does_not_count) {
    for (const char *const *wanted = NAMES("tcp://127.0.0.1:*", format("ipc://%s", sandbox("s")));
         *wanted; wanted++) {
        open_links(*wanted);
        for (size_t sent = 0; sent < 3UL * LARGEST_WORKER_MESSAGE; sent += 8 * MIB) {
            send_frames(8 * MIB, 1); // malformed, and so cheap to read
            expect_passes(1);
        }
        assert_int_equal(link_count_cut_off(&listener), 0);
        assert_int_equal(link_take_news(&sender), LINK_QUIET);
        close_links();
    }
}

static void do_nothing(int signal_number) {
    (void)signal_number;
}

// A sampling profiler interrupts the program like this.
TEST(signals_lose_no_message) {
    open_links(format("ipc://%s", sandbox("interrupted")));
    expect_passes(1);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 1000; i++) {
        // Sending makes a call that can be interrupted, but at most once a millisecond.
        for (double until = clock_now() + 1e-3; clock_now() < until;)
            continue;
        expect_passes(1);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    close_links();
}

RUN_TESTS(T(a_message_of_many_frames_closes_its_connection), T(what_has_been_taken_does_not_count),
          T(signals_lose_no_message))
