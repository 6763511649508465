// Submitting campaigns and their files, and changing their states.
#include "core/device/backend_traits.h"
#include "db/campaigns.h"
#include "db/files.h"
#include "tests/support/web_site.h"
#include "web/api_reading.h"

#define SAXPY "examples/saxpy"
#define GRID "tests/fixtures/grid"
#define RECORDING "tests/fixtures/recordings/attention-H100.json.gz"

static Error error;

static json_int_t count_of(const char *table) {
    return json_integer_value(site_value(format("SELECT count(*) FROM %s", table)));
}

static json_int_t epoch(void) {
    return json_integer_value(site_value("SELECT epoch FROM campaigns"));
}

static void measure_something(void) {
    site_sql(
        "WITH target AS (INSERT INTO targets (campaign_id, key, shape, device)"
        "    SELECT id, '', '{}', '{\"name\": \"\", \"arch\": \"\", \"capability\": 0,"
        "        \"sm_count\": 1, \"max_shared\": 0, \"compiler\": \"\", \"driver\": \"\"}'"
        "    FROM campaigns RETURNING id)"
        " INSERT INTO measurements (target_id, config, config_key, stage, round, status,"
        "     message, details) SELECT id, '{}', '', 'search', 0, 'crash', '', '{}' FROM target");
}

TEST(a_submission_is_stored_with_its_defaults) {
    site_open((WebSettings){0});
    json_t *first = expect_reply(site_submit(SAXPY, "{}"), 201, "\"name\": \"saxpy-2"),
           *second = expect_reply(site_submit(SAXPY, "{`shapes`: [{`n`: 1e3}], `deadline`: 600,"
                                                     " `seed`: 9223372036854775807}"),
                                  201, "");
    assert_string_not_equal(json_text_at(first, "name"), json_text_at(second, "name"));
    expect_members(first, "{`state`: `queued`, `strategy`: `auto`, `seed`: 0, `deadline`: null}");
    expect_members(second, "{`shapes`: [{`n`: 1000}], `seed`: 9223372036854775807}");
    assert_true(json_number_value(site_value("SELECT extract(epoch FROM max(deadline - "
                                             "submitted_at)) FROM submissions")) == 600);
    assert_int_equal(count_of("submission_files"), 2 * 3);
    const char *kernels[] = {SAXPY, GRID, RECORDING}, *backends[] = {"c", "cuda", "replay"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        TimingMode usual = {.cold = backend_traits_named(backends[i])->times_cold};
        assert_string_equal(json_text_at(site_submit(kernels[i], "{}").json, "timing"),
                            timing_mode_name(usual));
    }
    expect_reply(site_submit(RECORDING, "{`orders`: {`pace`: 0.25}}"), 201, "\"pace\": 0.25");
    site_close();
}

