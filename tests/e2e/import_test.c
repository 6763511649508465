// Other tuners' results: storing, showing and exporting them, and searching by them.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tests/support/result_files.h"

static const char three_entries[] =
    "`1,x`: {`a`: 1, `b`: `x`, `time`: 2.5, `times`: [2, 3], `compile_time`: 40, `GB/s`: 7,"
    " `timestamp`: `2023-12-22 09:54:05.5+00:00`},\n"
    "`2,x`: {`a`: 2, `b`: `x`, `time`: 1.5},\n"
    "`1,y`: {`a`: 1, `b`: `y`, `time`: `CompilationFailedConfig`},\n";

static const char *cache_with(const char *name, const char *more) {
    return write_file(name, cache_text(format("%s%s", three_entries, more)));
}

// The one line of that campaign.
static const char *listing_of(const char *name) {
    const char *line = strstr(succeed("campaigns").out, format("\n%s ", name));
    assert_non_null(line);
    return format("%.*s", (int)strcspn(line + 1, "\n"), line + 1);
}

TEST(an_unfinished_cache_is_imported_and_marked_everywhere) {
    const char *path = write_gzip("run one \u00e9.json.gz",
                                  cache_text(format("%s`3,x`: {`a`: 3, `ti", three_entries)), 1);
    const char *name = "run one \u00e9";
    Run run = succeed("import", path);
    expect_text(run.err, "the last entry is half written");
    expect_text(run.out, "Imported 3 results (1 failed) as campaign \"run one \u00e9\"");
    json_t *rows = results_of(name), *row = row_with(rows, "{`a`: 1, `b`: `x`}");
    assert_int_equal(json_array_size(rows), 3);
    assert_true(json_number_at(row, "ms") == 2.5 && json_is_null(json_object_get(row, "error")));
    assert_true(json_equal(json_object_get(row, "shape"), parse("{`size_x`: 8, `size_y`: 4}")));
    assert_true(json_equal(detail(row, "samples"), parse("[2.0, 3.0]")));
    assert_true(json_equal(detail(row, "metrics"), parse("{`GB/s`: 7}")));
    expect_text(json_string_value(detail(row, "measured_at")), "2023-12-22T09:54:05.5");
    assert_string_equal(json_text_at(row_with(rows, "{`b`: `y`}"), "status"), "compile_error");

    assert_string_equal(json_text_at(row, "origin"), "imported");
    for (const char *const *kind = NAMES("table", "json", "csv", "t4", "cache"); *kind; kind++)
        expect_text(succeed("results", name, "--format", *kind).out, "A100 (imported)");
    expect_text(listing_of(name), " imported ");
    expect_text(succeed("status", name).out, "of mul_2_, imported: 3 trials");
    assert_string_equal(json_text_at(output_json(succeed("status", name, "--json")), "origin"),
                        "imported");
}

TEST(imported_rows_are_exported_only_on_request_and_never_run) {
    const char *path = cache_with("theirs.json", "");
    succeed("import", path);
    expect_refusal(tiletune("export", "theirs"), 1, "was imported, so none of its rows was run");
    expect_refusal(tiletune("release", "theirs-1", "theirs"), 1, "--allow-replayed");
    succeed("release", "theirs-1", "theirs", "--allow-replayed", "--max-configs", "1");
    expect_text(succeed("export", "--release", "theirs-1", "-o", sandbox("theirs.h")).err,
                "These rows are imported");
    expect_clean_program(write_file("theirs.c",
                                    "#include \"theirs.h\"\nint main(void) {\n"
                                    "    return mul_2__rows[0].origin != TILETUNE_ORIGIN_IMPORTED "
                                    "|| mul_2__rows[0].config.a != 2;\n}\n"));
    for (const char *const *kind = NAMES("json", "python"); *kind; kind++)
        expect_text(succeed("export", "theirs", "--allow-replayed", "--format", *kind).out,
                    "\"origin\": \"imported\"");
    expect_text(succeed("export", "theirs", "--allow-replayed", "--format=csv").out, ",imported,");

    const char *id = format("%lld", json_integer_at(json_array_get(results_of("theirs"), 0), "id"));
    expect_refusal(tiletune("rerun", "theirs", id), 2, "was imported");
    expect_refusal(tiletune("tune", "examples/saxpy", "--name", "theirs"), 2, "was imported");
    expect_refusal(tiletune("submit", path, "--name", "theirs"), 2, "was imported");
    expect_refusal(tiletune("pause", "theirs"), 2, "was imported");
    expect_refusal(tiletune("status", "theirs", "--wait"), 2, "was imported");
    succeed("delete", "theirs");
    expect_refusal(tiletune("results", "theirs"), 2, "unknown campaign");
}

