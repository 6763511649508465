#include "core/formats/recording/recording.h"

#include "core/formats/recording/file.h"
#include "tests/support/result_files.h"

static const char one_entry[] = "`1,x`: {`a`: 1, `b`: `x`, `time`: 2.5, `compile_time`: 40}";

static Spec *read_cache(const char *rest) {
    Error error;
    Spec *spec = recording_load(write_file("cache.json", cache_text(rest)), &error);
    expect(spec, "%s", error.message);
    return spec;
}

static const Record *record_of(const Spec *spec, const char *config) {
    return recording_find(spec, space_point(spec, parse(config)));
}

TEST(every_way_of_writing_a_failure_is_read) {
    Spec *spec =
        read_cache(format("%s,\n`1,y`: {`a`: 1, `b`: `y`, `time`: `CompilationFailedConfig`},\n"
                          "`2,x`: {`a`: 2, `b`: `x`, `__error__`: `RuntimeFailedConfig`},\n"
                          "`2,y`: {`a`: 2, `b`: `y`, `time`: 1, `GFLOP/s`: `InvalidConfig`},\n"
                          "`3,x`: {`a`: 3, `b`: `x`, `time`: Infinity, `GFLOP/s`: NaN},\n"
                          "`4,x`: {`a`: 4, `b`: `x`, `time`: 1e20}}}",
                          one_entry));
    assert_int_equal(spec->listed_count, 6);
    assert_string_equal(spec->name, "mul_2_");
    assert_string_equal(recording_device(spec).name, "A100 (replayed)");
    const Record *sound = record_of(spec, "{`a`: 1, `b`: `x`}");
    assert_true(sound->ms == 2.5 && sound->compile_ms == 40 && isnan(sound->error));
    assert_int_equal(record_of(spec, "{`a`: 1, `b`: `y`}")->status, STATUS_COMPILE_ERROR);
    for (size_t i = 2; i < spec->listed_count; i++)
        assert_true(spec->recording->records[i].status == STATUS_LAUNCH_ERROR &&
                    isnan(spec->recording->records[i].ms));
    assert_null(record_of(spec, "{`a`: 3, `b`: `y`}"));
    spec_free(spec);
}

