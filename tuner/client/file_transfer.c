#include "tuner/client/file_transfer.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/package/descriptor.h"
#include "core/package/file_store.h"
#include "tuner/common/console.h"

static size_t piece_length(int64_t bytes, size_t piece) {
    size_t rest = (size_t)bytes - piece * PIECE_BYTES;
    return rest < PIECE_BYTES ? rest : PIECE_BYTES;
}

static bool put_piece(Client *client, const char *digest, int64_t bytes, size_t piece,
                      char *content, Error *error) {
    AUTO_FREE char *target =
        string_printf(API_ROOT "/files/%s/pieces/%zu?bytes=%lld", digest, piece, (long long)bytes);
    AUTO_TEXT Text answer = {0};
    Text body = {.length = piece_length(bytes, piece)};
    body.bytes = content;
    return client_send(client, "PUT", target, &body, &answer, error);
}

static bool upload_file(Client *client, const char *digest, int64_t bytes, const char *path,
                        Error *error) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *content = allocate(PIECE_BYTES + 1, 1);
    for (size_t piece = 0; piece < file_piece_count(bytes); piece++) {
        size_t length = piece_length(bytes, piece);
        ssize_t got = file < 0 ? -1 : pread(file, content, length, (off_t)(piece * PIECE_BYTES));
        if (got < 0)
            return fail_errno(error, ERROR_INPUT, "could not read \"%s\"", path);
        if ((size_t)got < length)
            return fail(error, ERROR_INPUT, "\"%s\" changed while it was being sent", path);
        content[length] = '\0';
        if (!put_piece(client, digest, bytes, piece, content, error))
            return fail_within(error, "could not send \"%s\"", path);
    }
    return true;
}

static bool upload_content(Client *client, const File *file, Error *error) {
    int64_t bytes = (int64_t)file->content.length;
    for (size_t piece = 0; piece < file_piece_count(bytes); piece++) {
        AUTO_TEXT Text part = {0};
        text_append(&part, text_string(&file->content) + piece * PIECE_BYTES,
                    piece_length(bytes, piece));
        if (!put_piece(client, file->path, bytes, piece, part.bytes, error))
            return false;
    }
    return true;
}

static bool upload_one(Client *client, const char *digest, int64_t bytes, const Files *contents,
                       const json_t *paths, Error *error) {
    for (size_t i = 0; i < contents->count; i++)
        if (string_equal(contents->items[i].path, digest))
            return upload_content(client, &contents->items[i], error);
    return upload_file(client, digest, bytes, json_text_at(paths, digest), error);
}

static bool upload_missing(Client *client, json_t *sizes, const Files *contents,
                           const json_t *paths, Error *error) {
    json_auto_t *question = json_pack("{sO}", "files", sizes);
    json_auto_t *answer = client_call(client, "POST", API_ROOT "/files/missing", question, error);
    if (!answer)
        return false;
    AUTO_FREE const char **missing = json_names(json_object_get(answer, "missing"));
    json_auto_t *wanted = json_object();
    double total = 0;
    const char *digest;
    json_t *size;
    json_object_foreach (sizes, digest, size) {
        if (names_find(missing, digest) >= 0) {
            json_object_set(wanted, digest, size);
            total += json_number_value(size);
        }
    }
    if (json_object_size(wanted))
        say("Sending %zu of %zu files, %.*f MiB.", json_object_size(wanted),
            json_object_size(sizes), total < 1 << 20 ? 3 : 1, total / (1 << 20));
    json_object_foreach (wanted, digest, size)
        if (!upload_one(client, digest, json_integer_value(size), contents, paths, error))
            return false;
    return true;
}

json_t *upload_package(Client *client, Package *package, Error *error) {
    json_auto_t *paths = package_carry_tensors(package, error);
    if (!paths)
        return NULL;
    Files contents = {0};
    json_auto_t *descriptor = descriptor_pack(package, &contents);
    json_auto_t *sizes = descriptor_files(descriptor, error);
    bool sent = sizes && upload_missing(client, sizes, &contents, paths, error);
    files_free(&contents);
    return sent ? json_incref(descriptor) : NULL;
}

static bool download_pieces(Client *client, Download *download, const char *digest, int64_t bytes,
                            Error *error) {
    for (size_t piece = 0; piece < file_piece_count(bytes); piece++) {
        AUTO_FREE char *target = string_printf(API_ROOT "/files/%s/pieces/%zu", digest, piece);
        AUTO_TEXT Text content = {0};
        if (!client_send(client, "GET", target, NULL, &content, error) ||
            !download_append(download, &content, error))
            return false;
    }
    return download_finish(download, error);
}

static bool fetch_file(Client *client, const char *digest, int64_t bytes, Error *error) {
    if (!is_digest(digest))
        return fail(error, ERROR_ENVIRONMENT, "its digest is malformed");
    while (!file_store_has(digest)) {
        Download *download;
        if (!download_open(digest, &download, error))
            return false;
        if (download) {
            bool fetched = download_pieces(client, download, digest, bytes, error);
            download_close(download);
            return fetched;
        }
        clock_sleep(0.1); // another process is fetching it
    }
    return true;
}

bool fetch_tensors(Client *client, const Package *package, Error *error) {
    const char *tensor;
    json_t *file;
    json_object_foreach (package->carried, tensor, file)
        if (!fetch_file(client, json_text_at(file, "digest"), json_integer_at(file, "bytes"),
                        error))
            return fail_within(error, "could not fetch the file of tensor \"%s\"", tensor);
    return true;
}
