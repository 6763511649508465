// Reading results and tables through the API, and storing releases.
#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/status.h"
#include "export/formats.h"
#include "tests/support/made_results.h"
#include "tests/support/result_files.h"
#include "tests/support/web_site.h"
#include "web/api_reading.h"

static Error error;

static void store_grid(void) {
    made_start("tests/fixtures/grid", "grid");
    Target *target = made_target("H100", 90, 132, "");
    made_row(target, "TILE=16", 1, 0.05);
    made_row(target, "TILE=2", 0.1 + 2.2, 0.001);
    made_row(target, "", 3, 0.5)->stage = STAGE_SEARCH;
    made_row(made_target("A100", 80, 108, "m=64,dtype=f32"), "TILE=2", 4, 0.01);
    made_store();
}

// Search trials of the first target, each with a configuration of its own.
static void store_trials(int count) {
    site_sql(format(
        "INSERT INTO measurements (target_id, config, config_key, stage, round, status, ms, error,"
        "    message, details, worker)"
        " SELECT (SELECT min(id) FROM targets), json_build_object('TILE', n), md5(n::text),"
        "    'search', 0, 'ok', n / 7.0, 0, '', '{}', 'node' FROM generate_series(1, %d) AS n",
        count));
    site_sql("UPDATE targets SET last_trial = (SELECT max(id) FROM measurements WHERE target_id = "
             "targets.id AND stage = 'search') WHERE id = (SELECT min(id) FROM targets)");
}

// `statement`, if any, runs once: before the second page of rows.
static json_t *get(void *statement, const char *target, Error *unused) {
    (void)unused;
    const char **pending = statement;
    if (pending && *pending && strstr(target, "after=")) {
        site_sql(*pending);
        *pending = NULL;
    }
    return json_incref(site_get(target));
}

static void expect_same_results(const Results *read, const Results *stored) {
    assert_true(json_equal(keep_json(results_to_json(read)), keep_json(results_to_json(stored))));
    assert_true(json_equal(keep_json(package_to_json(read->campaign.package)),
                           keep_json(package_to_json(stored->campaign.package))));
    assert_true(read->campaign.max_error == stored->campaign.max_error);
    for (size_t i = 0; i < stored->target_count; i++) {
        const Target *a = &read->targets[i], *b = &stored->targets[i];
        assert_true(a->id == b->id && a->searched_since_final == b->searched_since_final &&
                    device_same_model(&a->device, &b->device));
        for (size_t j = 0; j < b->row_count; j++)
            assert_true(a->rows[j].id == b->rows[j].id && a->rows[j].stage == b->rows[j].stage &&
                        a->rows[j].search_ms == b->rows[j].search_ms);
    }
}

TEST(a_client_rebuilds_the_stored_results_even_as_a_final_round_ends) {
    site_open((WebSettings){0});
    store_grid();
    store_trials(LARGEST_PAGE + 100);
    const char *meanwhile[] = {
        NULL, "INSERT INTO measurements (target_id, config, config_key, stage, round, status, ms,"
              "    error, message, details)"
              " SELECT target_id, config, config_key, 'final', 2, 'ok', 0.5, 0, '', '{}'"
              " FROM measurements WHERE worker = 'node' ORDER BY config_key LIMIT 1"};
    for (size_t i = 0; i < COUNT_OF(meanwhile); i++) {
        Results read, stored = {0};
        expect(api_read_results(get, &meanwhile[i], "grid", true, &read, &error) &&
                   campaigns_find(site.database, "grid", &stored.campaign, &error) &&
                   measurements_load_targets(site.database, &stored, true, &error),
               "%s", error.message);
        assert_int_equal(read.targets->row_count, LARGEST_PAGE + 103);
        assert_int_equal(read.targets->searched_since_final, i == 0);
        expect_same_results(&read, &stored);
        results_free(&read);
        results_free(&stored);
    }
    expect_reply(site_call("GET", "campaigns/grid/targets/0/rows", NULL), 404, "no target 0");
    site_close();
}

static json_int_t measurements_read(void) {
    return json_integer_value(
        site_value("SELECT seq_tup_read + idx_tup_fetch + ("
                   "    SELECT sum(pg_stat_get_xact_tuples_returned("
                   "        indexrelid)) FROM pg_index WHERE indrelid = relid)"
                   " FROM pg_stat_xact_user_tables"
                   " WHERE relname = 'measurements'"));
}