TEST(a_bad_submission_is_explained_and_stores_nothing) {
    static const char *const cases[][2] = {
        {"{`name`: ``}", "1 to 200 bytes"},
        {"{`name`: `a\\nb`}", "printable"},
        {"{`name`: `.`}", "no browser keeps"},
        {"{`name`: `..`}", "no browser keeps"},
        {"{`name`: 1}", "\"name\" must be a string"},
        {"{`trials`: 1}", "unknown member \"trials\""},
        {"{`parcel`: null}", "a parcel needs"},
        {"{`parcel`: {`files`: {`saxpy.c`: null}}}", "lacks the source"},
        {"{`parcel`: {`spec`: {`bytes`: 1}}}", "has not been uploaded"},
        {"{`shapes`: []}", "a list of 1 to"},
        {"{`shapes`: [1]}", "shapes[0]: expected an object"},
        {"{`shapes`: [{`m`: 1}]}", "shapes[0]: unknown shape key \"m\""},
        {"{`shapes`: [{`n`: `x`}]}", "n must be a number"},
        {"{`shapes`: [{`n`: [1]}]}", "n must be a number"},
        {"{`shapes`: [{`n`: 1}, {`n`: 1.0}]}", "shapes[1] repeats"},
        {"{`strategy`: `randm`}", "\"random\""},
        {"{`seed`: -1}", "\"seed\""},
        {"{`seed`: 1.5}", "\"seed\""},
        {"{`timing`: `tepid`}", "unknown timing mode"},
        {"{`timing`: `warm-graph`}", "only CUDA"},
        {"{`max_error`: -1}", "\"max_error\""},
        {"{`max_error`: `1`}", "\"max_error\""},
        {"{`deadline`: 0}", "\"deadline\""},
        {"{`deadline`: 1e300}", "\"deadline\""},
        {"{`orders`: {`share`: 0}}", "\"share\""},
        {"{`orders`: {`pace`: 1}}", "only for a recording"},
        {"{`orders`: {`baseline`: `v0`}}", "baseline: unknown release \"v0\""},
        {"{`orders`: {`baseline`: `of grid`}}", "a release of grid, not of saxpy"}};
    site_open((WebSettings){0});
    site_sql("INSERT INTO releases (name, kernel, row_count, manifest)"
             " VALUES ('of grid', 'grid', 1, '{\"kernel\": \"grid\"}')");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_reply(site_submit(SAXPY, cases[i][0]), 400, cases[i][1]);
    expect_reply(site_submit(RECORDING, "{`timing`: `cold`}"), 400, "taken already");
    json_t *escaping = site_submission(SAXPY, "{}"),
           *descriptor = json_object_get(escaping, "parcel");
    json_object_set(json_object_get(descriptor, "files"), "a/../../b",
                    json_object_get(descriptor, "spec"));
    expect_reply(site_call("POST", "campaigns", escaping), 400, "not a plain relative path");
    assert_int_equal(count_of("campaigns"), 0);
    site_close();
}

TEST(submitting_again_resumes_unless_what_is_pinned_has_changed) {
    site_open((WebSettings){0});
    site_sql("INSERT INTO releases (name, kernel, row_count, manifest) SELECT 'v' || n, 'saxpy', 1,"
             "    '{\"kernel\": \"saxpy\"}' FROM generate_series(1, 2) AS n");
    expect_reply(site_submit(SAXPY, "{`name`: `a`, `seed`: 4}"), 201, "");
    expect_reply(site_submit(SAXPY, "{`name`: `a`, `seed`: 5, `orders`: {`baseline`: `v1`}}"), 201,
                 "\"seed\": 5");
    measure_something();
    site_sql("UPDATE submissions SET state = 'failed', spent = 9, ended_at = now(),"
             "    exit_status = 1, message = 'm', report = '{\"best\": []}', deadline = now()");
    json_int_t before = epoch();
    expect_reply(site_submit(SAXPY, "{`name`: `a`, `seed`: 6}"), 409, "--seed was 5 and is now 6");
    expect_reply(site_submit(SAXPY, "{`name`: `a`, `orders`: {`baseline`: `v2`}}"), 409,
                 "--baseline was \"v1\" and is now \"v2\"");
    expect_reply(site_submit(variant_of(SAXPY, "{`flags`: [`-O1`]}"), "{`name`: `a`}"), 409,
                 "\"flags\" is new");
    assert_int_equal(epoch(), before);
    json_t *resumed = expect_reply(
        site_submit(SAXPY, "{`name`: `a`, `max_error`: 0.5, `orders`: {`trials`: 7}}"), 200, "");
    expect_members(resumed, "{`state`: `queued`, `seed`: 5, `max_error`: 0.5, `spent`: 0,"
                            " `ended_at`: null, `exit_status`: null, `message`: ``, `report`: {},"
                            " `deadline`: null}");
    assert_true(json_number_at(resumed, "max_error") == 0.5);
    expect_members(json_object_get(resumed, "orders"), "{`trials`: 7, `baseline`: `v1`}");
    assert_true(epoch() > before && count_of("measurements") == 1);
    site_close();
}

