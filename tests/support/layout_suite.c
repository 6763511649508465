#include "tests/support/layout_suite.h"

// Each fixture's campaign has its name.
static json_t *tune_with(const char *name, const char *faults) {
    succeed("tune", fixture(name, format("{`parameters`: {`FAULT`: [`none`, %s]}}", faults)),
            "--name", name);
    json_t *rows = results_of(name);
    expect_outcome(rows, "none", "ok", "");
    return rows;
}

SUITE_TEST(a_kernel_gets_its_strides_and_the_gaps_are_guarded) {
    json_t *rows = tune_with("strided", "`reads_densely`, `output_gap`, `input_gap`, `inout_gap`, "
                                        "`input_write`, `overrun`");
    expect_outcome(rows, "reads_densely", "wrong", "y[0, 1]");
    expect_outcome(rows, "reads_densely", "wrong", "ignoring the strides of \"x\" can cause that");
    expect_outcome(rows, "output_gap", "wrong", "wrote into a gap between the elements of \"y\"");
    expect_outcome(rows, "input_gap", "wrong", "wrote into a gap between the elements of \"x\"");
    expect_outcome(rows, "inout_gap", "wrong", "a gap between the elements of \"counts\"");
    expect_outcome(rows, "input_write", "wrong", "wrote into the input \"x\"");
    expect_outcome(rows, "overrun", "wrong", "past the end of \"y\"");
}

SUITE_TEST(views_of_one_buffer_may_alias_and_overlap) {
    expect_outcome(tune_with("aliased", "`neighbour_write`"), "neighbour_write", "wrong",
                   "wrote into an input in the buffer \"both\"");
}

// Each is right on the dense, aligned tensors that are timed, and must not win.
SUITE_TEST(finalists_face_every_layout_that_the_spec_allows) {
    for (const char *const *fault =
             NAMES("ignores_stride", "swaps_strides", "ignores_groups", "rounds_address");
         *fault; fault++) {
        const char *only =
            format("{`parameters`: {`FAULT`: [`%s`]}, `default`: {`FAULT`: `%s`}}", *fault, *fault);
        expect_status(tiletune("tune", fixture("free_strides", only), "--name", *fault), 1);
        expect_outcome(results_of(*fault), *fault, "wrong",
                       "with the least alignment and other strides that the spec allows");
    }
    succeed("tune", fixture("free_strides", "{}"), "--name", "free_strides");
}
