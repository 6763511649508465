#include "core/protocol/backlog.h"

#include <errno.h>
#include <limits.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <zmq.h>

#include "core/protocol/monitor.h"

enum {
    ROUND_MS = 20,
    PEERS_A_MILLISECOND = 10, // a round over many peers is longer, to bound its cost
    FRAME_OVERHEAD = 64,      // more than ZeroMQ's header and CURVE's box
    PEEK_OFFSET = INT_MAX,
};
static const char EVENTS[] = "inproc://connections";

typedef struct {
    bool is_open, is_tcp;
    uint64_t counted; // what the socket's counter said at the last look
    uint64_t waiting; // bytes
} Backlog;

struct Backlogs {
    void *events;
    uint64_t most_bytes;
    pthread_t thread;
    atomic_size_t closed;
    pthread_mutex_t lock; // of the rest
    Backlog *items;       // by descriptor
    size_t count;
};

// A unix socket has no count of bytes, but each read lowers its peek offset, which ZeroMQ never
// uses.
static void reset_peek_offset(int descriptor, Backlog *backlog) {
    setsockopt(descriptor, SOL_SOCKET, SO_PEEK_OFF, &(int){PEEK_OFFSET}, sizeof(int));
    backlog->counted = 0;
}

static uint64_t read_counter(int descriptor, const Backlog *backlog) {
    if (backlog->is_tcp) {
        struct tcp_info info = {0};
        getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        return info.tcpi_bytes_received;
    }
    int offset = -1;
    getsockopt(descriptor, SOL_SOCKET, SO_PEEK_OFF, &offset, &(socklen_t){sizeof offset});
    return offset < 0 ? 0 : (uint64_t)(PEEK_OFFSET - offset);
}

static void count_arrivals(int descriptor, Backlog *backlog) {
    uint64_t counter = read_counter(descriptor, backlog);
    if (counter <= backlog->counted)
        return;
    backlog->waiting += counter - backlog->counted;
    backlog->counted = counter;
    if (!backlog->is_tcp && counter > PEEK_OFFSET / 2)
        reset_peek_offset(descriptor, backlog);
}

static void note_connection(Backlogs *backlogs, int descriptor, bool is_open) {
    while (backlogs->count <= (size_t)descriptor)
        (void)APPEND(backlogs->items, backlogs->count);
    int domain = AF_UNSPEC;
    if (is_open)
        getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    backlogs->items[descriptor] = (Backlog){is_open, .is_tcp = domain != AF_UNIX};
    if (domain == AF_UNIX)
        reset_peek_offset(descriptor, &backlogs->items[descriptor]);
}

// Returns false once the monitor has stopped.
static bool read_events(Backlogs *backlogs) {
    MonitorEvent event;
    while (monitor_take_event(backlogs->events, &event)) {
        if (event.kind == ZMQ_EVENT_MONITOR_STOPPED)
            return false;
        if (event.value >= 0)
            note_connection(backlogs, event.value, event.kind == ZMQ_EVENT_ACCEPTED);
    }
    return true;
}

// Returns how many are open.
static size_t close_the_excessive(Backlogs *backlogs) {
    size_t open = 0;
    for (size_t i = 0; i < backlogs->count; i++) {
        Backlog *backlog = &backlogs->items[i];
        if (!backlog->is_open)
            continue;
        open++;
        count_arrivals((int)i, backlog);
        if (backlog->waiting <= backlogs->most_bytes)
            continue;
        shutdown((int)i, SHUT_RDWR); // ZeroMQ then drops the unfinished message, and closes it
        backlog->is_open = false;
        backlogs->closed++;
    }
    return open;
}

// A connection's end is announced before its descriptor is closed, and so before it is used again.
static void *watch(void *context) {
    Backlogs *backlogs = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    size_t open = 0;
    for (bool goes_on = true; goes_on;) {
        zmq_poll(&(zmq_pollitem_t){backlogs->events, .events = ZMQ_POLLIN}, 1,
                 open ? ROUND_MS + (long)open / PEERS_A_MILLISECOND : -1);
        pthread_mutex_lock(&backlogs->lock);
        goes_on = read_events(backlogs);
        open = goes_on ? close_the_excessive(backlogs) : 0;
        pthread_mutex_unlock(&backlogs->lock);
    }
    return NULL;
}

static void free_backlogs(Backlogs *backlogs) {
    if (backlogs->events)
        zmq_close(backlogs->events);
    pthread_mutex_destroy(&backlogs->lock);
    free(backlogs->items);
    free(backlogs);
}

Backlogs *backlogs_start(void *context, void *socket, size_t most_bytes, Error *error) {
    Backlogs *backlogs = allocate(1, sizeof *backlogs);
    backlogs->most_bytes = most_bytes;
    backlogs->events = zmq_socket(context, ZMQ_PAIR);
    pthread_mutex_init(&backlogs->lock, NULL);
    int wanted = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_MONITOR_STOPPED;
    if (backlogs->events && zmq_socket_monitor(socket, EVENTS, wanted) == 0 &&
        zmq_connect(backlogs->events, EVENTS) == 0 &&
        !(errno = pthread_create(&backlogs->thread, NULL, watch, backlogs)))
        return backlogs;
    error_from_errno(error, ERROR_ENVIRONMENT, "could not watch the workers' connections");
    free_backlogs(backlogs);
    return NULL;
}

void backlogs_stop(Backlogs *backlogs, void *socket) {
    if (!backlogs)
        return;
    zmq_socket_monitor(socket, NULL, 0);
    pthread_join(backlogs->thread, NULL);
    free_backlogs(backlogs);
}

void backlogs_take(Backlogs *backlogs, int descriptor, size_t bytes) {
    pthread_mutex_lock(&backlogs->lock);
    if (descriptor >= 0 && (size_t)descriptor < backlogs->count &&
        backlogs->items[descriptor].is_open) {
        Backlog *backlog = &backlogs->items[descriptor];
        uint64_t taken = bytes + FRAME_OVERHEAD;
        if (backlog->waiting < taken) // it came after the last look
            count_arrivals(descriptor, backlog);
        backlog->waiting -= taken < backlog->waiting ? taken : backlog->waiting;
    }
    pthread_mutex_unlock(&backlogs->lock);
}

size_t backlogs_count_closed(Backlogs *backlogs) {
    return atomic_exchange(&backlogs->closed, 0);
}
