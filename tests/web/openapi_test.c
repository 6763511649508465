// The API and its description say the same. tests/support/web_site.c checks each answer.
#include "core/base/clock.h"
#include "tests/support/api_schema.h"
#include "tests/support/fleet.h"
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"
#include "web/routes/routes.h"

static size_t operation_count(void) {
    size_t count = 0;
    const char *path;
    json_t *item;
    json_object_foreach (json_object_get(api_description(), "paths"), path, item)
        count += json_object_size(item);
    return count;
}

static void expect_same_parameters(const Route *route, const json_t *operation) {
    size_t index, in_query = 0, in_path = 0, options = 0, placeholders = 0;
    json_t *parameter;
    json_array_foreach (json_object_get(operation, "parameters"), index, parameter) {
        const char *name = json_text_at(api_resolve(parameter), "name");
        bool is_option = string_equal(json_text_at(api_resolve(parameter), "in"), "query");
        expect(is_option ? route->options && names_find(route->options, name) >= 0
                         : strstr(route->path, format("{%s}", name)) != NULL,
               "%s lacks %s", route->path, name);
        ++*(is_option ? &in_query : &in_path);
    }
    while (route->options && route->options[options])
        options++;
    for (const char *next = route->path; *next; next++)
        placeholders += *next == '{';
    expect(in_query == options && in_path == placeholders, "%s has more", route->path);
}

TEST(the_routes_and_their_parameters_are_those_described) {
    size_t count = 0;
    for (const Route *route = routes; route->path; route++, count++) {
        json_t *operation = api_operation(route->method, route->path);
        expect(operation, "%s %s is not described", route->method, route->path);
        expect_same_parameters(route, operation);
    }
    assert_int_equal(count, operation_count());
}

TEST(an_answer_that_strays_from_its_schema_is_noticed) {
    json_t *schema = parse("{`$ref`: `#/components/schemas/FileReference`}");
    const char *sound = format("{`digest`: `%040d`, `bytes`: 1}", 0);
    assert_null(schema_fault(schema, parse(sound), ""));
    for (const char *const *change =
             NAMES("{`more`: 1}", "{`bytes`: null}", "{`bytes`: 1.5}", "{`digest`: `0`}");
         *change; change++) {
        json_t *value = parse(sound);
        merge_patch(value, parse(*change));
        assert_non_null(schema_fault(schema, value, ""));
    }
}

static void store_captured_set(void) {
    const char *kernel =
        variant_of("tests/fixtures/python", "{`files`: [`calls.json`], `shortlist`: [{}]}");
    write_file(format("%s/calls.json", kernel),
               "{\"fingerprint\": \"f\", \"calls\": [{\"key\": {}}]}");
    made_start(kernel, "captured/scaled");
    made_row(made_target("CPU", 0, 2, ""), "", 1, 0)->trial.shortlisted = true;
    made_store();
}

