#include "tests/support/fault_suite.h"
#include "tests/support/needs.h"

#include "core/spec/spec.h"
#include "tests/support/tensor_files.h"

bool suite_on_gpu;

static void add_geometry(json_t *program, const char *geometry) {
    json_object_update(json_array_get(json_object_get(program, "launches"), 0), parse(geometry));
    const json_t *setup = json_object_get(program, "setup");
    for (size_t i = 0; i < json_array_size(setup); i++)
        json_object_update(json_array_get(setup, i), parse(geometry));
}

const char *fixture(const char *name, const char *changes) {
    const char *folder = variant_of(format("tests/fixtures/%s", name), changes);
    if (!suite_on_gpu)
        return folder;
    json_t *spec = parse(read_file(format("%s/kernel.json", folder)));
    bool faults = string_equal(name, "faults");
    const char *one_thread = "{`grid`: 1, `block`: 1}";
    merge_patch(spec, parse(faults ? "{`language`: `cuda`, `source`: `faults.cu`, `flags`: []}"
                                   : "{`language`: `cuda`}"));
    add_geometry(spec, faults ? "{`grid`: `rows`,"
                                " `block`: `1025 if FAULT == 'too_many_threads' else 1024 if FAULT "
                                "== 'too_many_registers' else 64`,"
                                " `shared`: `max_shared + 1 if FAULT == 'too_much_shared' else 0`}"
                              : one_thread);
    add_geometry(json_object_get(spec, "reference"),
                 faults ? "{`grid`: 1, `block`: 256}" : one_thread);
    add_geometry(json_object_get(spec, "fill"), one_thread);
    return variant_of(folder, keep(json_to_line(spec)));
}

const char *faults_kernel(const char *const *faults) {
    const char *list = "`none`";
    for (; *faults; faults++)
        list = format("%s, `%s`", list, *faults);
    return fixture("faults", format("{`parameters`: {`FAULT`: [%s]}}", list));
}

json_t *row_with_fault(const json_t *rows, const char *fault) {
    return row_with(rows, format("{`FAULT`: `%s`}", fault));
}

static void expect_row(const json_t *row, const char *status, const char *cause) {
    const char *text = keep(json_to_line(row));
    expect(string_equal(json_text_at(row, "status"), status), "expected %s: %s", status, text);
    expect_text(json_text_at(row, "message"), cause);
    bool sound = string_equal(status, "ok") || string_equal(status, "inaccurate");
    expect(sound == (json_number_at(row, "ms") > 0), "only a sound trial has a time: %s", text);
}

void expect_outcome(const json_t *rows, const char *fault, const char *status, const char *cause) {
    expect_row(row_with_fault(rows, fault), status, cause);
}

static void expect_sound_winner(Run run) {
    assert_string_equal(json_text_at(json_object_get(first_winner(run), "config"), "FAULT"),
                        "none");
}

SUITE_TEST(wrong_results_are_caught) {
    const char *kernel =
        faults_kernel(NAMES("not_a_number", "infinite", "unwritten", "overrun", "underrun",
                            "overrun_in_place", "input_write", "bad_row", "imprecise", "unstable"));
    expect_sound_winner(succeed("tune", kernel, "--name", "wrong", "--json"));
    json_t *rows = results_of("wrong");
    expect_outcome(rows, "none", "ok", "");
    expect_outcome(rows, "not_a_number", "wrong", "y[1, 6]");
    expect_outcome(rows, "infinite", "wrong", "y[1, 6] is NaN or infinite (1 of 65536");
    expect_outcome(rows, "unwritten", "wrong", "y[1023, 63] was never written");
    expect_outcome(rows, "overrun", "wrong", "past the end of \"y\"");
    expect_outcome(rows, "underrun", "wrong", "before the start of \"y\"");
    expect_outcome(rows, "overrun_in_place", "wrong", "past the end of \"total\"");
    expect_outcome(rows, "input_write", "wrong", "into the input \"x\"");
    expect_outcome(rows, "unstable", "wrong", "differs between runs");
    expect_outcome(rows, "imprecise", "inaccurate", "");
    assert_float_equal(json_number_at(row_with_fault(rows, "imprecise"), "error"), 0.01, 1e-6);
    // The norm over the whole output would have let this one through.
    expect_outcome(rows, "bad_row", "wrong", "the row at y[17, 0]");
    assert_true(json_number_at(row_with_fault(rows, "bad_row"), "error") < 1e-3);
    assert_true(json_number_at(row_with_fault(rows, "bad_row"), "row_error") > 5e-3);
    assert_true(json_number_at(row_with_fault(rows, "none"), "error") < 1e-7);
}