TEST(importing_again_adds_what_is_new_and_loses_nothing) {
    succeed("import", cache_with("growing.json", ""));
    json_t *before = results_of("growing");
    assert_int_equal(
        json_integer_at(output_json(succeed("import", sandbox("growing.json"), "--json")), "added"),
        0);
    assert_true(json_equal(results_of("growing"), before));

    Run run =
        succeed("import", cache_with("growing.json", "`9,z`: {`a`: 9, `b`: `z`, `time`: 8},\n"
                                                     "`9.0,z`: {`a`: 9.0, `b`: `z`, `time`: 9}}}"));
    expect_text(run.out, "Added 1 result to campaign \"growing\", which had 3");
    expect_text(run.err, "replaces 1 earlier");
    assert_true(json_number_at(row_with(results_of("growing"), "{`b`: `z`}"), "ms") == 9);
    succeed("import", cache_with("growing.json", ""));
    assert_int_equal(json_array_size(results_of("growing")), 4);
    succeed("import", sandbox("growing.json"), "--device", "H100", "--shape", "size_x=1,size_y=2");
    assert_int_equal(json_array_size(results_of("growing")), 7);
    assert_true(json_equal(json_array_get(results_of("growing"), 0), json_array_get(before, 0)));
}

TEST(an_import_is_all_or_nothing) {
    succeed("import", cache_with("whole.json", ""));
    json_t *before = results_of("whole");
    AUTO_TEXT Text many = {0}; // more than one batch
    for (int a = 10; a < 2500; a++)
        text_printf(&many, "`%d`: {`a`: %d, `b`: `x`, `time`: 1},\n", a, a);
    const char *other = write_file(
        "other.json", cache_text(format("%s`2,x`: {`a`: 2, `b`: `x`, `time`: 7}}}", many.bytes)));
    const char *faulty =
        write_file("faulty.json", cache_text(format("%s`2,x`: {`a` 2}}}", many.bytes)));
    expect_refusal(tiletune("import", other, "--name", "whole"), 2,
                   "it has another result for a=2 b=x");
    expect_refusal(tiletune("import", faulty, "--name", "whole", "--replace"), 2,
                   "faulty.json:2494:");
    expect_refusal(tiletune("import", other, "--name", "whole", "--kernel", "add"), 2,
                   "its kernel is mul_2_");
    expect_refusal(tiletune("import", other, "--name", "whole", "--shape", "n=1"), 2,
                   "different keys");
    assert_true(json_equal(results_of("whole"), before));
    expect_refusal(tiletune("import", faulty), 2, "invalid JSON");
    expect_refusal(tiletune("results", "faulty"), 2, "unknown campaign");
    succeed("import", other, "--name", "whole", "--replace");
    assert_int_equal(json_array_size(results_of("whole")), 2491);

    made_start("examples/saxpy", "measured");
    made_row(made_target("CPU", 0, 2, ""), "", 1, 0);
    made_store();
    expect_refusal(tiletune("import", other, "--name", "measured", "--replace"), 2,
                   "takes no imports");
    assert_int_equal(json_array_size(results_of("measured")), 1);
}

TEST(ktts_results_are_imported_and_replayed_without_their_odd_entries) {
    const char *path = "tests/fixtures/ktt_results.json";
    Run run = succeed("import", path, "--json");
    assert_true(
        json_equal(output_json(run),
                   parse("{`campaign`: `ktt_results`, `kernel`: `Scale`, `format`: `ktt`, "
                         "`results`: 6, `failed`: 4, `added`: 6, `torn`: false, `set_aside`: 2}")));
    expect_text(run.err, "ktt_results.json:11: Results[7]: unknown Status");
    assert_true(
        json_number_at(row_with(results_of("ktt_results"), "{`BLOCK`: 64, `LAYOUT`: `rows`}"),
                       "ms") == 0.125);
    expect_text(succeed("replay", path).err, "it is set aside");
}