TEST(each_change_of_state_fences_the_coordinator) {
    static const struct {
        const char *from, *action, *to;
    } cases[] = {{"queued", "pause", "paused"},      {"running", "pause", "paused"},
                 {"paused", "pause", "paused"},      {"paused", "resume", "queued"},
                 {"running", "resume", "running"},   {"done", "pause", NULL},
                 {"cancelled", "resume", NULL},      {"failed", "cancel", NULL},
                 {"running", "cancel", "cancelled"}, {"cancelled", "cancel", "cancelled"}};
    site_open((WebSettings){0});
    site_submit(SAXPY, "{`name`: `a`}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        site_sql(format("UPDATE submissions SET state = '%s'", cases[i].from));
        json_int_t before = epoch();
        expect_reply(site_call("POST", format("campaigns/a/%s", cases[i].action), NULL),
                     cases[i].to ? 200 : 409,
                     cases[i].to ? format("\"state\": \"%s\"", cases[i].to) : "it has ended");
        assert_int_equal(epoch() - before,
                         cases[i].to && !string_equal(cases[i].from, cases[i].to));
    }
    expect_members(site_get("campaigns/a"), "{`exit_status`: 1, `message`: `it was cancelled`}");
    expect_reply(site_call("POST", "campaigns/b/pause", NULL), 404, "unknown campaign \"b\"");
    site_close();
}

TEST(a_name_is_the_fleets_or_tunes) {
    site_open((WebSettings){0});
    site_submit(SAXPY, "{`name`: `fleet's`}");
    expect_refusal(tiletune("tune", SAXPY, "--name", "fleet's"), 2, "belongs to the fleet");
    assert_true(campaigns_discard_if_empty(site.database, "fleet's", &error));
    site_get("campaigns/fleet%27s");
    succeed("tune", SAXPY, "--name", "mine", "--trials", "1", "--shape", "n=100");
    expect_members(site_get("campaigns/mine"), "{`state`: `local`, `orders`: null}");
    expect_reply(site_submit(SAXPY, "{`name`: `mine`}"), 409, "belongs to `tune`");
    expect_reply(site_call("POST", "campaigns/mine/pause", NULL), 409, "belongs to `tune`");
    bool locked;
    assert_true(campaigns_lock_name(site.database, "mine", &locked, &error) && locked &&
                campaigns_lock_name(site.database, "starting", &locked, &error) && locked);
    expect_reply(site_call("DELETE", "campaigns/mine", NULL), 409, "is being tuned");
    expect_reply(site_submit(SAXPY, "{`name`: `starting`}"), 409, "is being tuned");
    site_sql("SELECT pg_advisory_unlock_all()");
    expect_reply(site_call("DELETE", "campaigns/mine", NULL), 200, "mine");
    assert_int_equal(count_of("measurements"), 0);
    site_close();
}

TEST(odd_names_survive_the_url_and_the_pages) {
    const char *const *names =
        NAMES("a/b", "a+b", "a b", "100%", "%2F", "why?x=1&y#z", "../.", "\xc3\xa9'\\", "a/pause");
    site_open((WebSettings){0});
    json_t *submission = site_submission(SAXPY, "{}");
    const char *after = "0";
    for (const char *const *name = names; *name; name++) {
        json_object_set_new(submission, "name", json_string(*name));
        expect_reply(site_call("POST", "campaigns", submission), 201, "");
        json_t *shown = site_get(format("campaigns/%s", keep(api_escape(*name))));
        assert_string_equal(json_text_at(shown, "name"), *name);
    }
    for (const char *const *name = names; *name; name++) {
        json_t *page = site_get(format("campaigns?limit=1&after=%s", after));
        assert_string_equal(json_text_at(json_array_get(json_object_get(page, "items"), 0), "name"),
                            *name);
        after = json_text_at(page, "next");
    }
    assert_string_equal(after, "");
    assert_string_equal(json_text_at(site_get("campaigns/a+b"), "name"), "a+b");
    for (const char *const *bad = NAMES("100%", "%4", "a%00b", "%ff", "\xff"); *bad; bad++)
        expect_reply(site_call("GET", format("campaigns/%s", *bad), NULL), 400, "percent-encoded");
    site_close();
}

static Reply put(const char *digest, size_t bytes, int piece, const char *content, size_t length) {
    return site_send("PUT", format("files/%s/pieces/%d?bytes=%zu", digest, piece, bytes), content,
                     length);
}