SUITE_TEST(runs_that_end_badly_cost_one_trial_each) {
    need_quiet_machine();
    const char *kernel = faults_kernel(NAMES("illegal_address", "endless_loop", "deadlock",
                                             "early_exit", "huge_scratch", "imprecise"));
    expect_sound_winner(succeed("tune", kernel, "--name", "bad runs", "--timeout", "1", "--json"));
    json_t *rows = results_of("bad runs");
    expect_outcome(rows, "illegal_address", "crash", suite_on_gpu ? "ILLEGAL_ADDRESS" : "SIGSEGV");
    expect_outcome(rows, "endless_loop", "timeout", "ran for over 1 s");
    expect_outcome(rows, "deadlock", "timeout", "ran for over 1 s");
    expect_outcome(rows, "early_exit", "crash",
                   suite_on_gpu ? "the kernel failed" : "exited with status 0\nleaving early");
    expect_outcome(rows, "huge_scratch", "launch_error", "tensor \"scratch\": could not allocate");
    expect_outcome(rows, "imprecise", "inaccurate", "");
    assert_int_equal(*processes_with("internal"), 0);
}

SUITE_TEST(compiles_that_end_badly_cost_one_trial_each) {
    need_quiet_machine();
    sabotage("compiler");
    const char *kernel =
        faults_kernel(NAMES("does_not_compile", "compiler_crash", "compiler_hang", "compiler_hog"));
    expect_sound_winner(succeed("tune", kernel, "--name", "bad compiles", "--no-transfer",
                                "--compile-timeout", "6", "--max-memory", "900", "--jobs", "4",
                                "--json"));
    json_t *rows = results_of("bad compiles");
    expect_outcome(rows, "does_not_compile", "compile_error", "faults.h");
    expect_outcome(rows, "compiler_crash", "compile_error", "the compiler was killed by SIGSEGV");
    expect_outcome(rows, "compiler_hang", "timeout", "the compiler ran for over 6 s");
    expect_outcome(rows, "compiler_hog", "compile_error", "the compiler ran out of memory");
    assert_int_equal(*processes_with("internal"), 0);
}

// A row that is many times slower than a sound one is not checked, so the sound ones are delayed.
static const char *with_delayed(const char *kernel, const char *sound) {
    return variant_of(kernel, format("{`parameters`: {`DELAY_US`: [0, 20000]},"
                                     " `default`: {`DELAY_US`: 20000},"
                                     " `constraints`: [`(DELAY_US > 0) == (FAULT in [%s])`]}",
                                     sound));
}

SUITE_TEST(finalists_face_what_one_comparison_misses) {
    const char *kernel =
        with_delayed(faults_kernel(NAMES("dropped_tail", "loose_when_ragged", "broken_when_ragged",
                                         "fits_one_seed", "missing_barrier")),
                     "'none'");
    expect_sound_winner(succeed("tune", kernel, "--name", "subtle", "--json"));
    json_t *rows = results_of("subtle");
    expect_outcome(rows, "dropped_tail", "wrong", "on the check shape rows=1021");
    expect_outcome(rows, "loose_when_ragged", "inaccurate", "");
    expect_outcome(rows, "broken_when_ragged", "wrong", "the error is 0.05");
    expect_outcome(rows, "fits_one_seed", "wrong", "on fresh inputs");
    expect_outcome(rows, "missing_barrier", "wrong", "differs between runs");
    expect_no_text(succeed("export", "subtle").out, "dropped_tail");
}

SUITE_TEST(unordered_sums_may_differ_between_runs) {
    succeed(
        "tune",
        with_delayed(fixture("faults", "{`unordered_sums`: true, `parameters`: {`FAULT`: [`none`, "
                                       "`unstable`, `missing_barrier`]}}"),
                     "'none', 'unstable'"),
        "--name", "unordered");
    json_t *rows = results_of("unordered");
    expect_outcome(rows, "unstable", "ok", "");
    expect_outcome(rows, "missing_barrier", "wrong", "the row at y[0, 0]");
}

SUITE_TEST(unordered_sums_may_hold_for_only_some_configurations) {
    succeed("tune",
            fixture("faults", "{`parameters`: {`FAULT`: [`none`, `unstable`], `DELAY_US`: [0, 1]},"
                              " `unordered_sums`: `DELAY_US > 0`}"),
            "--name", "partly");
    json_t *rows = results_of("partly");
    const char *unstable = "{`FAULT`: `unstable`, `DELAY_US`: %d}";
    assert_string_equal(json_text_at(row_with(rows, format(unstable, 1)), "status"), "ok");
    assert_string_equal(json_text_at(row_with(rows, format(unstable, 0)), "status"), "wrong");
}

