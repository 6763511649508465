#include "tests/support/verdict_suite.h"

static const char *verdicts_kernel(const char *const *faults, const char *changes) {
    const char *list = "`none`";
    for (; *faults; faults++)
        list = format("%s, `%s`", list, *faults);
    return variant_of(fixture("verdicts", format("{`parameters`: {`FAULT`: [%s]}}", list)),
                      changes);
}

json_t *tune_faults(const char *name, const char *const *faults, const char *changes) {
    succeed("tune", verdicts_kernel(faults, changes), "--name", name, "--strategy", "exhaustive");
    json_t *rows = results_of(name);
    expect_outcome(rows, "none", "ok", "");
    return rows;
}

static double error_of(const json_t *rows, const char *fault) {
    return json_number_at(row_with_fault(rows, fault), "error");
}

static const char *geometry(void) {
    return suite_on_gpu ? ", `grid`: 1, `block`: 1" : "";
}

SUITE_TEST(integers_are_compared_exactly) {
    json_t *rows = tune_faults("exact", NAMES("wrong_index", "other_tie"), "{`max_error`: 0.4}");
    expect_outcome(rows, "wrong_index", "wrong",
                   "at[3] must equal the reference's, but differs (1 of 16");
    expect_outcome(rows, "other_tie", "wrong", "must equal the reference's");
}

SUITE_TEST(the_spec_chooses_how_an_output_is_compared) {
    const char *const *faults = NAMES("wrong_index", "other_tie", "slightly_off");
    json_t *rows = tune_faults(
        "none", faults, "{`tensors`: {`at`: {`compare`: `none`}, `y`: {`compare`: `exact`}}}");
    expect_outcome(rows, "wrong_index", "ok", "");
    expect_outcome(rows, "other_tie", "ok", "");
    expect_outcome(rows, "slightly_off", "wrong", "y[0, 0] must equal the reference's");

    rows = tune_faults("norm", NAMES("wrong_index"), "{`tensors`: {`at`: {`compare`: `norm`}}}");
    expect_outcome(rows, "wrong_index", "inaccurate", "");

    rows = tune_faults("program", faults,
                       format("{`tensors`: {`at`: {`compare`: {`source`: `verdicts.c`, `launches`: "
                              "[{`function`: `compare_places`,"
                              " `arguments`: [`at_error`, `at`, `at_reference`, `x`, {`i32`: "
                              "`rows`}, {`i32`: `columns`}]%s}]}}}}",
                              geometry()));
    expect_outcome(rows, "other_tie", "ok", "");
    expect_outcome(rows, "wrong_index", "wrong", "the compare program rejects at, with 1");
    expect_outcome(rows, "slightly_off", "inaccurate", "");
}

SUITE_TEST(an_output_can_have_its_own_budget) {
    const char *const *faults = NAMES("slightly_off", "wrong_index");
    json_t *rows = tune_faults(
        "tighter", faults, "{`max_error`: 0.1, `tensors`: {`y`: {`max_error`: `1e-6 * rows`}}}");
    expect_outcome(rows, "slightly_off", "wrong",
                   "the error of y is 0.0001, over its own budget of 1.6e-05");
    expect_outcome(rows, "wrong_index", "wrong", "must equal");

    rows = tune_faults("looser", faults, "{`tensors`: {`at`: {`max_error`: 0.1}}}");
    expect_outcome(rows, "wrong_index", "ok", "");
    expect_outcome(rows, "slightly_off", "inaccurate", "");

    rows = tune_faults(
        "only own", faults,
        "{`max_error`: null, `tensors`: {`at`: {`compare`: `exact`}, `y`: {`max_error`: 1e-3}}}");
    expect_outcome(rows, "slightly_off", "ok", "");
    assert_float_equal(error_of(rows, "slightly_off"), 1e-4, 1e-6);

    // The campaign's budget follows them to a shape that the spec does not list.
    const char *changes = "{`max_error`: null, `tensors`: {`at`: {`compare`: `exact`}, `y`: "
                          "{`max_error`: `1e-6 if rows == 16 else 1e-3`}}}";
    succeed("tune", verdicts_kernel(NAMES("slightly_off"), changes), "--name=unlisted",
            "--shape=rows=24");
    expect_outcome(results_of("unlisted"), "slightly_off", "ok", "");
}

SUITE_TEST(neither_sentinels_nor_tiny_values_hide_an_error) {
    static const char *const cases[] = {
        "{`defines`: {`TASK`: `'mask'`}}", "{`defines`: {`TASK`: `'sparse_mask'`}}",
        "{`tensors`: {`x`: {`fill`: {`distribution`: `normal`, `scale`: 1e-30}}}}"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *rows =
            tune_faults(format("scale %zu", i), NAMES("zeros", "slightly_off"), cases[i]);
        expect_outcome(rows, "zeros", "wrong", "has an error of 1");
        assert_float_equal(error_of(rows, "zeros"), 1, 1e-6);
        assert_float_equal(error_of(rows, "slightly_off"), 1e-4, 1e-6);
    }
}

SUITE_TEST(a_few_gross_elements_fail_though_the_norm_passes) {
    json_t *rows = tune_faults("gross", NAMES("last_column"),
                               "{`shapes`: [{`rows`: 16, `columns`: 1024}], `max_error`: 0.1, "
                               "`check_shapes`: [{`rows`: 3}]}");
    expect_outcome(rows, "last_column", "wrong", ", 1023] has an error of 1");
    assert_true(error_of(rows, "last_column") < 0.1);
}