// T4 results for 60 values of TILE, of which `best` is the fastest.
static const char *tile_results(int best) {
    AUTO_TEXT Text results = {0};
    for (int tile = 1; tile <= 60; tile++)
        text_printf(&results,
                    "{`configuration`: {`TILE`: %d, `UNROLL`: 1}, `times`: {`runtimes`: [%d]},"
                    " `invalidity`: `correct`, `correctness`: 1}%s\n",
                    tile, 1000 + abs(tile - best), tile < 60 ? "," : "]}");
    return write_file("tiles.json", t4_text("{}", results.bytes));
}

TEST(what_a_file_does_not_say_is_asked_for) {
    const char *path = tile_results(1);
    expect_refusal(tiletune("import", path), 2, "give --kernel NAME and --device NAME");
    expect_refusal(tiletune("import", path, "--kernel", "k"), 2, "give --device NAME");
    expect_refusal(tiletune("import", path, "--kernel=k", "--device=d", "--shape=n"), 2, "--shape");
    expect_refusal(tiletune("import", sandbox("absent.json")), 2, "could not open");
    expect_refusal(tiletune("import", "examples/saxpy/kernel.json"), 2, "not a Kernel Tuner cache");
    succeed("import", path, "--kernel=k", "--device=d", "--shape=n=5, order=row");
    json_t *row = json_array_get(results_of("tiles"), 0);
    assert_true(json_equal(json_object_get(row, "shape"), parse("{`n`: 5, `order`: `row`}")));
    assert_string_equal(json_text_at(row, "device"), "d (imported)");
}

// The value of TILE that a search tries after the default.
static json_int_t second_tile(const char *kernel, const char *option, bool is_steered) {
    const char *spec = variant_of(
        "examples/saxpy", format("{`name`: `%s`, `shapes`: [{`n`: 99}], `default`: {`TILE`: 1},"
                                 " `parameters`: {`TILE`: `range(1, 61)`, `UNROLL`: [1]}}",
                                 kernel));
    Run run = succeed("tune", spec, "--name", "pupil", "--trials", "2", "--seed", "1", option);
    assert_int_equal(strstr(run.err, "Imported results of this kernel steer") != NULL, is_steered);
    json_t *rows = results_of("pupil");
    succeed("delete", "pupil");
    assert_int_equal(json_array_size(rows), 2);
    json_int_t sum = 0;
    for (size_t i = 0; i < 2; i++) {
        const json_t *row = json_array_get(rows, i);
        assert_string_equal(json_text_at(row, "origin"), "measured");
        sum += json_integer_at(json_object_get(row, "config"), "TILE");
    }
    return sum - 1;
}

TEST(an_import_steers_a_real_search_of_its_kernel) {
    json_int_t unsteered = second_tile("taught", "--json", false);
    for (int best = 23; best < 60; best += 24) {
        assert_int_not_equal(unsteered, best);
        succeed("import", tile_results(best), "--name=teacher", "--replace", "--kernel=taught",
                "--device=A100");
        assert_int_equal(second_tile("taught", "--json", true), best);
    }
    assert_int_equal(second_tile("taught", "--no-transfer", false), unsteered);
    assert_int_equal(second_tile("untaught", "--json", false), unsteered);
}

// Every status, on two devices and two shapes.
static const char *export_every_status(const char *name) {
    made_start("examples/saxpy", name);
    for (int i = 0; i < 3; i++) {
        Target *target = made_target(i < 2 ? "one" : "two", 0, 2, i == 1 ? "n=1" : "n=2");
        trial_note(&made_row(target, "", 1.5 + i, 1e-3)->trial, "compile_ms", json_real(40));
        made_row(target, "UNROLL=2", 0.1, 0.5);
        for (int status = STATUS_WRONG; status < STATUS_COUNT; status++) {
            int place = status - STATUS_WRONG;
            Row *row = made_row(target,
                                format("TILE=%d,UNROLL=%d", place < 4 ? 256 : 1024, 1 << place % 4),
                                NAN, NAN);
            trial_fail(&row->trial, (Status)status, "the \"%s\" one", status_names[status]);
        }
        for (size_t j = 0; j < target->row_count; j++)
            target->rows[j].stage = STAGE_SEARCH;
    }
    made_store();
    return write_file(format("%s-t4.json", name), succeed("results", name, "--format=t4").out);
}