SUITE_TEST(a_spec_can_allow_some_rows_more_error) {
    succeed("tune",
            fixture("faults", "{`parameters`: {`FAULT`: [`none`, `bad_row`], `DELAY_US`: [0, 1]},"
                              " `row_tolerance`: `0.02 if DELAY_US else 0.005`}"),
            "--name", "tolerant");
    json_t *rows = results_of("tolerant");
    expect_row(row_with(rows, "{`FAULT`: `bad_row`, `DELAY_US`: 0}"), "wrong",
               "the row at y[17, 0]");
    expect_row(row_with(rows, "{`FAULT`: `bad_row`, `DELAY_US`: 1}"), "ok", "");
}

SUITE_TEST(a_device_that_fails_its_probe_is_retired) {
    const char *kernel = faults_kernel(NAMES("illegal_address", "imprecise"));
    sabotage("device");
    expect_refusal(tiletune("tune", kernel, "--name", "retired", "--no-transfer"), 3,
                   "failed its probe and is retired");
    // No configuration is blamed for the device, and the campaign resumes once it is well.
    json_t *rows = results_of("retired");
    expect_outcome(rows, "illegal_address", "crash", "");
    for (size_t i = 0; i < json_array_size(rows); i++)
        assert_true(json_array_get(rows, i) == row_with_fault(rows, "illegal_address") ||
                    json_number_at(json_array_get(rows, i), "ms") > 0);
    set_variable("SABOTAGE", NULL);
    expect_sound_winner(succeed("tune", kernel, "--name", "retired", "--json"));
    assert_int_equal(json_array_size(results_of("retired")), 3);
}