static bool is_missing(const char *digest, size_t bytes) {
    json_t *asked = parse(format("{`files`: {`%s`: %zu}}", digest, bytes));
    return strstr(site_call("POST", "files/missing", asked).body, digest);
}

TEST(a_file_is_complete_only_when_it_hashes_to_its_digest) {
    enum { BYTES = PIECE_BYTES + 3 };
    site_open((WebSettings){0});
    char *content = (char *)keep(allocate(BYTES, 1));
    for (size_t i = 0; i < BYTES; i++)
        content[i] = (char)(i % 251);
    Digest whole = hash_bytes(content, BYTES), empty = hash_bytes("", 0);
    const char *tail = content + PIECE_BYTES, *first = format("files/%s/pieces/0", whole.hex);
    expect_reply(put(whole.hex, BYTES, 0, content, PIECE_BYTES), 200, "false");
    expect_reply(site_call("GET", first, NULL), 404, "no piece 0");
    expect_reply(put(whole.hex, BYTES, 1, "bad", 3), 400, "do not hash to it");
    assert_int_equal(count_of("file_pieces"), 0);
    expect_reply(put(whole.hex, BYTES, 1, tail, 2), 400, "must have 3 bytes");
    expect_reply(put(whole.hex, BYTES, 2, tail, 3), 400, "pieces 0 to 1");
    expect_reply(put(whole.hex, LARGEST_UPLOAD + 1, 0, content, PIECE_BYTES), 400, "4 GiB");
    expect_reply(put("passwd", 3, 0, tail, 3), 400, "not a digest");
    expect_reply(put(whole.hex, BYTES + 1, 0, content, PIECE_BYTES), 200, "false");
    for (int twice = 0; twice < 2; twice++)
        expect_reply(put(whole.hex, BYTES, 1, tail, 3), 200, "false");
    assert_true(is_missing(whole.hex, BYTES));
    expect_reply(put(whole.hex, BYTES, 0, content, PIECE_BYTES), 200, "true");
    assert_false(is_missing(whole.hex, BYTES));
    expect_reply(put(whole.hex, BYTES, 1, "bad", 3), 200, "true");
    expect_reply(put(whole.hex, 3, 0, "bad", 3), 400, "bytes, not 3");
    assert_int_equal(site_call("GET", first, NULL).length, PIECE_BYTES);
    AUTO_TEXT Text stored = {0};
    assert_true(files_read(site.database, whole.hex, &stored, &error) && stored.length == BYTES);
    assert_memory_equal(stored.bytes, content, BYTES);
    expect_reply(put(empty.hex, 0, 0, "", 0), 200, "true");
    expect_reply(site_call("GET", format("files/%s/pieces/0", empty.hex), NULL), 200, "");
    site_close();
}

TEST(files_go_when_nothing_uses_them) {
    site_open((WebSettings){0});
    site_submit(SAXPY, "{`name`: `a`}");
    site_submit(variant_of(SAXPY, "{`max_error`: 0.5}"), "{`name`: `b`}");
    site_submission(GRID, "{}");
    assert_int_equal(count_of("files"), 3 + 1 + 2);
    site_call("DELETE", "campaigns/a", NULL);
    assert_true(files_drop_abandoned(site.database, &error));
    assert_int_equal(count_of("files"), 3 + 2);
    site_sql("UPDATE files SET touched_at = now() - interval '25 hours'");
    assert_true(files_drop_abandoned(site.database, &error));
    assert_int_equal(count_of("files"), 3);
    site_call("DELETE", "campaigns/b", NULL);
    assert_int_equal(count_of("file_pieces"), 0);
    site_close();
}

RUN_TESTS(T(a_submission_is_stored_with_its_defaults),
          T(a_bad_submission_is_explained_and_stores_nothing),
          T(submitting_again_resumes_unless_what_is_pinned_has_changed),
          T(each_change_of_state_fences_the_coordinator), T(a_name_is_the_fleets_or_tunes),
          T(odd_names_survive_the_url_and_the_pages),
          T(a_file_is_complete_only_when_it_hashes_to_its_digest),
          T(files_go_when_nothing_uses_them))