TEST(a_page_reads_only_its_own_measurements_and_a_status_none) {
    site_open((WebSettings){0});
    store_grid();
    store_trials(20000);
    int64_t target = json_integer_value(site_value("SELECT min(id) FROM targets"));
    for (int pass = 0; pass < 3; pass++) {
        if (pass == 2) { // a target that the statistics know nothing of
            site_sql("INSERT INTO targets (campaign_id, key, shape, device) SELECT campaign_id, "
                     "'new', shape, device FROM targets ORDER BY id LIMIT 1;"
                     "UPDATE measurements SET target_id = (SELECT max(id) FROM targets) WHERE "
                     "worker = 'node'");
            target = json_integer_value(site_value("SELECT max(id) FROM targets"));
        }
        site_sql("BEGIN");
        json_int_t before = measurements_read();
        assert_true(keep_json(status_campaigns(site.database, 0, 10, &error)) &&
                    keep_json(status_campaign(site.database, "grid", &error)) &&
                    keep_json(status_totals(site.database, &error)));
        assert_int_equal(measurements_read(), before);
        json_t *rows = keep_json(status_rows(site.database, target, "8", 10, &error));
        assert_true(keep_json(status_target(site.database, "grid", target, &error)));
        assert_int_equal(json_array_size(rows), 10);
        assert_string_equal(json_text_at(json_array_get(rows, 0), "worker"), "node");
        assert_in_range(measurements_read() - before, 10, 500);
        site_sql("COMMIT; ANALYZE");
    }
    site_close();
}

static void expect_export(const char *path, Run command) {
    Reply reply = site_call("GET", path, NULL);
    expect_reply(reply, 200, "");
    assert_string_equal(reply.body, command.out);
}