SUITE_TEST(a_broken_reference_ends_the_campaign) {
    need_quiet_machine();
    static const char *const cases[][2] = {{"-DHANG", "the reference ran for over 1 s"},
                                           {"-DCRASH", "the reference"},
                                           {"-DNOT_FINITE", "the reference left y[0, 3]"},
                                           {"-Drows=", "the reference does not compile"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *kernel =
            fixture("faults", format("{`reference`: {`flags`: [`%s`]}}", cases[i][0]));
        expect_refusal(
            tiletune("tune", kernel, "--name", "no reference", "--reference-timeout", "1"), 2,
            cases[i][1]);
    }
    expect_refusal(tiletune("results", "no reference"), 2, "unknown campaign");
}

SUITE_TEST(a_sampled_reference_covers_its_rows) {
    const char *kernel = fixture(
        "faults",
        "{`parameters`: {`FAULT`: [`none`, `imprecise`, `infinite`, `unwritten`]},"
        " `reference`: {`sample`: {`tensor`: `y`, `rows`: 16}, `launches`: [{`function`: "
        "`sampled_reference`,"
        " `arguments`: [`y`, `total`, `x`, {`i32`: `rows`}, `sample_rows`, {`i32`: 16}]}]}}");
    succeed("tune", kernel, "--name", "sampled");
    json_t *rows = results_of("sampled");
    expect_outcome(rows, "none", "ok", "");
    assert_float_equal(json_number_at(row_with_fault(rows, "imprecise"), "error"), 0.01, 1e-6);
    expect_outcome(rows, "infinite", "wrong", "y[1, 6]"); // in a row that is not sampled
    expect_outcome(rows, "unwritten", "wrong", "never written");
}

// One campaign copies a tensor of each type; a second parameter says which copy slips.
SUITE_TEST(every_type_is_checked_with_its_padding) {
    json_t *tensors = parse("{}"), *launches = parse("[]"), *reference = parse("[]");
    const char *geometry = suite_on_gpu ? ", `grid`: 1, `block`: 1" : "";
    int types = 0;
    for (; !type_is_complex((ElementType)types); types++) { // a spec has no room for those too
        const char *type = type_names[types];
        int size = type_size((ElementType)types);
        merge_patch(
            tensors,
            parse(format(
                "{`from_%s`: {`type`: `%s`, `shape`: [7, 21], `role`: `input`, `fill`: `uniform`},"
                " `to_%s`: {`type`: `%s`, `shape`: [7, 24], `written`: [7, 21], `role`: `output`}}",
                type, type, type, type)));
        const char *launch =
            "{`function`: `copy`, `arguments`: [`to_%s`, `from_%s`, {`i32`: %d}, {`i32`: `%s`}]%s}";
        json_array_append(launches,
                          parse(format(launch, type, type, size,
                                       format("SLIP if TYPE == '%s' else 0", type), geometry)));
        json_array_append(reference, parse(format(launch, type, type, size, "0", geometry)));
    }
    json_t *changes = parse(suite_on_gpu ? "{`language`: `cuda`}" : "{}"), *names = parse("[]");
    for (int i = 0; i < types; i++)
        json_array_append_new(names, json_string(type_names[i]));
    json_object_update_new(changes, json_pack("{sO sO s{sO} s{sO}}", "tensors", tensors, "launches",
                                              launches, "reference", "launches", reference,
                                              "parameters", "TYPE", names));
    succeed("tune", variant_of("tests/fixtures/types", keep(json_to_line(changes))), "--name",
            "types");
    json_t *rows = results_of("types");
    for (int i = 0; i < types; i++) {
        const char *settings = "{`TYPE`: `%s`, `SLIP`: %d}", *type = type_names[i];
        expect_row(row_with(rows, format(settings, type, 0)), "ok", "");
        expect_row(row_with(rows, format(settings, type, 1)), "wrong",
                   format("to_%s[6, 20] was never written", type));
        expect_row(row_with(rows, format(settings, type, 2)), "wrong",
                   format("to_%s[0, 21] is padding", type));
    }
}

SUITE_TEST(identical_programs_are_timed_once_and_tie) {
    need_quiet_machine();
    // No source mentions UNUSED. FAULT's two values are different recipes for the same code.
    const char *kernel = fixture(
        "faults", "{`parameters`: {`FAULT`: [`none`, `compiler_hog`], `DELAY_US`: [0, 3000],"
                  " `UNUSED`: [1, 2, 3]}, `default`: {`UNUSED`: 1}}");
    use_new_home("cold home");
    json_t *winner = first_winner(succeed("tune", kernel, "--name", "twins", "--json"));
    assert_int_equal(json_array_size(json_object_get(winner, "ties")), 5);
    json_t *rows = results_of("twins"), *row;
    assert_int_equal(json_array_size(rows), 12);
    size_t index, timed = 0;
    json_array_foreach (rows, index, row) {
        timed += json_number_value(detail(row, "busy_ms")) > 0;
        bool slow = json_integer_at(json_object_get(row, "config"), "DELAY_US");
        assert_true(slow ? json_number_at(row, "ms") > 3
                         : json_number_at(row, "ms") == json_number_at(winner, "ms"));
    }
    assert_int_equal(timed, 2);
    // Two kernels, the reference and the fill; a GPU needs one binary for those two, and its
    // helpers.
    assert_int_equal(json_array_size(keep_json(folder_list(sandbox("cold home/cache")))), 4);
}

SUITE_TEST(a_stored_trial_can_be_run_again) {
    const char *kernel = faults_kernel(NAMES("imprecise", "dropped_tail"));
    succeed("tune", kernel, "--name", "again", "--seed", "5");
    folder_remove(kernel); // the campaign holds its own sources
    json_t *stored = row_with_fault(results_of("again"), "none");
    json_t *now = output_json(
        succeed("rerun", "again", format("%lld", json_integer_at(stored, "id")), "--json"));
    assert_true(json_number_at(now, "error") > 0 &&
                json_number_at(now, "error") == json_number_at(stored, "error"));
    expect_text(expect_status(tiletune("rerun", "again", "--config", "FAULT=dropped_tail"), 1).out,
                "on the check shape");
    expect_refusal(tiletune("rerun", "again"), 2, "3 trials of \"again\" fit");
}

SUITE_TEST(a_tensor_file_reaches_the_kernel) {
    // The fault shows only where `origin` is not zero.
    for (int64_t origin = 0; origin < 2; origin++) {
        const char *file =
            write_npy("origin.npy", "{'descr': '<i8', 'fortran_order': False, 'shape': (1,)}",
                      &origin, sizeof origin);
        const char *kernel = fixture(
            "faults", format("{`fill`: null, `parameters`: {`FAULT`: [`none`, `fits_one_seed`]},"
                             " `tensors`: {`origin`: {`fill`: {`file`: `%s`}}}}",
                             file));
        Run run = succeed("tune", kernel, "--json");
        expect_outcome(results_of(json_text_at(output_json(run), "campaign")), "fits_one_seed",
                       origin ? "wrong" : "ok", "");
    }
}
