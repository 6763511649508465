#include "workers/agent/fetch.h"

#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/files.h"
#include "core/package/descriptor.h"

bool fetch_begin(Fetch *fetch, const json_t *descriptor, Error *error) {
    *fetch = (Fetch){.wanted = descriptor_files(descriptor, error)};
    return fetch->wanted;
}

static const char *first_wanted(const Fetch *fetch) {
    return json_object_iter_key(json_object_iter(fetch->wanted));
}

static void ask(Fetch *fetch, Connection *connection, size_t piece) {
    fetch->piece = piece;
    connection_send(connection, &(Message){MESSAGE_FETCH, .piece = {.digest = first_wanted(fetch),
                                                                    .index = (int64_t)piece}});
}

static void close_download(Fetch *fetch) {
    download_close(fetch->download);
    fetch->download = NULL;
}

bool fetch_advance(Fetch *fetch, Connection *connection, bool *done, Error *error) {
    for (const char *digest; !fetch->download && (digest = first_wanted(fetch));) {
        if (!file_store_has(digest) && !download_open(digest, &fetch->download, error))
            return false;
        if (file_store_has(digest)) { // another process may just have brought it
            close_download(fetch);
            json_object_del(fetch->wanted, digest);
            continue;
        }
        if (fetch->download)
            ask(fetch, connection, 0);
        break;
    }
    *done = !json_object_size(fetch->wanted);
    return true;
}

bool fetch_take_piece(Fetch *fetch, Connection *connection, const FilePiece *piece, Error *error) {
    const char *digest = first_wanted(fetch);
    if (!fetch->download || !string_equal(piece->digest, digest) ||
        piece->index != (int64_t)fetch->piece)
        return true;
    AUTO_TEXT Text content = base64_decode(piece->content);
    if (!download_append(fetch->download, &content, error))
        return false;
    if (fetch->piece + 1 < file_piece_count(json_integer_at(fetch->wanted, digest))) {
        ask(fetch, connection, fetch->piece + 1);
        return true;
    }
    bool stored = download_finish(fetch->download, error);
    close_download(fetch);
    return stored;
}

void fetch_end(Fetch *fetch) {
    close_download(fetch);
    json_decref(fetch->wanted);
    *fetch = (Fetch){0};
}

static bool read_stored(void *context, const char *digest, Text *content, Error *error) {
    (void)context;
    AUTO_FREE char *path = file_store_path(digest);
    if (!file_read(path, "stored file", content, error))
        return fail(error, ERROR_ENVIRONMENT, "%s", error->message);
    Digest found = hash_bytes(text_string(content), content->length);
    if (string_equal(found.hex, digest))
        return true;
    unlink(path); // so that it is fetched again
    return fail(error, ERROR_ENVIRONMENT, "\"%s\" was damaged", path);
}

Package *fetch_unpack(const json_t *descriptor, Error *error) {
    return descriptor_unpack(descriptor, read_stored, NULL, error);
}
