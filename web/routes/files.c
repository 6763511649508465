#include "db/files.h"
#include "core/package/descriptor.h"
#include "web/routes/routes.h"

static bool check_digest(const char *text, Error *error) {
    return is_digest(text) || fail(error, ERROR_INPUT, "\"%s\" is not a digest", text);
}

static bool check_size(const char *digest, int64_t bytes, Error *error) {
    return bytes <= LARGEST_UPLOAD ||
           fail(error, ERROR_INPUT, "file %s has %lld bytes, and the limit is %lld GiB", digest,
                (long long)bytes, (long long)LARGEST_UPLOAD >> 30);
}

bool find_missing_files(Call *call, Error *error) {
    json_auto_t *body = call_json(call, NAMES("files"), error);
    json_t *files = json_object_get(body, "files"), *bytes;
    if (!json_is_object(files) || json_object_size(files) > MOST_DESCRIPTOR_FILES)
        return body && fail(error, ERROR_INPUT,
                            "\"files\" must be an object of at most %d digests and their sizes",
                            MOST_DESCRIPTOR_FILES);
    const char *digest;
    json_object_foreach (files, digest, bytes) {
        if (!json_is_integer(bytes) || json_integer_value(bytes) < 0)
            return fail(error, ERROR_INPUT, "the size of file %s must be a count of bytes", digest);
        if (!check_digest(digest, error) || !check_size(digest, json_integer_value(bytes), error))
            return false;
    }
    json_t *missing = files_missing(call->database, files, error);
    return missing && call_reply(call, 200, json_pack("{so}", "missing", missing));
}

static bool read_place(const Call *call, const char **digest, int64_t *piece, Error *error) {
    *digest = json_text_at(call->path, "digest");
    return check_digest(*digest, error) &&
           read_count("the piece", json_text_at(call->path, "piece"), 0,
                      LARGEST_UPLOAD / PIECE_BYTES - 1, piece, error);
}

bool get_piece(Call *call, Error *error) {
    const char *digest;
    int64_t piece = 0;
    if (!read_place(call, &digest, &piece, error))
        return false;
    call->refusal = 404;
    call->response = (ApiResponse){200, .content_type = "application/octet-stream"};
    return files_read_piece(call->database, digest, piece, &call->response.body, error);
}

bool put_piece(Call *call, Error *error) {
    const char *digest, *size = call_option(call, "bytes");
    int64_t piece = 0, bytes = 0;
    bool complete;
    if (!size)
        return fail(error, ERROR_INPUT, "give the size of the whole file as ?bytes=");
    return read_place(call, &digest, &piece, error) &&
           read_count("bytes", size, 0, INT64_MAX, &bytes, error) &&
           check_size(digest, bytes, error) &&
           files_write_piece(call->database, digest, bytes, piece, call->body, &complete, error) &&
           call_reply(call, 200, json_pack("{sb}", "complete", complete));
}
