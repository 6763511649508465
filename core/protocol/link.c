#include "core/protocol/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#include "core/base/files.h"
#include "core/protocol/backlog.h"
#include "core/protocol/monitor.h"

enum {
    ROUTING_ID_BYTES = 5, // as a ROUTER makes them: a zero, then a counter
    RAW_KEY_BYTES = 32,
    MOST_QUEUED_A_PEER = 256,
    MOST_BYTES_A_PEER = 2 * LARGEST_WORKER_MESSAGE, // one may wait while the next arrives
    MOST_MALFORMED_A_CALL = 256,
    BACKLOG = 4096,
    HANDSHAKE_MS = 20000,
    MOST_RECONNECT_MS = 2000,
};
static const char GATE[] = "inproc://zeromq.zap.01", EVENTS[] = "inproc://events";

static void set_option(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

bool endpoint_needs_keys(const char *endpoint) {
    return string_starts_with(endpoint, "tcp://");
}

bool link_check_endpoint(const char *endpoint, Error *error) {
    // An abstract socket has no mode, so any local user could reach it.
    bool is_file = string_starts_with(endpoint, "ipc://") && !strchr("@*", endpoint[6]);
    return is_file || (endpoint_needs_keys(endpoint) && strchr(endpoint + 6, ':')) ||
           fail(error, ERROR_INPUT,
                "\"%s\" is not an endpoint such as tcp://HOST:PORT or ipc://PATH", endpoint);
}

static bool fail_to_open(const char *endpoint, Error *error) {
    return fail(error, zmq_errno() == EINVAL ? ERROR_INPUT : ERROR_ENVIRONMENT,
                "could not open \"%s\": %s", endpoint, zmq_strerror(zmq_errno()));
}

static bool open_sockets(Link *link, bool listening) {
    link->listening = listening;
    link->context = zmq_ctx_new();
    link->socket =
        link->context ? zmq_socket(link->context, listening ? ZMQ_ROUTER : ZMQ_DEALER) : NULL;
    link->side = link->socket ? zmq_socket(link->context, listening ? ZMQ_REP : ZMQ_PAIR) : NULL;
    if (!link->side)
        return false;
    int64_t largest = listening ? LARGEST_WORKER_MESSAGE : LARGEST_MESSAGE;
    zmq_setsockopt(link->socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest);
    set_option(link->socket, ZMQ_SNDHWM, 0); // the leases already bound what can queue
    set_option(link->socket, ZMQ_RCVHWM, listening ? MOST_QUEUED_A_PEER : 0);
    set_option(link->socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS);
    set_option(link->side, ZMQ_LINGER, 0);
    if (listening) { // without a gate, any key would be let in
        set_option(link->socket, ZMQ_ROUTER_MANDATORY, 1);
        set_option(link->socket, ZMQ_BACKLOG, BACKLOG);
        return zmq_bind(link->side, GATE) == 0;
    }
    set_option(link->socket, ZMQ_RECONNECT_IVL_MAX, MOST_RECONNECT_MS);
    return zmq_socket_monitor(link->socket, EVENTS,
                              ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                                  ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                                  ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL) == 0 &&
           zmq_connect(link->side, EVENTS) == 0;
}

static bool set_key(Link *link, int option, const json_t *keys, const char *name, Error *error) {
    const char *key = json_text_at(keys, name);
    return (strlen(key) == KEY_LENGTH &&
            zmq_setsockopt(link->socket, option, key, KEY_LENGTH + 1) == 0) ||
           fail(error, ERROR_INPUT, "tcp:// needs a \"%s\" of %d characters in Z85", name,
                KEY_LENGTH);
}

// ZeroMQ removes whatever is at the path, be it a user's file or another coordinator's socket.
static bool check_path_is_free(const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    string_copy_into(address.sun_path, sizeof address.sun_path, path);
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (!S_ISSOCK(status.st_mode))
        return fail(error, ERROR_INPUT, "\"%s\" exists, and is not a socket", path);
    return connect(probe, (struct sockaddr *)&address, sizeof address) != 0 ||
           fail(error, ERROR_ENVIRONMENT, "another process listens on \"%s\"", path);
}

bool link_listen(Link *link, const char *endpoint, const json_t *keys, char **bound, Error *error) {
    if (!link_check_endpoint(endpoint, error))
        return false;
    if (!link->socket && !open_sockets(link, true))
        return fail_to_open(endpoint, error);
    if (!link->backlogs &&
        !(link->backlogs = backlogs_start(link->context, link->socket, MOST_BYTES_A_PEER, error)))
        return false;
    bool keyed = endpoint_needs_keys(endpoint);
    if (keyed ? !set_key(link, ZMQ_CURVE_SECRETKEY, keys, "secret_key", error)
              : !check_path_is_free(endpoint + strlen("ipc://"), error))
        return false;
    // An endpoint keeps the options that the socket has when it is bound.
    set_option(link->socket, ZMQ_CURVE_SERVER, keyed);
    set_option(link->socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    mode_t mask = umask(077);
    int outcome = zmq_bind(link->socket, endpoint);
    umask(mask);
    if (outcome != 0)
        return fail_to_open(endpoint, error);
    char resolved[256] = "";
    zmq_getsockopt(link->socket, ZMQ_LAST_ENDPOINT, resolved, &(size_t){sizeof resolved});
    if (bound)
        *bound = string_copy(resolved);
    return true;
}

bool link_connect(Link *link, const char *endpoint, const json_t *keys, Error *error) {
    if (!link_check_endpoint(endpoint, error))
        return false;
    if (!open_sockets(link, false))
        return fail_to_open(endpoint, error);
    if (endpoint_needs_keys(endpoint) &&
        !(set_key(link, ZMQ_CURVE_SERVERKEY, keys, "server_key", error) &&
          set_key(link, ZMQ_CURVE_PUBLICKEY, keys, "public_key", error) &&
          set_key(link, ZMQ_CURVE_SECRETKEY, keys, "secret_key", error)))
        return false;
    set_option(link->socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    return zmq_connect(link->socket, endpoint) == 0 || fail_to_open(endpoint, error);
}

void link_close(Link *link, int linger_ms) {
    backlogs_stop(link->backlogs, link->socket);
    if (link->socket) {
        zmq_socket_monitor(link->socket, NULL, 0);
        set_option(link->socket, ZMQ_LINGER, linger_ms);
        zmq_close(link->socket);
    }
    if (link->side)
        zmq_close(link->side);
    if (link->context)
        zmq_ctx_term(link->context);
    *link = (Link){0};
}

bool link_has_callers(const Link *link) {
    int events = 0;
    zmq_getsockopt(link->side, ZMQ_EVENTS, &events, &(size_t){sizeof events});
    return events & ZMQ_POLLIN;
}

// The requests and replies are those of ZeroMQ's authentication protocol, RFC 27.
size_t link_admit(Link *link, const json_t *allowed, bool is_current) {
    enum { REQUEST_ID = 1, PUBLIC_KEY = 6, PARTS = 7 };
    size_t refused = 0;
    for (int served = 0; served < BACKLOG && link_has_callers(link); served++) {
        char parts[PARTS][64] = {{0}}, key[KEY_LENGTH + 1] = "";
        for (int part = 0, more = 1; more; part++) {
            TEMP_FAILURE_RETRY(
                zmq_recv(link->side, parts[part < PARTS ? part : 0], sizeof *parts - 1, 0));
            zmq_getsockopt(link->side, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
        }
        zmq_z85_encode(key, (const uint8_t *)parts[PUBLIC_KEY], RAW_KEY_BYTES);
        bool known = json_object_get(allowed, key);
        refused += !known;
        const char *status = known ? "200" : is_current ? "400" : "300";
        const char *reply[] = {"1.0", parts[REQUEST_ID], status, "", known ? key : "", ""};
        for (size_t i = 0; i < COUNT_OF(reply); i++)
            TEMP_FAILURE_RETRY(zmq_send(link->side, reply[i], strlen(reply[i]),
                                        i + 1 < COUNT_OF(reply) ? ZMQ_SNDMORE : 0));
    }
    return refused;
}

size_t link_count_cut_off(Link *link) {
    return backlogs_count_closed(link->backlogs);
}

LinkNews link_take_news(Link *link) {
    LinkNews gravest = LINK_QUIET;
    MonitorEvent event;
    while (monitor_take_event(link->side, &event)) {
        if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH && event.value == 400)
            return LINK_KEY_REFUSED;
        LinkNews news = event.kind == ZMQ_EVENT_DISCONNECTED ? LINK_BROKEN : LINK_HANDSHAKE_FAILED;
        gravest = news > gravest ? news : gravest;
    }
    return gravest;
}

bool link_send(Link *link, const Peer *peer, MessageType type, json_t *body) {
    AUTO_FREE char *frame = wire_encode(type, body);
    if (peer) {
        unsigned char id[ROUTING_ID_BYTES] = {0};
        memcpy(id + 1, &peer->id, sizeof peer->id);
        int flags = ZMQ_SNDMORE | ZMQ_DONTWAIT;
        if (TEMP_FAILURE_RETRY(zmq_send(link->socket, id, sizeof id, flags)) < 0)
            return false;
    }
    return TEMP_FAILURE_RETRY(zmq_send(link->socket, frame, strlen(frame), ZMQ_DONTWAIT)) >= 0;
}

static bool receive_next_frame(Link *link, zmq_msg_t *frame) {
    if (TEMP_FAILURE_RETRY(zmq_msg_recv(frame, link->socket, 0)) < 0)
        return false;
    if (link->backlogs)
        backlogs_take(link->backlogs, zmq_msg_get(frame, ZMQ_SRCFD), zmq_msg_size(frame));
    return true;
}

// Reads one whole message. Sets `body` only if that is well-formed.
static bool receive_message(Link *link, Peer *peer, MessageType *type, json_t **body) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    bool arrived = TEMP_FAILURE_RETRY(zmq_msg_recv(&frame, link->socket, ZMQ_DONTWAIT)) >= 0,
         sound = arrived;
    if (arrived && link->listening) {
        const unsigned char *id = zmq_msg_data(&frame);
        sound = zmq_msg_size(&frame) == ROUTING_ID_BYTES && id[0] == 0;
        if (sound)
            memcpy(&peer->id, id + 1, sizeof peer->id);
        receive_next_frame(link, &frame);
        const char *key = zmq_msg_gets(&frame, "User-Id");
        string_copy_into(peer->key, sizeof peer->key, key ? key : "");
    }
    Error malformed;
    if (sound && !zmq_msg_more(&frame))
        *body = wire_decode(zmq_msg_data(&frame), zmq_msg_size(&frame), type, &malformed);
    while (zmq_msg_more(&frame) && receive_next_frame(link, &frame))
        continue;
    zmq_msg_close(&frame);
    return arrived;
}

json_t *link_receive(Link *link, Peer *peer, MessageType *type) {
    json_t *body = NULL;
    for (int i = 0; !body && i < MOST_MALFORMED_A_CALL && receive_message(link, peer, type, &body);)
        i++;
    return body;
}

void link_wait(Link *link, int first, int second, long milliseconds) {
    zmq_pollitem_t items[] = {{.socket = link->socket, .events = ZMQ_POLLIN},
                              {.socket = link->side, .events = ZMQ_POLLIN},
                              {.fd = first, .events = ZMQ_POLLIN},
                              {.fd = second, .events = ZMQ_POLLIN}};
    zmq_poll(items, COUNT_OF(items), milliseconds);
}