static void expect_same_rows(const json_t *rows, const json_t *others, const char *const *keys) {
    assert_int_equal(json_array_size(rows), json_array_size(others));
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (const char *const *key = keys; *key; key++)
            expect(json_equal(json_object_get(json_array_get(rows, i), *key),
                              json_object_get(json_array_get(others, i), *key)),
                   "row %zu differs in %s", i, *key);
}

TEST(exported_t4_imports_back_whole) {
    succeed("import", export_every_status("round"));
    json_t *rows = results_of("round-t4");
    assert_int_equal(json_array_size(rows), 3 * STATUS_COUNT);
    expect_same_rows(results_of("round"), rows,
                     NAMES("shape", "config", "status", "ms", "error", "message", "compiler"));
    assert_string_equal(json_text_at(json_array_get(rows, 0), "device"), "one (imported)");
    succeed("import", write_file("again.json", succeed("results", "round-t4", "--format=t4").out));
    expect_same_rows(results_of("again"), rows,
                     NAMES("device", "config", "status", "ms", "error", "message"));
    expect_refusal(tiletune("import", sandbox("again.json"), "--device", "x"), 2,
                   "more than one device");
    expect_refusal(tiletune("replay", sandbox("again.json")), 2, "one shape on one device, not 3");
}

TEST(exported_t4_passes_kernel_tuners_schema) {
    need_modules("jsonschema, kernel_tuner");
    static const char check[] = "tests/fixtures/check_t4.py";
    const char *path = export_every_status("valid");
    for (int status = 0; status < STATUS_COUNT; status++)
        expect_text(read_file(path), format("\"status\": \"%s\"", status_names[status]));
    expect_status(run_program("python3", check, path), 0);
    succeed("import", cache_with("passing.json", ""));
    path = write_file("passed.json", succeed("results", "passing", "--format=t4").out);
    expect_status(run_program("python3", check, path), 0);
    path = write_file("invalid.json", t4_text("{}", "{`configuration`: {}}]}"));
    expect_text(expect_status(run_program("python3", check, path), 1).err,
                "is a required property");
}

TEST(what_kernel_tuner_writes_is_imported) {
    need_modules("jsonschema, kernel_tuner");
    expect_status(run_program("env", "-C", sandbox(""), "python3",
                              keep(realpath("tests/fixtures/kernel_tuner_run.py", NULL)), "."),
                  0);
    succeed("import", sandbox("cache.json"), "--device=CPU");
    succeed("import", sandbox("t4.json"), "--kernel=scale", "--device=CPU");
    json_t *rows = results_of("t4"), *row = row_with(rows, "{`tile`: 2, `unroll`: 1}");
    assert_int_equal(json_array_size(rows), 6);
    assert_true(json_number_at(row, "ms") == 4 &&
                json_equal(detail(row, "metrics"), parse("{`GB/s`: 1.5}")));
    expect_same_rows(results_of("cache"), rows, NAMES("config", "status", "ms", "details"));
}

TEST(a_published_cache_and_its_t4_twin_agree) {
    succeed("import", outside_data("recordings/convolution_milo-A100.json.gz"));
    json_t *told =
        output_json(succeed("import", outside_data("results/convolution_milo-A100_T4.json.gz"),
                            "--kernel=convolution_kernel", "--device=A100", "--json"));
    assert_true(json_integer_at(told, "results") == 4362 && json_integer_at(told, "failed") == 161);
    expect_same_rows(results_of("convolution_milo-A100"), results_of("convolution_milo-A100_T4"),
                     NAMES("config", "status", "ms"));
}

RUN_TESTS(T(an_unfinished_cache_is_imported_and_marked_everywhere),
          T(imported_rows_are_exported_only_on_request_and_never_run),
          T(importing_again_adds_what_is_new_and_loses_nothing), T(an_import_is_all_or_nothing),
          T(ktts_results_are_imported_and_replayed_without_their_odd_entries),
          T(what_a_file_does_not_say_is_asked_for), T(an_import_steers_a_real_search_of_its_kernel),
          T(exported_t4_imports_back_whole), T(exported_t4_passes_kernel_tuners_schema),
          T(what_kernel_tuner_writes_is_imported), T(a_published_cache_and_its_t4_twin_agree))
