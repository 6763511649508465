#include "web/http/download.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/log.h"
#include "web/api_reading.h"
#include "web/http/client_limits.h"

enum { BLOCK_BYTES = 64 << 10, FREED_AT_ONCE = 1 << 20 };

typedef struct {
    Connections *connections;
    struct MHD_Connection *connection;
    ApiRequest request;
    char *target;
    pthread_t thread;
    int file; // -1 until the first part
    int news; // readable after the thread has changed `written` or `has_ended`
    atomic_uint_least64_t written;
    atomic_bool has_ended, is_abandoned;
    ApiResponse head; // set before `written` leaves 0
    ApiResponse last; // set before `has_ended`
    uint64_t freed;   // bytes at the start of the file
} Download;

static bool open_file(Download *download, Error *error) {
    const char *folder = getenv("TMPDIR");
    AUTO_FREE char *path = path_join(folder && *folder ? folder : "/tmp", "tiletune-XXXXXX");
    download->file = mkostemp(path, O_CLOEXEC);
    return (download->file >= 0 && unlink(path) == 0) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not make the temporary file \"%s\"", path);
}

static bool take_part(void *context, ApiResponse *response, Error *error) {
    Download *download = context;
    AUTO_TEXT Text part = response->body;
    response->body = (Text){0};
    if (download->is_abandoned)
        return fail(error, ERROR_ENVIRONMENT, "the client has left");
    if (download->file < 0) {
        download->head = *response;
        if (!open_file(download, error))
            return false;
    }
    if (!write_all(download->file, part.bytes, part.length))
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write a temporary file");
    download->written += part.length;
    eventfd_write(download->news, 1);
    return true;
}

static void *make_answer(void *context) {
    Download *download = context;
    Error error;
    Database *database = connections_await(download->connections, &download->is_abandoned, &error);
    ApiResponse response =
        database ? api_answer(database, &download->request) : api_refusal(503, &error);
    connections_give_back(download->connections, database);
    if (download->written && response.status < 400 && !take_part(download, &response, &error))
        response = api_refusal(503, &error);
    download->last = response;
    download->has_ended = true;
    eventfd_write(download->news, 1);
    return NULL;
}

// Until the file goes past `position` or the thread has ended. Returns false if the socket hangs up
// first, as it does when the daemon stops.
static bool await_bytes(Download *download, uint64_t position) {
    int socket = MHD_get_connection_info(download->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                     ->connect_fd;
    while (!download->has_ended && download->written <= position) {
        struct pollfd watched[] = {{download->news, POLLIN, 0}, {socket, 0, 0}};
        eventfd_t ignored;
        poll(watched, COUNT_OF(watched), -1);
        if (watched[1].revents)
            return false;
        eventfd_read(download->news, &ignored);
    }
    return true;
}

static void free_download(Download *download) {
    text_free(&download->last.body);
    close_descriptor_at(&download->file);
    close_descriptor_at(&download->news);
    free(download->target);
    free(download);
}

static void abandon(Download *download) {
    download->is_abandoned = true;
    pthread_join(download->thread, NULL);
}

static void close_download(void *download) {
    abandon(download);
    free_download(download);
}

// The status has been sent, so only a body that breaks off can tell the client of a failure.
static ssize_t end_body(const Download *download) {
    if (download->last.status < 400)
        return MHD_CONTENT_READER_END_OF_STREAM;
    Error error;
    api_read_error(download->last.status, &download->last.body, &error);
    log_event(LOG_ERROR, "download_failed",
              json_pack("{so}", "message", json_printable(error.message)));
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static ssize_t read_body(void *context, uint64_t position, char *buffer, size_t room) {
    Download *download = context;
    request_pause(download->connection);
    if (!await_bytes(download, position))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    uint64_t left = download->written - position;
    ssize_t length = pread(download->file, buffer, left < room ? left : room, (off_t)position);
    request_resume(download->connection, length > 0 ? (size_t)length : 0);
    if (position - download->freed >= FREED_AT_ONCE) { // a client that keeps up costs no disk
        fallocate(download->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)position);
        download->freed = position;
    }
    return !left ? end_body(download) : length > 0 ? length : MHD_CONTENT_READER_END_WITH_ERROR;
}

struct MHD_Response *download_start(Connections *connections, struct MHD_Connection *connection,
                                    const ApiRequest *request, ApiResponse *response) {
    Download *download = allocate(1, sizeof *download);
    *download = (Download){connections, connection,
                           *request,    string_copy(request->target),
                           .file = -1,  .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    download->request.method = "GET";
    download->request.target = download->target;
    download->request.body = NULL;
    download->request.sink = (BodySink){take_part, download};
    if (download->news < 0 ||
        (errno = pthread_create(&download->thread, NULL, make_answer, download))) {
        Error error;
        error_from_errno(&error, ERROR_ENVIRONMENT, "could not start a download");
        *response = api_refusal(503, &error);
        free_download(download);
        return NULL;
    }
    if (!await_bytes(download, 0))
        download->is_abandoned = true;
    if (download->written) {
        *response = download->head;
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_body, download,
                                                 close_download);
    }
    abandon(download);
    *response = download->last;
    download->last.body = (Text){0};
    free_download(download);
    return NULL;
}
