#include "web/http/events.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "db/overview.h"

enum { WAKE_MS = 100, BLOCK_BYTES = 4096 };
static const double LOOK_SECONDS = 0.5, KEEP_ALIVE_SECONDS = 5;

struct Events {
    Connections *connections;
    pthread_mutex_t lock;
    size_t streams;
    // From overview_stamps, and never changed. JSON's null while the database is away, and NULL
    // before the first look.
    json_t *stamps;
    double next_look; // infinity while someone looks
};

typedef struct {
    Events *events;
    int socket;
    char *token;
    json_t *told; // the stamps that the client knows of
    Text pending;
    size_t sent; // of that
    double kept_alive;
} Stream;

Events *events_new(Connections *connections) {
    Events *events = allocate(1, sizeof *events);
    events->connections = connections;
    pthread_mutex_init(&events->lock, NULL);
    return events;
}

void events_free(Events *events) {
    if (!events)
        return;
    pthread_mutex_destroy(&events->lock);
    free(events);
}

static json_t *look(Connections *connections) {
    Error ignored; // it names the database's address, and the requests that fail will log it
    Database *database = connections_take(connections, &ignored);
    json_t *stamps = database ? overview_stamps(database, &ignored) : NULL;
    connections_give_back(connections, database);
    return stamps ? stamps : json_null();
}

static json_t *latest_stamps(Events *events) {
    pthread_mutex_lock(&events->lock);
    if (clock_now() >= events->next_look) {
        events->next_look = INFINITY;
        pthread_mutex_unlock(&events->lock);
        json_t *stamps = look(events->connections);
        pthread_mutex_lock(&events->lock);
        json_decref(events->stamps);
        events->stamps = stamps;
        events->next_look = clock_now() + LOOK_SECONDS;
    }
    json_t *stamps = json_incref(events->stamps);
    pthread_mutex_unlock(&events->lock);
    return stamps;
}

// Takes the reference.
static void add_event(Stream *stream, const char *name, json_t *data) {
    AUTO_FREE char *line = json_to_line(data);
    text_printf(&stream->pending, "event: %s\ndata: %s\n\n", name, line);
    json_decref(data);
}

static bool differs(const json_t *before, const json_t *after, const char *key) {
    return !json_equal(json_object_get(before, key), json_object_get(after, key));
}

static json_t *describe_change(const json_t *before, const json_t *after) {
    json_t *old = json_object_get(before, "campaigns"), *new = json_object_get(after, "campaigns");
    json_t *names = json_array(), *stamp;
    const char *name;
    json_object_foreach (new, name, stamp)
        if (differs(old, new, name))
            json_array_append_new(names, json_string(name));
    json_object_foreach (old, name, stamp)
        if (!json_object_get(new, name))
            json_array_append_new(names, json_string(name));
    return json_pack("{so sb sb}", "campaigns", names, "workers", differs(before, after, "workers"),
                     "releases", differs(before, after, "releases"));
}

static void tell_news(Stream *stream) {
    json_t *stamps = latest_stamps(stream->events);
    bool is_away = json_is_null(stamps);
    if (stamps && (!stream->told || is_away != json_is_null(stream->told)))
        add_event(stream, "status",
                  json_pack("{ss ss}", "database", is_away ? "away" : "up", "message",
                            is_away ? "the server cannot use its database at the moment" : ""));
    else if (stamps != stream->told && !json_equal(stamps, stream->told))
        add_event(stream, "change", describe_change(stream->told, stamps));
    json_decref(stream->told);
    stream->told = stamps;
}

static bool has_lost_its_token(const Stream *stream) {
    Access access;
    Error ignored;
    return stream->token && json_is_object(stream->told) &&
           connections_check_token(stream->events->connections, stream->token, &access, &ignored) &&
           access == ACCESS_NONE;
}

// The socket hangs up when the client leaves, and also when the daemon stops.
static bool await_news(Stream *stream) {
    for (tell_news(stream); !stream->pending.length; tell_news(stream)) {
        if (poll(&(struct pollfd){stream->socket, POLLRDHUP, 0}, 1, WAKE_MS) > 0)
            return false;
        if (clock_now() - stream->kept_alive < KEEP_ALIVE_SECONDS)
            continue;
        if (has_lost_its_token(stream))
            return false;
        stream->kept_alive = clock_now();
        text_add(&stream->pending, ": alive\n\n");
    }
    return true;
}

static ssize_t read_stream(void *context, uint64_t position, char *buffer, size_t room) {
    (void)position;
    Stream *stream = context;
    if (stream->sent == stream->pending.length) {
        text_free(&stream->pending);
        stream->sent = 0;
        if (!await_news(stream))
            return MHD_CONTENT_READER_END_OF_STREAM;
    }
    size_t left = stream->pending.length - stream->sent, length = left < room ? left : room;
    memcpy(buffer, stream->pending.bytes + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void close_stream(void *context) {
    Stream *stream = context;
    Events *events = stream->events;
    pthread_mutex_lock(&events->lock);
    if (--events->streams == 0) { // nobody keeps the stamps fresh
        json_decref(events->stamps);
        events->stamps = NULL;
        events->next_look = 0;
    }
    pthread_mutex_unlock(&events->lock);
    json_decref(stream->told);
    text_free(&stream->pending);
    free(stream->token);
    free(stream);
}

struct MHD_Response *events_open(Events *events, struct MHD_Connection *connection,
                                 const char *token, Error *error) {
    pthread_mutex_lock(&events->lock);
    bool has_room = events->streams < MOST_STREAMS;
    events->streams += has_room;
    pthread_mutex_unlock(&events->lock);
    if (!has_room) {
        error_set(error, ERROR_ENVIRONMENT, "all %d streams of events are in use", MOST_STREAMS);
        return NULL;
    }
    Stream *stream = allocate(1, sizeof *stream);
    *stream = (Stream){
        events, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        token ? string_copy(token) : NULL, .kept_alive = clock_now()};
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream, stream, close_stream);
    MHD_add_response_header(response, "X-Accel-Buffering", "no"); // for nginx
    return response;
}
