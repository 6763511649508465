// An HTTP server in the test's own process, on the sandbox's database, and requests to it. Every
// answer is held to web/openapi.json, and so is the body of every request that succeeds.
#pragma once

#include "tests/support/harness.h"
#include "web/http/server.h"
#include "web/routes/api.h"

typedef struct {
    Database *database;
    WebServer *server;
    const char *read_token, *write_token;
    const char *token;  // what requests show: at first the write token; may be NULL
    const char *header; // one more for them; may be NULL
    json_t *answered;   // the operations that have succeeded
} TestSite;

extern TestSite site;

// Starts with no campaigns, files or coordinators. The address defaults to a free loopback port.
void site_open(WebSettings settings);
WebServer *site_start_server(WebSettings settings);
void site_close(void);
void site_sql(const char *statements);
json_t *site_value(const char *expression);

typedef struct {
    long status;
    const char *body, *headers;
    size_t length;
    json_t *json; // NULL unless it is JSON
} Reply;

int site_connect(void); // a socket, for what libcurl would not send or wait for
// A path that does not start with a slash is under API_ROOT.
Reply site_send(const char *method, const char *path, const char *body, size_t length);
Reply site_call(const char *method, const char *path, const json_t *body);
json_t *site_get(const char *path); // which must succeed

json_t *check_reply(Reply reply, int status, const char *part, const char *file, int line);
// Gives its JSON. `part` is of an error's message, or else of the body.
#define expect_reply(reply, status, part) check_reply((reply), (status), (part), __FILE__, __LINE__)

// `members` are as for `parse`, and reals may differ by rounding.
void check_members(const json_t *json, const char *members, const char *file, int line);
#define expect_members(json, members) check_members((json), (members), __FILE__, __LINE__)
// What a path such as "items.0.id" leads to, or NULL.
json_t *at(const json_t *json, const char *path);
// That of each item, with spaces between them.
const char *column(const json_t *items, const char *path);

// Uploads the kernel's files, and gives a submission of it with `changes`, written as for `parse`.
json_t *site_submission(const char *kernel, const char *changes);
Reply site_submit(const char *kernel, const char *changes);
