#include "web/http/client_limits.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/base/log.h"

enum { ROUND_SECONDS = 1, NETWORK_BYTES = 8 };

// One connection. The daemon closes its socket only after saying so, so any thread may shut it
// down, which wakes the connection's own thread and ends it.
typedef struct {
    ClientLimits *limits;
    int socket;
    struct in6_addr client;
    double waiting_since; // for a request with a token
    double deadline;
    double paused_at; // 0 while its clock runs
    Digest token;     // of the request in progress; empty until it has shown one
    bool is_download;
} ClientSocket;

struct ClientLimits {
    double request_seconds;
    pthread_t thread;
    pthread_mutex_t lock; // of all that follows, and of the sockets
    pthread_cond_t stop_asked;
    bool stopping;
    ClientSocket *open[MOST_HTTP_CONNECTIONS + 1];
    size_t count;
    size_t displaced; // since it was last logged
};

static void remove_at(ClientLimits *limits, size_t index) {
    limits->open[index] = limits->open[--limits->count];
}

static void cut_off(ClientLimits *limits, size_t index) {
    shutdown(limits->open[index]->socket, SHUT_RDWR);
    remove_at(limits, index);
}

static size_t cut_off_late(ClientLimits *limits) {
    size_t late = 0;
    for (size_t i = limits->count; i-- > 0;) {
        if (!limits->open[i]->paused_at && clock_now() > limits->open[i]->deadline) {
            cut_off(limits, i);
            late++;
        }
    }
    return late;
}

static void *enforce_deadlines(void *context) {
    ClientLimits *limits = context;
    pthread_mutex_lock(&limits->lock);
    while (!limits->stopping) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += ROUND_SECONDS;
        pthread_cond_clockwait(&limits->stop_asked, &limits->lock, CLOCK_MONOTONIC, &until);
        size_t late = cut_off_late(limits), displaced = limits->displaced;
        limits->displaced = 0;
        pthread_mutex_unlock(&limits->lock);
        if (late || displaced)
            log_event(
                LOG_WARNING, "http_closed",
                json_pack("{sI sI}", "late", (json_int_t)late, "displaced", (json_int_t)displaced));
        pthread_mutex_lock(&limits->lock);
    }
    pthread_mutex_unlock(&limits->lock);
    return NULL;
}

static void free_limits(ClientLimits *limits) {
    pthread_cond_destroy(&limits->stop_asked);
    pthread_mutex_destroy(&limits->lock);
    free(limits);
}

ClientLimits *client_limits_start(double request_seconds, Error *error) {
    ClientLimits *limits = allocate(1, sizeof *limits);
    limits->request_seconds = request_seconds;
    pthread_mutex_init(&limits->lock, NULL);
    pthread_cond_init(&limits->stop_asked, NULL);
    errno = pthread_create(&limits->thread, NULL, enforce_deadlines, limits);
    if (!errno)
        return limits;
    error_from_errno(error, ERROR_ENVIRONMENT, "could not start a thread");
    free_limits(limits);
    return NULL;
}

void client_limits_stop(ClientLimits *limits) {
    if (!limits)
        return;
    pthread_mutex_lock(&limits->lock);
    limits->stopping = true;
    pthread_cond_signal(&limits->stop_asked);
    pthread_mutex_unlock(&limits->lock);
    pthread_join(limits->thread, NULL);
    free_limits(limits);
}

// One machine has a whole /64 of IPv6 addresses to choose from.
static struct in6_addr client_of(struct MHD_Connection *connection) {
    const void *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    struct in6_addr client = {0};
    if (((const struct sockaddr *)address)->sa_family == AF_INET) {
        client.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
        return client;
    }
    client = ((const struct sockaddr_in6 *)address)->sin6_addr;
    if (!IN6_IS_ADDR_V4MAPPED(&client))
        memset(client.s6_addr + NETWORK_BYTES, 0, sizeof client - NETWORK_BYTES);
    return client;
}

static size_t count_waiting(const ClientLimits *limits, const struct in6_addr *client) {
    size_t count = 0;
    for (size_t i = 0; i < limits->count; i++)
        count += !*limits->open[i]->token.hex &&
                 memcmp(&limits->open[i]->client, client, sizeof *client) == 0;
    return count;
}

