// The suite of tensors' kinds on the CPU back end, their libraries, and faults of their specs.
#include "tests/support/kinds_suite.h"

// It exports the campaigns of the suite.
TEST(libraries_serve_them) {
    for (const char *const *name = NAMES("row_sums", "stored", "weigh"); *name; name++)
        succeed("export", *name, "--format=library", "-o", sandbox(format("%s.h", *name)));
    expect_status(run_program("cc", "-Wall", "-Werror", "-I", sandbox(""),
                              "tests/fixtures/kinds/use_libraries.c", sandbox("row_sums.c"),
                              sandbox("stored.c"), sandbox("weigh.c"), "-o", sandbox("use")),
                  0);
    expect_status(run_program(sandbox("use")), 0);
    expect_refusal(tiletune("export", "large_table", "--format=library", "-o", sandbox("large.h")),
                   2, "give it the role \"prepared\"");
    succeed("export", "large_table", "-o", sandbox("large.h"));
}

TEST(a_complex_output_may_have_padding) {
    succeed("tune",
            kinds_spec("kernel", "{`tensors`: {`y`: {`shape`: [`rows + 2`], `written`: [`rows`]}}, "
                                 "`check_shapes`: null}"),
            "--name=padded");
    expect_status(
        tiletune("tune",
                 kinds_spec("kernel",
                            "{`tensors`: {`y`: {`written`: [`rows - 1`]}}, `check_shapes`: null}"),
                 "--name=overrun"),
        1);
    expect_outcome(results_of("overrun"), "none", "wrong", "y[19]");
}

TEST(a_wide_default_is_the_reference_of_narrow_types) {
    const char *spec = kinds_spec("stored", "{`reference`: `default`, `default`: {`IN`: `f32`}, "
                                            "`constraints`: [`OUT == 'f32'`]}");
    succeed("tune", spec, "--name=by_default", "--strategy=exhaustive");
    json_t *narrow = row_with(results_of("by_default"), "{`IN`: `bf16`}");
    assert_float_equal(json_number_at(narrow, "error"), 1.8e-3, 0.5e-3);
}

TEST(faults_are_named) {
    static const char *const cases[][3] = {
        {"kernel", "{`shapes`: [{`rows`: 0, `columns`: 3}]}", "belongs in \"check_shapes\""},
        {"kernel", "{`tensors`: {`x`: {`type`: `np.float`}}}", "unknown type \"np.float\""},
        {"kernel", "{`reference`: {`types`: {`y`: `f64`}}}", "only one is complex"},
        {"kernel", "{`launches`: [{`function`: `f`, `arguments`: [{`c64`: 1}]}]}", "two parts"},
        {"kernel", "{`launches`: [{`function`: `f`, `arguments`: [{`bool`: 2}]}]}", "from 0 to 1"},
        {"kernel", "{`launches`: [{`function`: `f`, `arguments`: [{`int8`: 128}]}]}", "to 127"},
        {"stored", "{`parameters`: {`IN`: [`bf16`, `f33`]}}", "values of IN: unknown type \"f33\""},
        {"stored", "{`reference`: `default`}", "stores \"x\" as bf16, but a reference needs f32"},
        {"packed", "{`tensors`: {`t`: {`type`: `u8`, `shape`: 1, `role`: `table`}}}",
         "both tables and prepared"},
        {"packed", "{`reference`: {`launches`: [{`function`: `f`, `arguments`: [`packed`]}]}}",
         "cannot take \"packed\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(expect_status(tiletune("tune", kinds_spec(cases[i][0], cases[i][1])), 2).err,
                    cases[i][2]);
}

// Another value could widen the reference, and with it change every error.
TEST(the_values_of_a_tuned_type_are_part_of_the_kernel) {
    const char *grown = kinds_spec("stored", "{`parameters`: {`IN`: [`bf16`, `f32`, `f64`]}, "
                                             "`constraints`: [`IN == OUT == 'bf16'`], `default`: "
                                             "{`OUT`: `bf16`}, `max_error`: 0.01}");
    expect_refusal(tiletune("tune", grown, "--name=narrow"), 2, "\"parameters\" has changed");
}

RUN_TESTS(KINDS_SUITE T(libraries_serve_them), T(a_wide_default_is_the_reference_of_narrow_types),
          T(a_complex_output_may_have_padding), T(faults_are_named),
          T(the_values_of_a_tuned_type_are_part_of_the_kernel))
