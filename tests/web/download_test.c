// Results are sent while they are read, and are the bytes that `results` writes from memory.
#include <unistd.h>

#include "core/campaign/ranking.h"
#include "core/device/random.h"
#include "core/space/space.h"
#include "db/results.h"
#include "export/results.h"
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"

static Error error;

// Few distinct times and errors, so that many rows tie. The first is the default.
static void add_rows(Target *target, size_t count, size_t finalists, Bits seed) {
    for (size_t i = 0; i < count; i++) {
        Bits bits = random_bits(seed, i);
        double ms = (double)(1 + bits % 23),
               trial_error = pow(0.3, (double)((bits >> 8) % 5) + ms / 4);
        Row *row = made_row(target, "", ms, trial_error);
        json_decref(row->config);
        row->config = space_config(made.campaign.package->spec, i);
        row->stage = i >= count - finalists ? STAGE_FINAL : STAGE_SEARCH;
        if ((bits >> 16) % 9 == 0)
            trial_fail(&row->trial, (Status)(STATUS_WRONG + (bits >> 24) % 5), "a \"fault\",\n%zu",
                       i);
    }
}

static void store(const char *name, size_t shapes, size_t rows) {
    made_start("bench/synthetic/kernel.json", name);
    for (size_t i = 0; i < shapes; i++) {
        Target *target = made_target("CPU", 0, i == 2 ? 2 : 1, format("m=%zu", i + 1));
        add_rows(target, rows, i % 2 ? rows / 3 : 0, i);
    }
    made_store();
}

static const char *written_from_memory(const char *name, const char *format_name) {
    Results results = {0};
    Text text = {0};
    expect_done(results_load(site.database, name, &results, &error));
    ranking_mark_frontiers(&results);
    expect_done(
        results_write(results_format_find(format_name, &error), &results, false, &text, &error));
    results_free(&results);
    return keep(text_take(&text));
}

static Run download(const char *path) {
    const char *header = write_file("header", format("Authorization: Bearer %s", site.token));
    return run_program("curl", "-sS", "-D", sandbox("headers"), "-H", format("@%s", header),
                       format("%s" API_ROOT "/%s", web_server_url(site.server), path));
}

TEST(a_streamed_download_is_what_would_be_written_from_memory) {
    site_open((WebSettings){0});
    store("deep", 3, 700);
    store("wide", 210, 4); // more targets than are looked at at once
    store("empty", 1, 0);
    for (const char *const *name = NAMES("deep", "wide", "empty"); *name; name++) {
        for (const char *const *kind = NAMES("json", "csv", "t4"); *kind; kind++) {
            Run run =
                expect_status(download(format("campaigns/%s/results?format=%s", *name, *kind)), 0);
            expect(string_equal(run.out, written_from_memory(*name, *kind)), "%s differs as %s",
                   *name, *kind);
            if (string_equal(*name, "deep"))
                expect_text(read_file(sandbox("headers")), "Transfer-Encoding: chunked");
            expect_text(read_file(sandbox("headers")), "Content-Disposition: attachment");
        }
    }
    site_close();
}

static void expect_same_table(const char *name, const char *budget) {
    Run sent = download(format("campaigns/%s/export?format=json&allow_replayed=true%s%s", name,
                               budget ? "&max_error=" : "", budget ? budget : ""));
    Run written = succeed("export", name, "--format=json", "--allow-replayed",
                          budget ? format("--max-error=%s", budget) : NULL);
    assert_string_equal(expect_status(sent, 0).out, written.out);
}

TEST(an_export_that_reads_few_rows_is_that_of_all_the_rows) {
    site_open((WebSettings){0});
    made_start("bench/synthetic/kernel.json", "shapes");
    for (size_t i = 0; i < 4; i++)
        add_rows(made_target("CPU", 0, 1, format("m=%zu", i + 1)), 200, 20 * i, i);
    made_store();
    succeed("import", "tests/fixtures/recordings/attention-H100.json.gz", "--name", "recorded");
    for (const char *const *name = NAMES("shapes", "recorded"); *name; name++) {
        expect_same_table(*name, NULL);
        expect_same_table(*name, "0.003");
    }
    site_close();
}

TEST(a_download_that_fails_never_looks_whole) {
    site_open((WebSettings){0});
    store("deep", 1, 1500);
    set_variable("TMPDIR", sandbox("absent"));
    expect_text(download("campaigns/deep/results?format=t4").out, "temporary file");
    expect_text(read_file(sandbox("headers")), " 503 ");
    set_variable("TMPDIR", sandbox(""));
    site_sql("UPDATE measurements SET details = '{\"samples\": 1e400}'" // too large to be read
             " WHERE id = (SELECT max(id) FROM measurements)");
    expect_status(download("campaigns/deep/results?format=t4"), 18); // curl's "partial file"
    expect_reply(site_call("GET", "campaigns/absent/results", NULL), 404, "absent");
    site_close();
}

TEST(a_client_that_stops_reading_holds_nothing_that_others_need) {
    site_open((WebSettings){0});
    store("deep", 1, 1500);
    site_sql("UPDATE measurements SET details = jsonb_build_object('note', repeat('x', 5000))");
    const char *request = format("GET " API_ROOT "/campaigns/deep/results HTTP/1.1\r\n"
                                 "Host: localhost\r\nAuthorization: Bearer %s\r\n\r\n",
                                 site.token);
    int stalled[3]; // more than there are connections to the database for downloads
    for (size_t i = 0; i < COUNT_OF(stalled); i++) {
        char start[16] = "";
        stalled[i] = site_connect();
        assert_true(write_all(stalled[i], request, strlen(request)));
        assert_true(read(stalled[i], start, sizeof start - 1) > 0);
        expect_text(start, " 200 ");
    }
    close(stalled[0]);
    expect_status(download("campaigns/deep/results?format=csv"), 0);
    site_close(); // with two under way
    close(stalled[1]);
    close(stalled[2]);
}

RUN_TESTS(T(a_streamed_download_is_what_would_be_written_from_memory),
          T(an_export_that_reads_few_rows_is_that_of_all_the_rows),
          T(a_download_that_fails_never_looks_whole),
          T(a_client_that_stops_reading_holds_nothing_that_others_need))
