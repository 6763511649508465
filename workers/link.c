#include "workers/link.h"

#include <stdio.h>
#include <string.h>
#include <zmq.h>

static void set_option(Link *link, int option, int value) {
    zmq_setsockopt(link->socket, option, &value, sizeof value);
}

static bool open_socket(Link *link, const char *endpoint, const char *own_name, Error *error) {
    if (!string_starts_with(endpoint, "ipc://"))
        return fail(error, ERROR_INPUT, "\"%s\" is not an ipc:// endpoint", endpoint);
    link->listening = !own_name;
    link->context = zmq_ctx_new();
    link->socket =
        link->context ? zmq_socket(link->context, own_name ? ZMQ_DEALER : ZMQ_ROUTER) : NULL;
    if (link->socket) {
        int64_t largest = LARGEST_MESSAGE;
        zmq_setsockopt(link->socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest);
        set_option(link, ZMQ_LINGER, 0);
        set_option(link, ZMQ_SNDHWM, 0); // the leases already bound what can queue
        set_option(link, ZMQ_RCVHWM, 0);
        if (own_name)
            zmq_setsockopt(link->socket, ZMQ_ROUTING_ID, own_name, strlen(own_name));
        if ((own_name ? zmq_connect : zmq_bind)(link->socket, endpoint) == 0)
            return true;
    }
    return fail(error, ERROR_ENVIRONMENT, "could not open \"%s\": %s", endpoint,
                zmq_strerror(zmq_errno()));
}

bool link_listen(Link *link, const char *endpoint, Error *error) {
    return open_socket(link, endpoint, NULL, error);
}

bool link_connect(Link *link, const char *endpoint, const char *own_name, Error *error) {
    return open_socket(link, endpoint, own_name, error);
}

void link_close(Link *link) {
    if (link->socket)
        zmq_close(link->socket);
    if (link->context)
        zmq_ctx_term(link->context);
    *link = (Link){0};
}

void link_send(Link *link, const char *peer, MessageType type, json_t *body) {
    AUTO_FREE char *frame = wire_encode(type, body);
    if (peer)
        zmq_send(link->socket, peer, strlen(peer), ZMQ_SNDMORE | ZMQ_DONTWAIT);
    zmq_send(link->socket, frame, strlen(frame), ZMQ_DONTWAIT);
}

json_t *link_receive(Link *link, char peer[LONGEST_PEER_NAME], MessageType *type) {
    json_t *body = NULL;
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    for (size_t part = 0; !body && zmq_msg_recv(&frame, link->socket, ZMQ_DONTWAIT) >= 0;) {
        const char *bytes = zmq_msg_data(&frame);
        size_t length = zmq_msg_size(&frame);
        bool more = zmq_msg_more(&frame);
        Error malformed;
        if (link->listening && part == 0)
            snprintf(peer, LONGEST_PEER_NAME, "%.*s", (int)length, bytes);
        else if (!more && !(body = wire_decode(bytes, length, type, &malformed)))
            fprintf(stderr, "tiletune: ignored a message: %s\n", malformed.message);
        part = more ? part + 1 : 0;
    }
    zmq_msg_close(&frame);
    return body;
}

void link_wait(Link *link, int first, int second, long milliseconds) {
    zmq_pollitem_t items[] = {{.socket = link->socket, .events = ZMQ_POLLIN},
                              {.fd = first, .events = ZMQ_POLLIN},
                              {.fd = second, .events = ZMQ_POLLIN}};
    zmq_poll(items, COUNT_OF(items), milliseconds);
}
