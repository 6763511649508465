#include "web/http/response.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "web/http/client_limits.h"

static const char *const guards[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"}};

static enum MHD_Result queue(struct MHD_Connection *connection, int status,
                             const char *content_type, const char *caching,
                             struct MHD_Response *response) {
    MHD_add_response_header(response, "Content-Type", content_type);
    MHD_add_response_header(response, "Cache-Control", caching);
    for (size_t i = 0; i < COUNT_OF(guards); i++)
        MHD_add_response_header(response, guards[i][0], guards[i][1]);
    enum MHD_Result queued = MHD_queue_response(connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result response_queue(struct MHD_Connection *connection, int status,
                               const char *content_type, struct MHD_Response *response) {
    return queue(connection, status, content_type, "no-store", response);
}

// The name is a user's text, so only what is safe in a header and on any file system stays.
static void offer_as_file(struct MHD_Response *sent, const char *name) {
    AUTO_TEXT Text header = {0};
    text_add(&header, "attachment; filename=\"");
    for (const char *next = name; *next; next++) {
        bool is_safe = is_identifier_character(*next) || (next > name && strchr(".-", *next));
        text_append(&header, is_safe ? next : "_", 1);
    }
    text_add(&header, "\"");
    MHD_add_response_header(sent, "Content-Disposition", header.bytes);
}

enum MHD_Result response_send(struct MHD_Connection *connection, ApiResponse *response) {
    size_t length = response->body.length;
    request_resume(connection, length);
    return response_send_with(connection, response,
                              MHD_create_response_from_buffer_with_free_callback(
                                  length, text_take(&response->body), free));
}

enum MHD_Result response_send_with(struct MHD_Connection *connection, const ApiResponse *response,
                                   struct MHD_Response *sent) {
    if (response->status == 401)
        MHD_add_response_header(sent, "WWW-Authenticate", "Bearer");
    if (*response->allowed)
        MHD_add_response_header(sent, "Allow", response->allowed);
    if (*response->file_name)
        offer_as_file(sent, response->file_name);
    return response_queue(connection, response->status, response->content_type, sent);
}

enum MHD_Result response_send_asset(struct MHD_Connection *connection, const Asset *asset,
                                    int *status) {
    Digest digest = hash_bytes(asset->bytes, asset->length);
    AUTO_FREE char *tag = string_printf("\"%s\"", digest.hex);
    const char *held = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "If-None-Match");
    *status = held && strstr(held, tag) ? 304 : 200;
    request_resume(connection, *status == 200 ? asset->length : 0);
    // With a 304 the library sends the length and leaves out the body.
    struct MHD_Response *sent = MHD_create_response_from_buffer(asset->length, (void *)asset->bytes,
                                                                MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(sent, "ETag", tag);
    return queue(connection, *status, asset->content_type, "no-cache", sent);
}
