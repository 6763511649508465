#include "tests/support/kinds_suite.h"

static void add_geometry(json_t *launches, const char *grid) {
    for (size_t i = 0; i < json_array_size(launches); i++)
        merge_patch(json_array_get(launches, i), parse(format("{`grid`: `%s`, `block`: 1}", grid)));
}

const char *kinds_spec(const char *name, const char *changes) {
    const char *path = format("%s/%s.json", variant_of("tests/fixtures/kinds", "{}"), name);
    json_t *spec = parse(read_file(path));
    merge_patch(spec, parse(changes));
    if (suite_on_gpu) {
        const char *grid = string_equal(name, "kernel") ? "rows" : "ceil_div(n, 8)";
        json_object_set_new(spec, "language", json_string("cuda"));
        add_geometry(json_object_get(spec, "launches"), grid);
        add_geometry(json_object_get(spec, "setup"), grid);
        add_geometry(json_object_get(json_object_get(spec, "reference"), "launches"), "1");
    }
    return write_file(path, keep(json_to_line(spec)));
}

static json_t *tune_all(const char *campaign, const char *spec, const char *changes) {
    succeed("tune", kinds_spec(spec, changes), "--name", campaign, "--strategy=exhaustive");
    return results_of(campaign);
}

SUITE_TEST(complex_bool_and_empty_tensors_are_checked) {
    json_t *rows = tune_all("row_sums", "kernel",
                            "{`parameters`: {`FAULT`: [`none`, `conjugates`, `forgets_imaginary`, "
                            "`true_is_two`]}}");
    expect_outcome(rows, "none", "ok", "");
    assert_true(json_number_at(row_with_fault(rows, "conjugates"), "error") > 1);
    expect_outcome(rows, "forgets_imaginary", "wrong",
                   "y[3] was never written (1 of 40 real and imaginary parts)");
    expect_outcome(rows, "true_is_two", "wrong", "must equal the reference's");

    // Only a finalist meets the check shapes. A GPU launches no block for no rows.
    static const char *const faults[][2] = {
        {"skips_empty_sum", "on the check shape rows=20 columns=0: y[0] was never written"},
        {"writes_a_row_anyway", "rows=0 columns=24: wrote out of bounds, past the end of \"y\""}};
    for (size_t i = 0; i < (suite_on_gpu ? 1 : COUNT_OF(faults)); i++) {
        const char *name = faults[i][0];
        const char *changes =
            format("{`parameters`: {`FAULT`: [`%s`]}, `default`: {`FAULT`: `%s`}}", name, name);
        expect_status(tiletune("tune", kinds_spec("kernel", changes), "--name", name), 1);
        expect_outcome(results_of(name), name, "wrong", faults[i][1]);
    }
}

SUITE_TEST(storage_types_compete_against_one_wide_reference) {
    json_t *rows = tune_all("stored", "stored",
                            "{`parameters`: {`FAULT`: [`none`, `spoils_input`]}, `constraints`: "
                            "[`FAULT == 'none' or (IN, OUT) == ('bf16', 'f32')`]}");
    json_t *wide = row_with(rows, "{`IN`: `f32`, `OUT`: `f32`}");
    assert_string_equal(json_text_at(wide, "status"), "ok");
    assert_true(json_number_at(wide, "error") == 0);
    // Rounding to 8 bits gives a relative error of 2^-8 / sqrt(12), times 1.4 to 1.5.
    for (const char *const *narrow =
             NAMES("`IN`: `bf16`, `OUT`: `f32`", "`IN`: `f32`, `OUT`: `bf16`");
         *narrow; narrow++) {
        json_t *row = row_with(rows, format("{%s, `FAULT`: `none`}", *narrow));
        assert_string_equal(json_text_at(row, "status"), "inaccurate");
        assert_float_equal(json_number_at(row, "error"), 1.8e-3, 0.5e-3);
    }
    expect_outcome(rows, "spoils_input", "wrong", "wrote into the input \"x\"");

    // As a finalist it also gets fresh inputs, which must be rounded in their turn.
    rows = tune_all("narrow", "stored",
                    "{`constraints`: [`IN == OUT == 'bf16'`], `default`: {`OUT`: `bf16`}, "
                    "`max_error`: 0.01}");
    expect_outcome(rows, "none", "ok", "");
    assert_float_equal(json_number_at(row_with_fault(rows, "none"), "error"), 2.5e-3, 1e-3);
}

SUITE_TEST(prepared_tensors_follow_the_inputs) {
    json_t *rows = tune_all(
        "weigh", "packed", "{`parameters`: {`FAULT`: [`none`, `spoils_prepared`, `needs_zeros`]}}");
    expect_outcome(rows, "none", "ok", "");
    assert_null(detail(row_with_fault(rows, "none"), "tables"));
    expect_outcome(rows, "spoils_prepared", "wrong", "wrote into the prepared tensor \"packed\"");
    expect_outcome(rows, "needs_zeros", "wrong", "y[0]");

    rows = tune_all("large_table", "packed",
                    "{`tensors`: {`packed`: {`role`: `table`}}, `parameters`: {`FAULT`: "
                    "[`needs_zeros`]}, `default`: {`FAULT`: `needs_zeros`}}");
    expect_outcome(rows, "needs_zeros", "ok", "");
    assert_null(detail(row_with_fault(rows, "needs_zeros"), "tables"));
}