TEST(an_unfinished_file_keeps_its_whole_entries) {
    static const struct {
        const char *ending;
        bool torn;
    } cases[] = {{",", false},
                 {",\n", false},
                 {"", false},
                 {",\n`2,x`: {`a`: 2, `b`: `x`, `time`: 1.", true},
                 {",\n`2,", true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Spec *spec = read_cache(format("%s%s", one_entry, cases[i].ending));
        assert_int_equal(spec->listed_count, 1);
        assert_int_equal(strstr(spec->recording->omissions, "half written") != NULL, cases[i].torn);
        spec_free(spec);
    }
}

TEST(a_gzipped_file_is_read_unless_it_is_cut_short) {
    const char *path = write_gzip("cache.json.gz", cache_text(format("%s}}", one_entry)), 1);
    Error error;
    Spec *spec = recording_load(path, &error);
    assert_true(is_recording_file(path) && spec && spec->listed_count == 1);
    spec_free(spec);
    expect_status(run_program("truncate", "-s", "-20", path), 0);
    assert_null(recording_load(path, &error));
    expect_text(error.message, "cut short");
}

TEST(a_kernels_name_is_the_same_once_stored) {
    const char *zeros = format("%0120d", 0);
    const char *const cases[][2] = {{"", "kernel"},
                                    {"2d", "kernel2d"},
                                    {format("k%s", zeros), format("k%.99s", zeros)},
                                    {zeros, format("kernel%.94s", zeros)}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *cache = parse(cache_text(format("%s}}", one_entry)));
        json_object_set_new(cache, "kernel_name", json_string(cases[i][0]));
        AUTO_FREE char *text = json_to_dense_line(cache);
        Error error;
        Spec *spec = recording_load(write_file("cache.json", text), &error);
        expect(spec, "%s", error.message);
        Spec *stored = recording_parse("stored", spec->text, strlen(spec->text), &error);
        expect(stored, "%s", error.message);
        assert_string_equal(spec->name, cases[i][1]);
        assert_string_equal(stored->name, cases[i][1]);
        spec_free(spec);
        spec_free(stored);
    }
}

static const char *stored_text(const char *second_name, const char *entries) {
    return with_quotes(format("{`tune_params_keys`:[`z`,`%1$s`],`problem_size`:1,"
                              "`tune_params`:{`z`:[1,1.0,0.1,16],`%1$s`:[`x`,`y,\\u00e9`]},"
                              "`cache`:{%2$s}}",
                              second_name, entries));
}

// jansson's reading of the same text, written with spaces, is the reference.
static void expect_same_with_spaces(const char *dense, size_t count) {
    json_t *whole = keep_json(json_loads(dense, 0, NULL));
    const char *spaced = keep(json_to_line(whole));
    Error error;
    Spec *quick = recording_parse("dense", dense, strlen(dense), &error);
    expect(quick, "%s", error.message);
    Spec *slow = recording_parse("spaced", spaced, strlen(spaced), &error);
    expect(slow, "%s", error.message);
    Digest digest = hash_json(json_object_get(whole, "cache"));
    assert_string_equal(json_text_at(quick->document, "cache"), digest.hex);
    assert_true(json_equal(quick->document, slow->document));
    assert_int_equal(quick->listed_count, count);
    for (size_t i = 0; i < count; i++) {
        const Record *a = &quick->recording->records[i], *b = &slow->recording->records[i];
        assert_true(quick->listed[i] == slow->listed[i] && a->status == b->status);
        assert_string_equal(format("%a %a %a", a->ms, a->error, a->compile_ms),
                            format("%a %a %a", b->ms, b->error, b->compile_ms));
    }
    spec_free(quick);
    spec_free(slow);
}

TEST(a_stored_recording_reads_the_same_however_it_is_spaced) {
    static const char *const entries[] = {
        "`1`:{`z`:16,`d`:`x`,`time`:0.1,`error`:1e-7,`compile_time`:40.0}",
        "`1`:{`z`:0.1,`d`:`x`,`time`:`ErrorConfig`,`__error__`:`a,\\`b`,`status`:`timeout`}",
        "`1`:{`z`:16,`d`:`y,\\u00e9`,`time`:3}",
        "`1`:{`z`:160,`d`:`x`,`time`:3}",
        "`1`:{`d`:`x`,`z`:16,`time`:3}",
        "`1`:{`z`:1,`d`:`x`,`time`:3,`z`:16}",
        "`1`:{`z`:16,`d`:`x`,`time`:[1,2],`GFLOP/s`:4}",
        "`1`:{`z`:16,`d`:`x`,`time`:null}",
        "`1234567890123456789012345`:{`z`:16,`d`:`x`,`time`:3}"};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        expect_same_with_spaces(
            stored_text("d", format("%s,`0`:{`z`:1.0,`d`:`x`,`time`:2.5}", entries[i])), 2);
    expect_same_with_spaces(stored_text("time", "`0`:{`z`:1,`time`:`x`,`tiletune.time`:2.5}"), 1);
    static const char *const faults[][2] = {
        {"`0`:{`z`:1,`d`:`x`,}", "invalid JSON"},
        {"`7`:{`z`:1,`d`:`x`,`time`:-1}", "cache[\"7\"]: \"time\" is neither"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *text = stored_text("d", faults[i][0]);
        Error error;
        assert_null(recording_parse("stored", text, strlen(text), &error));
        expect_text(error.message, faults[i][1]);
    }
}

TEST(a_faulty_entry_is_named) {
    static const char *const cases[][2] = {
        {"}}", "holds no entry"},
        {"`1,x`: {`a`: 1, `time`: 1}}}", "cache[\"1,x\"]: parameter \"b\" is missing"},
        {"`1,x`: {`a`: 1, `b`: `x`, `time`: -1}}}", "cache[\"1,x\"]: \"time\" is neither"},
        {"`1,x`: {`a`: 1, `b`: `x`, `time`: `fast`}}}", "\"time\" is neither"},
        {"`1,x`: {`a`: 1, `b`: `x`, `time`: 1, `error`: -1}}}", "\"error\" is not"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_null(recording_load(write_file("bad.json", cache_text(cases[i][0])), &error));
        assert_int_equal(error.kind, ERROR_INPUT);
        expect_text(error.message, cases[i][1]);
    }
}

RUN_TESTS(T(every_way_of_writing_a_failure_is_read), T(an_unfinished_file_keeps_its_whole_entries),
          T(a_gzipped_file_is_read_unless_it_is_cut_short),
          T(a_kernels_name_is_the_same_once_stored),
          T(a_stored_recording_reads_the_same_however_it_is_spaced), T(a_faulty_entry_is_named))