TEST(exports_are_the_commands_bytes) {
    site_open((WebSettings){0});
    store_grid();
    succeed("release", "v/1", "grid");
    for (const char *const *form = NAMES("header", "json", "csv", "python"); *form; form++) {
        expect_export(format("campaigns/grid/export?format=%s", *form),
                      succeed("export", "grid", "--format", *form));
        expect_export(format("releases/v%%2F1/export?format=%s&max_error=1e-2", *form),
                      succeed("export", "--release=v/1", "--format", *form, "--max-error=1e-2"));
    }
    expect_export("campaigns/grid/export?max_error=0.002&max_error=1e+0&prefix=p",
                  succeed("export", "grid", "--max-error=0.002", "--max-error=1", "--prefix=p"));
    expect_export("releases/v%2F1/export", succeed("export", "--release=v/1"));
    static const struct {
        const char *path;
        int status;
        const char *cause;
    } refusals[] = {{"campaigns/grid/export?max_error=0", 422, "nothing to export"},
                    {"campaigns/grid/export?max_error=nan", 400, "not a number"},
                    {"campaigns/grid/export?format=xml", 400, "unknown format"},
                    {"campaigns/grid/export?format=csv&format=csv", 400, "twice"},
                    {"campaigns/grid/export?format=csv&prefix=p", 400, "for a header"},
                    {"campaigns/grid/export?prefix=1", 400, "identifier"},
                    {"campaigns/grid/export?allow_replayed=yes", 400, "true or false"},
                    {"campaigns/grit/export", 404, "\"grid\""},
                    {"releases/v2/export", 404, "unknown release"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        expect_reply(site_call("GET", refusals[i].path, NULL), refusals[i].status,
                     refusals[i].cause);
    site_close();
}

TEST(replayed_rows_are_exported_and_released_only_on_request) {
    site_open((WebSettings){0});
    succeed("tune", "tests/fixtures/recordings/attention-H100.json.gz", "--name=r", "--trials=20",
            "--strategy=random", "--max-error=1");
    expect_reply(site_call("GET", "campaigns/r/export", NULL), 422, "replays a recording");
    expect_export("campaigns/r/export?allow_replayed=true",
                  succeed("export", "r", "--allow-replayed"));
    succeed("release", "replayed", "r", "--allow-replayed");
    json_t *manifest = site_get("releases/replayed");
    json_object_set_new(manifest, "release", json_string("replayed again"));
    expect_reply(site_call("POST", "releases", manifest), 201, "replayed again");
    site_close();
}

TEST(an_import_is_marked_and_is_exported_only_on_request) {
    site_open((WebSettings){0});
    succeed("import", write_file("i.json", cache_text("`1,x`: {`a`: 1, `b`: `x`, `time`: 2}}}")));
    json_t *campaign = site_get("campaigns/i");
    const char *target =
        format("campaigns/i/targets/%lld", json_integer_value(at(campaign, "targets.0.id")));
    json_int_t trial = json_integer_value(at(site_get(format("%s/winner", target)), "winner.id"));
    expect_members(campaign, "{`state`: `local`, `origin`: `imported`}");
    expect_members(site_get("campaigns/i/overview"), "{`state`: `done`, `origin`: `imported`}");
    expect_members(site_get(format("campaigns/i/trials/%lld", trial)),
                   "{`origin`: `imported`, `command`: null}");
    for (const char *const *list = NAMES("campaigns", "overview", "best"); *list; list++)
        assert_string_equal(column(at(site_get(*list), "items"), "origin"), "imported");
    for (const char *const *view = NAMES("rows", "history", "points", "importance",
                                         "heatmap?x=a&y=b", "failures", "trials");
         *view; view++)
        site_get(format("%s/%s", target, *view));
    expect_reply(site_call("GET", "campaigns/i/export", NULL), 422, "was imported");
    expect_export("campaigns/i/export?allow_replayed=true",
                  succeed("export", "i", "--allow-replayed"));
    succeed("release", "imported", "i", "--allow-replayed");
    expect_members(at(site_get("compare?a=campaign:i&b=release:imported"), "b"),
                   "{`origin`: `imported`}");
    expect_reply(site_call("POST", "campaigns/i/resume", NULL), 409, "was imported");

    const char *space = json_text_at(site_get("campaigns/i/package"), "recording");
    Digest digest = hash_bytes(space, strlen(space));
    site_send("PUT", format("files/%s/pieces/0?bytes=%zu", digest.hex, strlen(space)), space,
              strlen(space));
    expect_reply(site_submit(sandbox("i.json"),
                             format("{`parcel`: {`recording`: {`digest`: `%s`, `bytes`: %zu}}}",
                                    digest.hex, strlen(space))),
                 400, "nothing to run");
    site_close();
}

static int answer(const char *method, const char *target, const json_t *body) {
    AUTO_TEXT Text text = {0};
    if (body)
        text_add_json(&text, body, 0);
    ApiResponse response = api_answer(site.database, &(ApiRequest){method, target, .body = &text});
    text_free(&response.body);
    return response.status;
}

// Gives 1 if it is refused. Otherwise every format must export it, or say why not.
static int try_release(json_t *manifest) {
    static int count;
    const char *name = format("damaged-%d", ++count);
    json_auto_t *named = json_copy(manifest);
    json_object_set_new(named, "release", json_string(name));
    int status = answer("POST", API_ROOT "/releases", named);
    expect(status == 201 || status == 400, "%d for %s", status, keep(json_to_line(named)));
    for (const char *const *form = NAMES("header", "csv", "python"); status == 201 && *form; form++)
        assert_in_range(
            answer("GET", format(API_ROOT "/releases/%s/export?format=%s", name, *form), NULL), 200,
            422);
    return status == 400;
}

// Spoils each member below `part` in turn, and counts the refusals.
static int damage(json_t *manifest, json_t *part) {
    json_t *others = parse("[null, `x`, -1, [{}]]"), *other;
    json_auto_t *members = json_is_object(part) ? json_copy(part) : NULL;
    int refused = json_array_size(part) ? damage(manifest, json_array_get(part, 0)) : 0;
    const char *key;
    size_t index;
    json_t *sound;
    json_object_foreach (members, key, sound) {
        json_array_foreach (others, index, other) {
            json_object_set(part, key, other);
            refused += try_release(manifest);
        }
        json_object_del(part, key);
        refused += try_release(manifest);
        json_object_set(part, key, sound);
        refused += string_equal(key, "fingerprint") ? 0 : damage(manifest, sound);
    }
    return refused;
}

TEST(a_release_is_checked_before_it_is_stored_for_good) {
    site_open((WebSettings){0});
    store_grid();
    succeed("release", "sound", "grid", "--no-base", "--alias", "H200=H100");
    json_t *manifest = site_get("releases/sound");
    expect_reply(site_call("POST", "releases", manifest), 409, "never changes");
    static const char *const cases[][2] = {
        {"{`release`: ``}", "a release's name"},
        {"{`package`: null}", "\"package\" is missing"},
        {"{`kernel`: `other`}", "not that of its package"},
        {"{`rows`: []}", "no rows"},
        {"{`max_errors`: [0.1, 0.2]}", "must fall"},
        {"{`rows`: [{`target`: 0, `config`: {}, `ms`: 1, `error`: 0}]}",
         "targets[0]: TILE must be a number"},
        {"{`tiletune_table`: 99}", "a newer tiletune"}};
    json_object_set_new(manifest, "release", json_string("copy"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *changed = keep_json(json_deep_copy(manifest));
        merge_patch(changed, parse(cases[i][0]));
        expect_reply(site_call("POST", "releases", changed), 400, cases[i][1]);
    }
    expect_reply(site_call("POST", "releases", manifest), 201, "\"rows\": 3");
    assert_true(json_equal(site_get("releases/copy"), manifest));
    site_sql("SET synchronous_commit = off");
    assert_true(damage(manifest, manifest) > 100);
    json_t *all = keep_json(api_read_list(get, NULL, API_ROOT "/releases", &error));
    assert_true(json_equal(
        json_array_get(json_object_get(site_get("releases?after=2&limit=1"), "items"), 0),
        json_array_get(all, 2)));
    site_close();
}

RUN_TESTS(T(a_client_rebuilds_the_stored_results_even_as_a_final_round_ends),
          T(a_page_reads_only_its_own_measurements_and_a_status_none),
          T(exports_are_the_commands_bytes), T(an_import_is_marked_and_is_exported_only_on_request),
          T(replayed_rows_are_exported_and_released_only_on_request),
          T(a_release_is_checked_before_it_is_stored_for_good))
