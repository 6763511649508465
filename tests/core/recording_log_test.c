#include "core/formats/recording/log.h"

#include "core/formats/recording/entry.h"
#include "core/formats/recording/file.h"
#include "tests/support/result_files.h"
#include "tests/support/saved_text.h"

static RecordingLog loaded;
static Error error;

static const LogEntry *read_path(const char *path) {
    recording_log_free(&loaded);
    expect(recording_log_load(&loaded, path, LOG_WHOLE, &error), "%s", error.message);
    return loaded.entries;
}

static const LogEntry *read_text(const char *text) {
    return read_path(write_file("results.json", text));
}

static void expect_path_refused(const char *path, const char *cause) {
    recording_log_free(&loaded);
    assert_false(recording_log_load(&loaded, path, LOG_WHOLE, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    expect_text(error.message, cause);
}

static void expect_refused(const char *text, const char *cause) {
    expect_path_refused(write_file("bad.json", text), cause);
}

static const char *result(int a, const char *invalidity, const char *rest) {
    return format("{`configuration`: {`a`: %d}, `invalidity`: `%s`%s}", a, invalidity, rest);
}

static const char timed[] = ", `measurements`: [{`name`: `time`, `value`: 2}]";

TEST(each_invalidity_has_its_status_whatever_correctness_says) {
    static const struct {
        const char *invalidity;
        Status status;
    } cases[] = {{"correct", STATUS_OK},           {"compile", STATUS_COMPILE_ERROR},
                 {"runtime", STATUS_LAUNCH_ERROR}, {"constraints", STATUS_LAUNCH_ERROR},
                 {"correctness", STATUS_WRONG},    {"timeout", STATUS_TIMEOUT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *entry = result(1, cases[i].invalidity, format(", `correctness`: 1%s", timed));
        const Record *record = &read_text(t4_text("{}", format("%s]}", entry)))->record;
        assert_int_equal(record->status, cases[i].status);
        assert_true(i == 0 ? record->ms == 2 : isnan(record->ms));
    }
}

TEST(times_come_in_milliseconds) {
    static const struct {
        const char *metadata, *measurements;
        double ms, sample;
    } cases[] = {{"{}", "{`name`: `time`, `value`: 2, `unit`: ``}", 2, 1},
                 {"{`timeunit`: `miliseconds`}", "{`name`: `Time`, `value`: [2, 4]}", 3, 1},
                 {"{`timeunit`: `Seconds`}", "{`name`: `time`, `value`: 2}", 2000, 1000},
                 {"{`timeunit`: `seconds`}", "{`name`: `time`, `value`: 2, `unit`: `ms`}", 2, 1000},
                 {"{`timeunit`: `microseconds`}", "", 0.004, 0.001}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *rest = format(", `times`: {`runtimes`: [1, 7], `compilation`: 1},"
                                  " `measurements`: [%s]",
                                  cases[i].measurements);
        const LogEntry *entry =
            read_text(t4_text(cases[i].metadata, format("%s]}", result(1, "correct", rest))));
        assert_true(entry->record.ms == cases[i].ms && entry->sample_count == 2);
        assert_true(entry->samples[0] == cases[i].sample &&
                    entry->record.compile_ms == cases[i].sample);
    }
    assert_true(timestamp_seconds("1970-01-02 00:00:01.5+01:00") == 82801.5);
    assert_true(timestamp_seconds("1970-01-02T00:00:00") == 86400);
    assert_true(isnan(timestamp_seconds("yesterday")));
}

static const char *with_objective(int a, const char *name, double value, const char *unit) {
    return result(a, "correct",
                  format(", `objectives`: [`%s`], `times`: {`runtimes`: [125], `compilation`: 500},"
                         " `measurements`: [{`name`: `%s`, `value`: %g, `unit`: %s}]",
                         name, name, value, unit));
}

TEST(the_unit_of_the_objective_applies) {
    static const struct {
        const char *name, *unit;
        double value, ms, sample;
    } cases[] = {{"TotalDuration", "`Microseconds`", 250, 0.25, 0.125},
                 {"time", "`us`", 250, 0.25, 0.125},
                 {"cost", "`s`", 2, 2000, 125000},
                 {"kernel_time", "null", 3, 3, 125},
                 {"energy", "`J`", 7, 125, 125},
                 {"GFLOP/s", "``", 7, 125, 125}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const LogEntry *entries = read_text(t4_text(
            "{}", format("%s, %s]}", result(1, "compile", ", `times`: {`compilation`: 250}"),
                         with_objective(2, cases[i].name, cases[i].value, cases[i].unit))));
        expect(entries[1].record.ms == cases[i].ms && entries[1].samples[0] == cases[i].sample &&
                   entries[1].record.compile_ms == 4 * cases[i].sample &&
                   entries[0].record.compile_ms == 2 * cases[i].sample,
               "%s", cases[i].name);
    }
    const char *unnamed = result(1, "correct",
                                 ", `times`: {`runtimes`: [250]},"
                                 " `measurements`: [{`name`: `gpu`, `value`: 250, `unit`: `us`}]");
    assert_true(read_text(t4_text("{}", format("%s]}", unnamed)))->record.ms == 0.25);
    static const char *const unknown[][2] = {
        {"TotalDuration", "`cycles`"}, {"cost", "`ticks`"}, {"time", "1e-6"}};
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        expect_refused(
            t4_text("{}", format("%s]}", with_objective(1, unknown[i][0], 125, unknown[i][1]))),
            "unknown time unit");
}

// Wherever a write was cut off, the entries before that are kept.
static void cut_everywhere(const char *start, const char *text) {
    size_t torn = 0;
    for (size_t length = strlen(start); length <= strlen(text); length++) {
        read_text(format("%.*s", (int)length, text));
        bool has_second = length > (size_t)(strstr(text, "true}") - text) + strlen("true");
        assert_int_equal(loaded.entry_count, 1 + has_second);
        assert_int_equal(loaded.was_torn, !has_second && length > strlen(start) + strlen(",\n"));
        torn += loaded.was_torn;
    }
    assert_true(torn > 50);
}

TEST(a_file_may_end_anywhere_after_its_first_entry) {
    static const char odd[] =
        "`note`: `}\\` \\u00e9 \u00e9\u20ac // /*`, `n`: [-Infinity, NaN, -1.5e-3], `t`: true";
    const char *start = cache_text("`1,x`: {`a`: 1, `b`: `x`, `time`: 1}");
    cut_everywhere(start, cache_text(format("`1,x`: {`a`: 1, `b`: `x`, `time`: 1},\n"
                                            "`2,x`: {`a`: 2, `b`: `x`, `time`: 1, %s}\n}\n}",
                                            odd)));
    const char *first = result(1, "correct", timed);
    cut_everywhere(t4_text("{}", first),
                   t4_text("{}", format("%s,\n%s\n]\n}", first,
                                        result(2, "correct", format("%s,\n%s", timed, odd)))));
}

TEST(damage_is_not_mistaken_for_a_torn_end) {
    static const char sound[] = "`3,x`: {`a`: 3, `b`: `x`, `time`: 1}";
    expect_refused(cache_text(format("`1,x`: {`a`: 1, `b`: `x`, `time`: 1,\n%s,\n", sound)),
                   "bad.json:4:");
    expect_refused(cache_text(format("`1,x`: {`a`: 1, `b`: `x`, `time`: 1,\n%s}}", sound)),
                   "closing brace is missing");
    expect_refused(cache_text(format("`1,x`: {`a`: 1, `b`: `x`, `ti\n%s,\n", sound)),
                   "bad.json:4:");
    expect_refused(cache_text(format("%s\n%s}}", sound, sound)),
                   "bad.json:5:1: invalid JSON: expected a comma");
    expect_refused(cache_text(format("%s}} more", sound)), "bad.json:4:");
    expect_refused(cache_text("`1,x`: {`a`: 1, "), "holds no whole entry");
}

static const char *omissions(void) {
    AUTO_TEXT Text text = {0};
    text_add_strings(&text, loaded.omissions, "\n");
    return format("%s", text_string(&text));
}

TEST(an_odd_entry_is_set_aside_with_its_place_and_cause) {
    const char *sound = format("%s,\n%s", result(1, "correct", timed), result(3, "correct", timed));
    const char *const cases[][2] = {
        {"3", "results.json:3: results[0]: expected the object \"configuration\"; it is set aside"},
        {result(2, "fine", timed), "\"invalidity\" must be"},
        {result(2, "correct", ""), "\"time\" is neither"},
        {result(2, "correct", ", `measurements`: [{`name`: `time`, `value`: 0}]"), "is neither"},
        {"{`configuration`: {}}", "parameter \"a\" is missing"},
        {"{`configuration`: {`b`: 1}}", "parameter \"a\" is missing"},
        {"{`configuration`: {`a`: 2, `b`: 1}}", "parameters that the others lack"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        read_text(t4_text("{}", format("%s,\n%s]}", cases[i][0], sound)));
        expect_text(omissions(), cases[i][1]);
        assert_true(loaded.entry_count == 2 && loaded.set_aside_count == 1);
        assert_true(loaded.spec->parameter_count == 1 && loaded.spec->parameters[0].count == 2);
    }
    const char *odd = repeated("`1,x`: {`a`: 1, `b`: `x`, `time`: `fast`},\n", 7);
    const LogEntry *kept = read_text(cache_text(format(
        "`1,x`: {`a`: 1, `b`: `x`, `time`: 2},\n%s}, `default`: {`a`: 77, `b`: `x`}}", odd)));
    assert_true(loaded.entry_count == 1 && kept->record.ms == 2);
    assert_int_equal(json_array_size(loaded.omissions), 7);
    expect_text(omissions(), "in all, 7 of its 8 entries are set aside");
    expect_text(omissions(), "\"default\" is not one value of each parameter");
    expect_refused(cache_text(format("%s}}", odd)),
                   "\"CompilationFailedConfig\"; no entry can be used");
}

TEST(ktts_own_results_are_read) {
    const LogEntry *entries = read_path("tests/fixtures/ktt_results.json");
    static const Status statuses[] = {
        STATUS_OK,          STATUS_OK, STATUS_LAUNCH_ERROR, STATUS_WRONG, STATUS_COMPILE_ERROR,
        STATUS_LAUNCH_ERROR};
    assert_int_equal(loaded.entry_count, COUNT_OF(statuses));
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_int_equal(entries[i].record.status, statuses[i]);
    assert_true(entries[0].record.ms == 0.25 && entries[0].record.compile_ms == 9);
    assert_true(entries[0].seconds == 86406);
    assert_true(json_equal(parse(entries[0].metrics),
                           parse("{`RegistersCount`: 12, `dram_reads`: 408.0}")));
    assert_true(json_equal(parse(entries[1].metrics),
                           parse("{`scale.RegistersCount`: 14, `sum.RegistersCount`: 30}")));
    assert_string_equal(entries[5].message, "recorded as DeviceLimitsExceeded");
    assert_true(json_equal(keep_json(space_config(loaded.spec, entries[1].point)),
                           parse("{`BLOCK`: 64, `LAYOUT`: `rows`}")));
    assert_string_equal(json_text_at(loaded.header, "kernel_name"), "Scale");
    assert_string_equal(json_text_at(json_array_get(loaded.parts, 0), "device"), "Some GPU");
    expect_text(omissions(),
                "Results[0]: its kernel is \"Reference\", and that of most is \"Scale\"");
    expect_text(omissions(), "Results[7]: unknown Status \"Pending\"");
}

TEST(a_fault_has_its_place_and_cause) {
    const char *first = result(1, "correct", timed);
    expect_refused(t4_text("{`timeunit`: `cycles`}", format("%s]}", first)),
                   "unknown time unit \"cycles\"");
    expect_refused(t4_text("{}", "]}"), "holds no entry");
    expect_refused(" \n", "the file is empty");
    expect_refused("{\"key\": [], \"configs_timings\": []}", "Triton");
    expect_refused("{\"General\": {}, \"ConfigurationSpace\": {}}", "this is a T1 file");
}

TEST(a_file_reads_the_same_however_it_was_saved) {
    const char *text =
        cache_text("// by hand\r\n`1,x`: {`a`: 1, `b`: `\u00e9`, `time`: 2.5,},\r\n}}");
    const char *plain = write_file("r\u00e9sultats d'hier.json", format("\xef\xbb\xbf%s", text));
    const char *wide = sandbox("wide.json");
    expect_status(run_program("iconv", "-f", "UTF-8", "-t", "UTF-16LE", "-o", wide, plain), 0);
    expect_status(run_program("gzip", "--keep", wide), 0);
    for (const char *const *path = NAMES(plain, wide, format("%s.gz", wide)); *path; path++) {
        assert_true(is_recording_file(*path));
        const LogEntry *entry = read_path(*path);
        assert_true(entry->record.ms == 2.5 && !loaded.was_torn);
        assert_true(json_equal(keep_json(space_config(loaded.spec, entry->point)),
                               parse("{`a`: 1, `b`: `\u00e9`}")));
    }
}

TEST(only_top_level_keys_make_a_file_a_recording) {
    const char *late = format("{`notes`: `%s`, `cache`: {", repeated("x", 100000));
    assert_true(is_recording_file(write_file("late.json", with_quotes(late))));
    for (const char *const *text = NAMES("// \"tune_params_keys\": []\n{\"format\": 1}",
                                         "{\"tables\": {\"results\": [{}], \"cache\": {}}}",
                                         "{\"metadata\": {}, \"ConfigurationSpace\": {}}");
         *text; text++)
        assert_false(is_recording_file(write_file("other.json", *text)));
}

TEST(what_is_past_a_limit_is_refused) {
    expect_path_refused(write_gzip("bomb.gz", repeated(" ", 1 << 20), (SMALL_RECORDING >> 20) + 1),
                        "unpacks to more than 250 times its size");
    const char *huge = write_file("huge.json", "{");
    expect_status(run_program("truncate", "-s", "2G", huge), 0);
    expect_path_refused(huge, "holds more than 1024 MiB");
    const char *deep = format("%s%s", repeated("[", 100000), repeated("]", 100000));
    expect_refused(t4_text("{}", format("%s]}", deep)), "nested more than");
    expect_refused(t4_text(deep, "]}"), "nested more than");
    expect_refused(t4_text("{}", repeated("[", 100000)), "nested more than");
    expect_refused(t4_text("{}", format("`%s`]}", repeated("x", LARGEST_ENTRY))),
                   "more than 8 MiB");
    expect_refused(t4_text("{}", repeated("0,", MOST_ENTRIES + 1)), "more than 4000000 entries");
    recording_log_free(&loaded);
}

RUN_TESTS(T(each_invalidity_has_its_status_whatever_correctness_says),
          T(times_come_in_milliseconds), T(the_unit_of_the_objective_applies),
          T(a_file_may_end_anywhere_after_its_first_entry),
          T(damage_is_not_mistaken_for_a_torn_end), T(a_fault_has_its_place_and_cause),
          T(an_odd_entry_is_set_aside_with_its_place_and_cause), T(ktts_own_results_are_read),
          T(a_file_reads_the_same_however_it_was_saved),
          T(only_top_level_keys_make_a_file_a_recording), T(what_is_past_a_limit_is_refused))
