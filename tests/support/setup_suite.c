// The part of the fault suite on set-up launches and their tables.
#include "tests/support/fault_suite.h"

static void expect_tables(const json_t *row, const char *tables) {
    expect(json_equal(detail(row, "tables"), parse(tables)), "expected %s in %s", tables,
           keep(json_to_line(row)));
}

static json_t *program_of(const json_t *rows, int label, int idle) {
    return detail(row_with(rows, format("{`SHIFT`: 1, `LABEL`: %d, `IDLE`: %d}", label, idle)),
                  "program");
}

SUITE_TEST(each_finalist_keeps_the_tables_of_its_own_setup) {
    const char *kernel =
        fixture("tables", "{`parameters`: {`SHIFT`: [1, 2], `LABEL`: [0, 5, 6], `IDLE`: [0, 1]},"
                          " `default`: {`IDLE`: 0}}");
    succeed("tune", kernel, "--name", "tables");
    json_t *rows = results_of("tables"), *row;
    assert_int_equal(json_array_size(rows), 12);
    size_t index;
    json_array_foreach (rows, index, row) {
        const json_t *config = json_object_get(row, "config");
        json_int_t label = json_integer_at(config, "LABEL");
        assert_string_equal(json_text_at(row, "status"), "ok");
        assert_true(json_is_true(json_object_get(row, "finalist")));
        const char *order = json_integer_at(config, "SHIFT") == 1
                                ? "`shape`: [5], `values`: [1, 2, 3, 4, 0]"
                                : "`shape`: [6], `values`: [2, 3, 4, 5, 0, 0]";
        const char *marks = format(", `limits`: {`type`: `f32`, `shape`: [1, 3], `values`: "
                                   "[%.17g, %.17g, %lld.0]},"
                                   " `Signed`: {`type`: `u64`, `shape`: [1], `values`: [-2]}",
                                   (double)0.1F, (double)-1e30F, label);
        expect_tables(row, format("{`order`: {`type`: `i32`, %s}%s}", order, label ? marks : ""));
    }
    // The labels 5 and 6 differ only in a scalar of set-up.
    assert_true(json_equal(program_of(rows, 5, 0), program_of(rows, 5, 1)));
    assert_false(json_equal(program_of(rows, 5, 0), program_of(rows, 6, 0)));
    expect_tables(
        output_json(succeed("rerun", "tables", "--config", "SHIFT=2,LABEL=0,IDLE=1", "--json")),
        "{`order`: {`type`: `i32`, `shape`: [6], `values`: [2, 3, 4, 5, 0, 0]}}");
}

SUITE_TEST(only_tables_carry_work_out_of_setup) {
    static const char *const cases[][3] = {
        {"table_write", "wrong", "wrote into the table \"order\""},
        {"setup_overrun", "wrong", "in set-up: wrote out of bounds, past the end of \"order\""},
        {"setup_input_write", "wrong", "in set-up: wrote into the input \"x\""},
        {"setup_hang", "timeout", ""},
        {"infinite_table", "wrong", "in set-up: limits[0, 2] is NaN or infinite"},
        {"through_scratch", "wrong", "y[0] was never written"},
        {"through_output", "wrong", "y[0] was never written"},
        {"through_global", "wrong", "y[0] was never written"},
        {"none", "ok", ""}};
    const char *faults = "";
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        faults = format("%s%s`%s`", faults, i ? ", " : "", cases[i][0]);
    succeed("tune",
            fixture("tables", format("{`parameters`: {`FAULT`: [%s], `LABEL`: [1]},"
                                     " `default`: {`LABEL`: 1}}",
                                     faults)),
            "--name", "smuggling", "--timeout", "2");
    json_t *rows = results_of("smuggling");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_outcome(rows, cases[i][0], cases[i][1], cases[i][2]);
}

SUITE_TEST(previews_picture_tables_and_outputs) {
    const char *kernel = fixture(
        "tables",
        "{`parameters`: {`SHIFT`: [1, 2, 3], `IDLE`: [0, 1]}, `default`: {`IDLE`: 0}, `previews`: {"
        " `order`: {`tensor`: `order`, `when`: `SHIFT < 3`, `legend`: [`a`, `b`, `c`, `d`, `e`]},"
        " `copied`: {`tensor`: `y`, `when`: `SHIFT < 3`, `legend`: [`no`, `yes`],"
        "  `names`: {`x`: {`tensor`: `x`, `at`: [`column`]}}, `value`: `element == x != 0`}}}");
    succeed("tune", kernel, "--name", "pictured");
    json_t *rows = results_of("pictured");
    for (int idle = 0; idle < 2; idle++) { // one of the two is a twin, and is never run
        json_t *previews =
            detail(row_with(rows, format("{`SHIFT`: 1, `IDLE`: %d}", idle)), "previews");
        assert_string_equal(preview_cells(json_array_get(previews, 0)), "12340\n");
        assert_string_equal(preview_cells(json_array_get(previews, 1)), "1111\n");
        json_t *beyond = row_with(rows, format("{`SHIFT`: 2, `IDLE`: %d}", idle));
        assert_string_equal(json_text_at(beyond, "status"), "ok");
        expect_text(json_text_at(json_object_get(beyond, "details"), "preview_error"),
                    "previews.order: the legend has no item for the value 5");
        assert_null(detail(row_with(rows, format("{`SHIFT`: 3, `IDLE`: %d}", idle)), "previews"));
    }
}
