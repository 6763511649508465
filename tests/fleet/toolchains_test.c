// Kernels in Python, or with their own build, on confined workers that have only what was sent.
#include <unistd.h>

#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"
#include "tests/support/own_kernels.h"

static size_t rows_with_text(const json_t *rows, const char *key, const char *text) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *noted = detail(row, key);
        count += string_equal(noted ? json_string_value(noted) : json_text_at(row, key), text);
    }
    return count;
}

TEST(a_python_kernel_goes_only_to_workers_that_have_its_python) {
    need_python("numpy");
    use_new_home("python");
    Server server = start_server(NO_OPTIONS);
    succeed("grant", "worker", "builder", "--compile-only", "-o", sandbox("builder.key"));
    wait_for_event(
        start_worker(server, "builder", "--compile-only", "--key", sandbox("builder.key")),
        "joined");
    wait_for_event(start_worker(server, "able", "--device", "cpu", "--jobs", "1"), "joined");
    set_variable("TILETUNE_PYTHON", "no-such-python");
    Run bare = start_worker(server, "bare", "--device", "cpu");
    wait_for_event(bare, "joined");

    succeed("submit",
            variant_of("tests/fixtures/python", "{`parameters`: {`X`: `list(range(40))`}}"),
            "--name", "python", "--wait");
    json_t *rows = results_of("python");
    assert_int_equal(rows_with_text(rows, "status", "ok"), 40);
    assert_string_equal(
        keep(json_to_line(query("SELECT jsonb_agg(DISTINCT worker) FROM measurements"))),
        "[\"able/cpu\"]");
    assert_int_not_equal(rows_with_text(rows, "compiled_by", "builder/compile"), 0);
    expect_text(json_text_at(json_array_get(rows, 0), "compiler"), "Python 3.");
    assert_int_equal(json_array_size(events_of(bare, "fault", "{}")), 0);

    succeed("submit", "tests/fixtures/host", "--name", "host", "--wait");
    expect_way(results_of("host"), "plain", "ok", "");
    stop_server(server);
}

TEST(what_confined_workers_read_is_pinned_and_must_agree) {
    need_python("numpy");
    use_new_home("pinned");
    const char *module = write_file("site/installed.py", "HALF = 0.5\n");
    const char *header = write_file("include/outside.h", "// first\n");
    set_variable("PYTHONPATH", sandbox("site"));
    set_variable("CPATH", sandbox("include"));
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "only", "--device", "cpu", "--jobs", "1");
    wait_for_event(worker, "joined");

    const char *python = variant_of("tests/fixtures/python", "{}");
    const char *source = format("%s/scaled.py", python);
    write_file(source, format("%s\nimport installed\n", read_file(source)));
    succeed("submit", python, "--name", "python", "--wait");
    succeed("export", "python", "-o", sandbox("python.h"));
    succeed("check", sandbox("python.h"), python, "--strict");
    write_file(module, "HALF = 0.25\n");
    expect_refusal(tiletune("check", sandbox("python.h"), python), 1, "\"installed\" has changed");

    const char *kernel = variant_of("examples/saxpy", "{`flags`: [`-include`, `outside.h`]}");
    succeed("submit", kernel, "--name", "c", "--trials", "2", "--wait");
    write_file(header, "// second\n");
    expect_refusal(tiletune("submit", kernel, "--name", "c"), 2, "outside.h\" has changed");
    assert_int_equal(unlink(header), 0); // as on a machine that only submits
    size_t rows = json_array_size(results_of("c"));
    succeed("submit", kernel, "--name", "c", "--trials", "4");
    expect_text(json_text_at(wait_for_event(worker, "fault"), "message"), "outside.h\" is gone");
    assert_int_equal(json_array_size(results_of("c")), rows);
    stop_server(server);
}

RUN_TESTS(T(what_confined_workers_read_is_pinned_and_must_agree),
          T(a_python_kernel_goes_only_to_workers_that_have_its_python))