SUITE_TEST(infinities_and_nans_must_match) {
    json_t *rows = tune_faults("infinite", NAMES("finite_instead", "other_sign", "slightly_off"),
                               "{`defines`: {`TASK`: `'logarithm'`}}");
    expect_outcome(rows, "finite_instead", "wrong", "y[0, 5] must equal the reference's");
    expect_outcome(rows, "other_sign", "wrong", "y[0, 5] must equal the reference's");
    assert_float_equal(error_of(rows, "slightly_off"), 1e-4, 1e-6);

    rows = tune_faults("masked", NAMES("finite_instead"),
                       "{`tensors`: {`x`: {`fill`: {`formula`: `-float('inf') if i % columns == 5 "
                       "else i % 67`}}}}");
    expect_outcome(rows, "finite_instead", "wrong", "y[0, 5] must equal the reference's");
    expect_refusal(tiletune("space", verdicts_kernel(NAMES("zeros"), "{`flops`: `float('inf')`}")),
                   2, "only a fill's formula");
}

SUITE_TEST(a_spec_that_proves_nothing_is_refused) {
    static const char *const cases[][2] = {
        {"{`defines`: {`TASK`: `'nothing'`}}", "the reference's \"y\" is constant"},
        {"{`tensors`: {`x`: {`fill`: `ones`}}}", "the reference's \"y\" is constant"},
        {"{`defines`: {`TASK`: `'positive_only'`}}", "give \"y\" the role \"inout\""},
        {"{`tensors`: {`lengths`: {`type`: `u64`, `shape`: [4], `role`: `input`}}}",
         "tensors.lengths: an input of u64 is usually an index or a length"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("tune", verdicts_kernel(NAMES("zeros"), cases[i][0])), 2,
                       cases[i][1]);
    tune_faults("meant", NAMES("zeros"),
                "{`defines`: {`TASK`: `'nothing'`}, `tensors`: {`y`: {`constant`: true}}}");
}

SUITE_TEST(state_kept_between_runs_is_caught) {
    json_t *rows = tune_faults("kept", NAMES("keeps_input", "keeps_size"),
                               "{`check_shapes`: [{`columns`: 70}]}");
    expect_outcome(rows, "keeps_input", "wrong", "on fresh inputs at the same addresses");
    expect_outcome(rows, "keeps_size", "wrong", "on the check shape");
    // No seed changes these inputs.
    rows = tune_faults("kept formula", NAMES("keeps_input"),
                       "{`tensors`: {`x`: {`fill`: {`formula`: `i % 67`}}}}");
    expect_outcome(rows, "keeps_input", "wrong", "on fresh inputs at the same addresses");
}

// An export holds the tables of the campaign's inputs, and here the next seed's values reach
// further.
SUITE_TEST(tables_must_serve_other_inputs) {
    json_t *rows = tune_faults(
        "frozen", NAMES("trusts_table"),
        format("{`tensors`: {`x`: {`fill`: `student_t`}}, `setup`: [{`function`: `find_largest`,"
               " `arguments`: [`largest`, `x`, {`i32`: `rows * columns`}]%s}]}",
               geometry()));
    expect_outcome(rows, "trusts_table", "wrong", "on fresh inputs");
}

SUITE_TEST(a_row_that_fails_a_ragged_shape_keeps_its_own) {
    static const char *const cases[][2] = {
        {"drops_tail", "rows=15 columns=63: y[8, 0] was never written"},
        {"drops_lone_row", "rows=17 columns=65"},
        {"crashes_when_ragged", "the kernel"},
        {"keeps_size", "rows=15 columns=63"}};
    const char *const *faults = NAMES(cases[0][0], cases[1][0], cases[2][0], cases[3][0]);
    json_t *rows = tune_faults("ragged", faults, "{}");
    assert_null(detail(row_with_fault(rows, "none"), "own_shape_only"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_outcome(rows, cases[i][0], "ok", "");
        expect_text(json_text_at(json_object_get(row_with_fault(rows, cases[i][0]), "details"),
                                 "own_shape_only"),
                    cases[i][1]);
    }
    rows = tune_faults("racing", NAMES("races_when_ragged"), "{}");
    expect_outcome(rows, "races_when_ragged", "wrong", "a race: on the shape rows=15");
    rows = tune_faults("constrained", NAMES("drops_tail"), "{`constraints`: [`rows % 8 == 0`]}");
    assert_null(detail(row_with_fault(rows, "drops_tail"), "own_shape_only"));
}

// Clipping at 6 is exact on Gaussian values, and not on those with heavy tails.
SUITE_TEST(an_approximate_error_is_the_worst_over_kinds_of_input) {
    json_t *rows = tune_faults("flattered", NAMES("clips"), "{}");
    assert_true(error_of(rows, "clips") == 0);
    rows = tune_faults("approximate", NAMES("clips"), "{`approximate`: `FAULT == 'clips'`}");
    expect_outcome(rows, "clips", "inaccurate", "");
    assert_true(error_of(rows, "clips") > 0.1);
    assert_string_equal(json_text_at(row_with_fault(rows, "clips"), "error_inputs"),
                        "spec+gaussian+heavy-tailed");
    rows = tune_faults("not varied", NAMES("clips"),
                       "{`approximate`: true, `tensors`: {`x`: {`varied`: false}}}");
    assert_true(error_of(rows, "clips") == 0);
}