TEST(every_operation_answers_as_described) {
    site_open((WebSettings){0});
    made_start("examples/saxpy", "local");
    made_row(made_target("CPU", 0, 2, ""), "", 1, 0);
    made_store();
    succeed("release", "v1", "local");
    made_start("examples/saxpy", "set/saxpy");
    made_row(made_target("CPU", 0, 2, ""), "", 1, 0);
    made_store();
    assert_int_equal(json_array_size(json_object_get(site_get("sets/set"), "formats")), 0);
    expect_reply(site_call("GET", "sets/set/export?format=triton", NULL), 400, "is not from");
    expect_reply(site_call("GET", "sets/set/export?format=csv", NULL), 400, "is for one kernel");
    store_captured_set();
    expect_members(site_get("sets/captured"), "{`formats`: [`triton`]}");
    expect_members(site_get("sets/captured/export?format=triton"), "{`tiletune_triton_table`: 1}");
    json_t *submission = site_submission("examples/saxpy", "{`name`: `a`, `deadline`: 60}");
    site_call("POST", "campaigns", submission);
    json_t *spec = json_object_get(json_object_get(submission, "parcel"), "spec");
    json_t *target = json_array_get(json_object_get(site_get("campaigns/local"), "targets"), 0);
    for (const char *const *path =
             NAMES("/healthz", "/metrics", "campaigns", "campaigns/a/package", "releases",
                   "workers", "session", "campaigns/local/export", "releases/v1/export",
                   format("campaigns/local/targets/%lld/rows", json_integer_at(target, "id")),
                   format("files/%s/pieces/0", json_text_at(spec, "digest")));
         *path; path++)
        site_get(*path);
    for (const char *const *path =
             NAMES("events", "kernels", "formats", "overview", "best",
                   "compare?a=campaign:local&b=release:v1", "campaigns/local/overview",
                   "campaigns/local/results", "campaigns/local/roofline",
                   format("campaigns/local/trials/%lld",
                          json_integer_value(site_value("SELECT min(id) FROM measurements"))));
         *path; path++)
        site_get(*path);
    for (const char *const *view = NAMES("winner", "history", "points", "importance",
                                         "heatmap?x=TILE&y=UNROLL", "failures", "trials");
         *view; view++)
        site_get(format("campaigns/local/targets/%lld/%s", json_integer_at(target, "id"), *view));
    assert_true(json_equal(site_get("openapi.json"), api_description()));
    json_t *manifest = site_get("releases/v1");
    json_object_set_new(manifest, "release", json_string("v2"));
    site_call("POST", "releases", manifest);
    site_call("POST", "files/missing", parse(format("{`files`: {`%040d`: 1}}", 0)));
    for (const char *const *action = NAMES("pause", "resume", "cancel"); *action; action++)
        site_call("POST", format("campaigns/a/%s", *action), NULL);
    site_call("DELETE", "campaigns/a", NULL);
    assert_int_equal(json_array_size(site.answered), operation_count());
    site_close();
}

static void wait_for_reply(const char *path, const char *text) {
    Reply reply;
    for (double until = clock_now() + 90;
         !strstr((reply = site_call("GET", path, NULL)).body, text); clock_sleep(0.05))
        expect(clock_now() < until, "%s never came in:\n%s", text, reply.body);
}

TEST(what_a_real_coordinator_writes_is_as_described) {
    site_open((WebSettings){0});
    Server server = start_server(NO_OPTIONS);
    site_submit("examples/saxpy",
                "{`name`: `first`, `shapes`: [{`n`: 100}], `orders`: {`trials`: 2}}");
    start_worker(server, "node", "--device", "cpu");
    wait_for_reply("campaigns/first", "\"state\": \"done\"");
    wait_for_reply("workers", "\"node");
    wait_for_reply("/metrics", "tiletune_trials_total{");
    succeed("release", "nightly", "first", "--no-base");
    site_submit("examples/saxpy", "{`name`: `second`, `shapes`: [{`n`: 100}, {`n`: 200}],"
                                  " `orders`: {`trials`: 2, `baseline`: `nightly`}}");
    site_submit("examples/saxpy",
                "{`name`: `third`, `deadline`: 1, `orders`: {`devices`: [`H100`]}}");
    wait_for_reply("campaigns/second", "\"exit_status\": 0");
    wait_for_reply("campaigns/second", "\"verdict\": \"new\"");
    wait_for_reply("campaigns/third", "\"why\"");
    for (const char *const *path = NAMES("overview", "campaigns/second/overview", "best"); *path;
         path++)
        site_get(*path);
    stop_server(server);
    site_close();
}

TEST(what_is_not_described_is_refused) {
    site_open((WebSettings){0});
    for (const char *const *path =
             NAMES("/nothing", "/api/v2/campaigns", "campaigns/", "campaigns/a/b");
         *path; path++)
        expect_reply(site_call("GET", *path, NULL), 404, "nothing is at");
    Reply reply = site_call("PUT", "campaigns", NULL);
    expect_reply(reply, 405, "not PUT");
    expect_text(reply.headers, "Allow: GET, POST");
    expect_reply(site_call("GET", "campaigns?limt=1", NULL), 400, "\"limit\"");
    for (const char *const *query =
             NAMES("limit=0", "limit=1001", "limit", "after=-1", "after=99999999999999999999");
         *query; query++)
        expect_reply(site_call("GET", format("campaigns?%s", *query), NULL), 400, "not an integer");
    site_close();
}

RUN_TESTS(T(the_routes_and_their_parameters_are_those_described),
          T(an_answer_that_strays_from_its_schema_is_noticed),
          T(every_operation_answers_as_described),
          T(what_a_real_coordinator_writes_is_as_described), T(what_is_not_described_is_refused))
