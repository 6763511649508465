// The help, the API and its description list what the tables of strategies and formats hold.
// tests/browser/actions_test.py does the same for the dashboard.
#include "export/formats.h"
#include "export/results.h"
#include "search/strategies.h"
#include "tests/support/harness.h"
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"

static json_t *list_of(const char *const *names) {
    json_t *list = keep_json(json_array());
    for (; *names; names++)
        json_array_append_new(list, json_string(*names));
    return list;
}

static void expect_in_help(const char *command, const char *const *names) {
    const char *line = format("%s (default)", *names);
    while (*++names)
        line = format("%s, %s", line, *names);
    expect_text(succeed(command, "--help").out, format(" %s\n", line));
}

TEST(the_help_lists_every_row) {
    expect_in_help("tune", strategy_names);
    expect_in_help("submit", strategy_names);
    expect_in_help("export", export_format_names);
    expect_in_help("results", results_format_names);
}

TEST(the_api_and_its_description_list_every_row) {
    site_open((WebSettings){0});
    json_t *schemas = at(site_get("openapi.json"), "components.schemas");
    json_t *formats = site_get("formats"), *downloads = keep_json(json_array());
    assert_true(json_equal(at(schemas, "Strategy.enum"), list_of(strategy_names)));
    assert_true(json_equal(at(site_get("kernels"), "strategies"), list_of(strategy_names)));
    assert_true(json_equal(at(schemas, "ExportFormat.enum"), list_of(export_format_names)));
    for (size_t i = 0; export_formats[i]; i++)
        assert_string_equal(json_text_at(at(formats, format("export.%zu", i)), "name"),
                            export_format_names[i]);
    for (size_t i = 0; results_formats[i]; i++)
        if (results_formats[i]->media_type)
            json_array_append_new(downloads, json_string(results_format_names[i]));
    assert_true(json_equal(at(schemas, "ResultsFormat.enum"), downloads));
    assert_true(json_equal(at(formats, "results"), downloads));
    site_close();
}

TEST(the_description_that_is_installed_is_the_one_that_is_served) {
    site_open((WebSettings){0});
    json_t *installed = keep_json(json_loads(succeed("internal", "openapi").out, 0, NULL));
    assert_true(json_equal(installed, site_get("openapi.json")));
    site_close();
}

// site_call also holds each answer's media type to the description.
TEST(each_format_of_one_file_is_downloaded_as_its_command_writes_it) {
    site_open((WebSettings){0});
    made_start("examples/saxpy", "c");
    made_row(made_target("CPU", 0, 2, ""), "", 1, 0);
    made_store();
    for (size_t i = 0; export_formats[i]; i++) {
        const char *name = export_format_names[i];
        if (export_formats[i]->needs_host_binaries)
            expect_reply(site_call("GET", format("campaigns/c/export?format=%s", name), NULL), 400,
                         "run `tiletune export` on a machine that tuned it");
        else if (export_formats[i]->write_set)
            expect_reply(site_call("GET", format("campaigns/c/export?format=%s", name), NULL), 400,
                         "is for a whole set");
        else if (export_formats[i]->output == OUTPUT_ONE_FILE)
            assert_string_equal(
                site_call("GET", format("campaigns/c/export?format=%s", name), NULL).body,
                succeed("export", "c", "--format", name).out);
    }
    for (size_t i = 0; results_formats[i]; i++) {
        const char *name = results_format_names[i];
        Reply reply = site_call("GET", format("campaigns/c/results?format=%s", name), NULL);
        if (results_formats[i]->media_type)
            assert_string_equal(reply.body, succeed("results", "c", "--format", name).out);
        else
            expect_reply(reply, 400, "unknown format");
    }
    site_close();
}

RUN_TESTS(T(the_help_lists_every_row), T(the_api_and_its_description_list_every_row),
          T(the_description_that_is_installed_is_the_one_that_is_served),
          T(each_format_of_one_file_is_downloaded_as_its_command_writes_it))
