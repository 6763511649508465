#include "tests/support/web_site.h"

#include <curl/curl.h>

#include "core/package/descriptor.h"
#include "db/credentials.h"
#include "search/strategies.h"
#include "tests/support/api_schema.h"
#include "tuner/common/kernel_lookup.h"
#include "web/http/address.h"

TestSite site;
static Error error;

void site_sql(const char *statements) {
    expect_done(database_script(site.database, statements, &error));
}

json_t *site_value(const char *expression) {
    json_t *rows =
        database_query(site.database, format("SELECT to_json((%s))", expression), NULL, &error);
    expect_done(rows);
    return json_array_get(keep_json(rows), 0);
}

static const char *grant_token(const char *kind) {
    json_t *token =
        credentials_grant(site.database, &(Grant){kind, kind, .seconds = INFINITY}, &error);
    expect_done(token);
    return json_string_value(keep_json(token));
}

WebServer *site_start_server(WebSettings settings) {
    settings.database = database_connection_string(site.database);
    settings.address = settings.address ? settings.address : "127.0.0.1:0";
    settings.hooks.strategy_names = strategy_names;
    WebServer *server = web_server_start(&settings, &error);
    expect_done(server);
    return server;
}

void site_open(WebSettings settings) {
    site_close();
    set_variable("no_proxy", "*");
    expect_done(site.database = database_open(NULL, &error));
    site_sql("DELETE FROM campaigns; DELETE FROM files; DELETE FROM credentials;"
             "DELETE FROM coordinators");
    site.read_token = grant_token("read");
    site.token = site.write_token = grant_token("write");
    site.answered = keep_json(json_array());
    site.server = site_start_server(settings);
}

void site_close(void) {
    web_server_stop(site.server);
    database_close(site.database);
    site = (TestSite){0};
}

int site_connect(void) {
    Address address;
    assert_true(address_resolve(web_server_url(site.server) + strlen("http://"), &address, &error));
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(client, &address.any, sizeof address.v4), 0);
    return client;
}

static size_t collect(char *bytes, size_t size, size_t count, void *text) {
    text_append(text, bytes, size * count);
    bool is_endless = string_starts_with(text_string(text), "event: "); // the first will do
    return is_endless ? 0 : size * count;
}

static void expect_fits(json_t *media, json_t *json, const char *what) {
    json_t *schema = json_object_get(media, "schema");
    expect(json || !schema, "%s is not JSON", what);
    const char *fault = schema ? schema_fault(schema, json, what) : NULL;
    expect(!fault, "%s", fault);
}

static void expect_described(const char *method, const char *target, json_t *sent,
                             const Reply *reply, const char *type) {
    json_t *operation = api_operation(method, target);
    json_t *response =
        reply->status < 400
            ? json_object_get(json_object_get(operation, "responses"), format("%ld", reply->status))
            : api_resolve(parse("{`$ref`: `#/components/responses/Error`}"));
    json_t *media = json_object_get(json_object_get(api_resolve(response), "content"),
                                    format("%.*s", (int)strcspn(type, ";"), type));
    expect(media, "%ld with %s is not described for %s %s", reply->status, type, method, target);
    expect_fits(media, reply->json, "the response");
    if (reply->status >= 400)
        return;
    json_t *takes = json_object_get(json_object_get(operation, "requestBody"), "content");
    expect_fits(json_object_get(takes, "application/json"), sent, "the request");
    json_array_intern(site.answered, json_incref(operation));
}

Reply site_send(const char *method, const char *path, const char *body, size_t length) {
    const char *target = *path == '/' ? path : format(API_ROOT "/%s", path), *type = NULL;
    Text received = {0}, headers = {0};
    struct curl_slist *more = site.header ? curl_slist_append(NULL, site.header) : NULL;
    if (site.token)
        more = curl_slist_append(more, format("Authorization: Bearer %s", site.token));
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, web_server_url(site.server));
    curl_easy_setopt(curl, CURLOPT_REQUEST_TARGET, target);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, more);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &received);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &headers);
    if (body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)length);
    }
    CURLcode outcome = curl_easy_perform(curl);
    Reply reply = {.length = received.length};
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    type = format("%s", type ? type : "no type");
    curl_easy_cleanup(curl);
    curl_slist_free_all(more);
    reply.body = keep(text_take(&received));
    reply.headers = keep(text_take(&headers));
    expect(outcome == CURLE_OK || outcome == CURLE_WRITE_ERROR, "%s %s: %s", method, target,
           curl_easy_strerror(outcome));
    reply.json = keep_json(json_loadb(reply.body, reply.length, 0, NULL));
    json_auto_t *sent = body && reply.status < 400 ? json_loadb(body, length, 0, NULL) : NULL;
    expect_described(method, target, sent, &reply, type);
    return reply;
}

Reply site_call(const char *method, const char *path, const json_t *body) {
    const char *text = body ? keep(json_to_line(body)) : NULL;
    return site_send(method, path, text, text ? strlen(text) : 0);
}

json_t *site_get(const char *path) {
    return expect_reply(site_call("GET", path, NULL), 200, "");
}

json_t *check_reply(Reply reply, int status, const char *part, const char *file, int line) {
    const char *text =
        status < 400 ? reply.body : json_text_at(json_object_get(reply.json, "error"), "message");
    if (reply.status != status || !strstr(text, part))
        stop_test(file, line, "expected %d with \"%s\", and got %ld: %s", status, part,
                  reply.status, reply.body);
    return reply.json;
}

void check_members(const json_t *json, const char *members, const char *file, int line) {
    const char *key;
    json_t *expected = parse(members), *value;
    json_object_foreach (expected, key, value) {
        json_t *found = json_object_get(json, key);
        double error_allowed = 1e-9 * fabs(json_number_value(value));
        if (json_is_real(found) && json_is_number(value)
                ? fabs(json_real_value(found) - json_number_value(value)) > error_allowed
                : !json_equal(found, value))
            stop_test(file, line, "\"%s\" is not %s in %s", key, keep(json_to_line(value)),
                      json ? keep(json_to_line(json)) : "nothing");
    }
}

json_t *at(const json_t *json, const char *path) {
    json_auto_t *steps = json_split(path, ".");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const char *step = json_string_value(json_array_get(steps, i));
        json = json_is_array(json) ? json_array_get(json, strtoul(step, NULL, 10))
                                   : json_object_get(json, step);
    }
    return (json_t *)json;
}

const char *column(const json_t *items, const char *path) {
    Text text = {0};
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *value = at(json_array_get(items, i), path);
        text_separate(&text, " ");
        text_add(&text, json_is_string(value) ? json_string_value(value)
                        : value               ? keep(json_to_line(value))
                                              : "-");
    }
    return keep(text_take(&text));
}

json_t *site_submission(const char *kernel, const char *changes) {
    Package *package = kernel_load(kernel, &error);
    expect_done(package);
    expect_done(keep_json(package_carry_tensors(package, &error)));
    Files files = {0};
    json_t *submission = keep_json(json_pack("{so}", "parcel", descriptor_pack(package, &files)));
    package_free(package);
    for (size_t i = 0; i < files.count; i++) {
        const Text *content = &files.items[i].content;
        const char *path =
            format("files/%s/pieces/0?bytes=%zu", files.items[i].path, content->length);
        expect_reply(site_send("PUT", path, content->bytes, content->length), 200, "true");
    }
    files_free(&files);
    merge_patch(submission, parse(changes));
    return submission;
}

Reply site_submit(const char *kernel, const char *changes) {
    return site_call("POST", "campaigns", site_submission(kernel, changes));
}