// The client with the most connections that show no token loses its oldest. Refusing the newest
// instead would lock out everyone who shares that client's address, as all do behind a proxy.
static void make_room(ClientLimits *limits) {
    size_t chosen = 0, most = 0;
    for (size_t i = 0; i < limits->count; i++) {
        const ClientSocket *each = limits->open[i];
        size_t waiting = *each->token.hex ? 0 : count_waiting(limits, &each->client);
        if (waiting > most ||
            (waiting == most && each->waiting_since < limits->open[chosen]->waiting_since)) {
            chosen = i;
            most = waiting;
        }
    }
    cut_off(limits, chosen);
    limits->displaced++;
}

static ClientSocket *add_socket(ClientLimits *limits, struct MHD_Connection *connection) {
    ClientSocket *added = allocate(1, sizeof *added);
    *added = (ClientSocket){
        limits, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        client_of(connection), clock_now(), .deadline = clock_now() + limits->request_seconds};
    limits->open[limits->count++] = added;
    if (limits->count > MOST_HTTP_CONNECTIONS)
        make_room(limits);
    return added;
}

void client_limits_notify(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code) {
    ClientLimits *limits = context;
    pthread_mutex_lock(&limits->lock);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = add_socket(limits, connection);
    } else {
        for (size_t i = limits->count; i-- > 0;)
            if (limits->open[i] == *state)
                remove_at(limits, i);
        free(*state);
    }
    pthread_mutex_unlock(&limits->lock);
}

static ClientSocket *lock_socket(struct MHD_Connection *connection) {
    ClientSocket *own =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    pthread_mutex_lock(&own->limits->lock);
    return own;
}

static void unlock_socket(ClientSocket *const *own) {
    pthread_mutex_unlock(&(*own)->limits->lock);
}
#define LOCKED __attribute__((cleanup(unlock_socket)))

void request_begin(struct MHD_Connection *connection) {
    LOCKED ClientSocket *own = lock_socket(connection);
    own->deadline = fmin(own->deadline, clock_now() + own->limits->request_seconds);
}

bool request_take_share(struct MHD_Connection *connection, const char *token, bool is_download,
                        Error *error) {
    Digest digest = hash_bytes(token, strlen(token));
    LOCKED ClientSocket *own = lock_socket(connection);
    size_t all = 0, requests = 0, downloads = 0;
    for (size_t i = 0; i < own->limits->count; i++) {
        const ClientSocket *other = own->limits->open[i];
        bool is_same = string_equal(other->token.hex, digest.hex);
        all += *other->token.hex != '\0';
        requests += is_same;
        downloads += is_same && other->is_download;
    }
    if (is_download && downloads >= MOST_DOWNLOADS_A_TOKEN)
        return fail(error, ERROR_ENVIRONMENT, "this token already has %d downloads in progress",
                    MOST_DOWNLOADS_A_TOKEN);
    if (requests >= MOST_REQUESTS_A_TOKEN)
        return fail(error, ERROR_ENVIRONMENT, "this token already has %d requests in progress",
                    MOST_REQUESTS_A_TOKEN);
    if (all >= MOST_REQUESTS)
        return fail(error, ERROR_ENVIRONMENT, "the server already has %d requests in progress",
                    MOST_REQUESTS);
    own->token = digest;
    own->is_download = is_download;
    return true;
}

void request_pause(struct MHD_Connection *connection) {
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    LOCKED ClientSocket *own = lock_socket(connection);
    own->paused_at = own->paused_at ? own->paused_at : clock_now();
}

void request_resume(struct MHD_Connection *connection, size_t bytes) {
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    LOCKED ClientSocket *own = lock_socket(connection);
    own->deadline += (own->paused_at ? clock_now() - own->paused_at : 0) +
                     (double)bytes / SLOWEST_BYTES_A_SECOND;
    own->paused_at = 0;
}

void request_lift_deadline(struct MHD_Connection *connection) {
    LOCKED ClientSocket *own = lock_socket(connection);
    own->deadline = INFINITY;
}

// The daemon itself closes a connection that stays silent, so this deadline comes after that.
void request_end(struct MHD_Connection *connection) {
    LOCKED ClientSocket *own = lock_socket(connection);
    own->waiting_since = clock_now();
    own->deadline = clock_now() + IDLE_SECONDS + own->limits->request_seconds;
    own->paused_at = 0;
    own->token = (Digest){""};
}
