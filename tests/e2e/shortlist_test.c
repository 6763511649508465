// An author's own configurations: tried first, voting on what is right, and shared by shapes.
#include "tests/support/harness.h"

static const char fixture[] = "tests/fixtures/listed";

static const char *status_of(const json_t *rows, const char *settings) {
    return json_text_at(row_with(rows, settings), "status");
}

static json_int_t setting_of(const json_t *row, const char *name) {
    return json_integer_at(json_object_get(row, "config"), name);
}

TEST(the_shortlist_comes_first_and_no_budget_of_trials_cuts_it_short) {
    const char *kernel = variant_of(
        fixture, "{`parameters`: {`FAULT`: [0]}, `shortlist`: [{`LABEL`: 700}, {`LABEL`: 30},"
                 " {`config`: {`LABEL`: 5}, `when`: `n > 32`}, {`LABEL`: 30}, {`LABEL`: 999}]}");
    succeed("tune", kernel, "--name=first", "--trials=1", "--patience=1");
    json_t *rows = results_of("first");
    assert_int_equal(json_array_size(rows), 4);
    for (const char *const *label = NAMES("700", "30", "999"); *label; label++)
        assert_true(
            json_is_true(detail(row_with(rows, format("{`LABEL`: %s}", *label)), "shortlisted")));
    assert_null(detail(row_with(rows, "{`LABEL`: 0}"), "shortlisted"));
    assert_string_equal(json_text_at(row_with(rows, "{`LABEL`: 30}"), "checked_against"),
                        "shortlist");
    succeed("tune", kernel, "--name=first", "--trials=6");
    assert_int_equal(json_array_size(results_of("first")), 6);
}

TEST(the_majority_is_right_though_the_first_configurations_crash_or_share_a_bug) {
    const char *kernel = variant_of(
        fixture,
        "{`default`: {`FAULT`: 2}, `shortlist`: [{}, {`FAULT`: 1}, {`FAULT`: 1, `LABEL`: 1},"
        " {`FAULT`: 0}, {`FAULT`: 4}, {`FAULT`: 0, `LABEL`: 1}, {`FAULT`: 0, `LABEL`: 2}]}");
    Run run = succeed("tune", kernel, "--name=vote", "--trials=1", "--json");
    assert_int_equal(setting_of(first_winner(run), "FAULT"), 0);
    assert_int_equal(occurrences(run.err, "is on the shortlist, but disagrees with the rest"), 3);
    expect_text(run.err, "FAULT=4 PAUSE=0 LABEL=0 is on the shortlist");
    json_t *rows = results_of("vote");
    assert_string_equal(status_of(rows, "{`FAULT`: 2}"), "crash");
    assert_string_not_equal(status_of(rows, "{`FAULT`: 1, `LABEL`: 1}"), "ok");
    assert_string_equal(status_of(rows, "{`FAULT`: 0, `LABEL`: 2}"), "ok");
    expect_text(succeed("results", "vote").out, "checked against the rest of the shortlist");
    succeed("rerun", "vote", format("%lld", json_integer_at(first_winner(run), "id")));

    expect_refusal(tiletune("tune", variant_of(fixture, "{`shortlist`: [{`FAULT`: 2}]}")), 2,
                   "none of it works on the shape n=32; with FAULT=2");
}

TEST(a_winner_must_pass_on_every_shape_with_its_key) {
    // Skipping the tail is fast, and right on n=32 and n=16. Only n=32 shares a key with n=40.
    const char *kernel = variant_of(
        fixture,
        "{`shapes`: [{`n`: 32}, {`n`: 40}, {`n`: 16}], `tuning_key`: `n > 20`, `shortlist`: [{}],"
        " `parameters`: {`FAULT`: [0, 3], `PAUSE`: [0, 3000], `LABEL`: [0]},"
        " `default`: {`PAUSE`: 3000}, `constraints`: [`(PAUSE == 0) == (FAULT == 3)`]}");
    succeed("tune", kernel, "--name=keyed");
    json_t *row, *rows = results_of("keyed");
    size_t index, seen = 0;
    json_array_foreach (rows, index, row) {
        if (setting_of(row, "FAULT") != 3)
            continue;
        json_int_t n = json_integer_at(json_object_get(row, "shape"), "n");
        assert_int_equal(string_equal(json_text_at(row, "status"), "ok"), n == 16);
        if (n == 32)
            expect_text(json_text_at(row, "message"), "on the check shape n=40");
        seen++;
    }
    assert_int_equal(seen, 3);
    const char *grown =
        variant_of(kernel, "{`shapes`: [{`n`: 32}, {`n`: 40}, {`n`: 16}, {`n`: 9}]}");
    expect_refusal(tiletune("tune", grown, "--name=keyed"), 2, "\"shapes\" has changed");
}

TEST(where_every_result_is_constant_only_the_shortlist_can_win) {
    const char *kernel =
        variant_of(fixture, "{`parameters`: {`FAULT`: [0], `LABEL`: [0, 1]}, `shortlist`: [{}],"
                            " `tensors`: {`x`: {`fill`: 1}, `y`: {`constant`: true}}}");
    succeed("tune", kernel, "--name=flat");
    expect_text(json_text_at(row_with(results_of("flat"), "{`LABEL`: 1}"), "message"),
                "cannot be checked");
}

TEST(faults_in_these_keys_are_named) {
    static const char *const cases[][2] = {
        {"{`shortlist`: null}", "shortlist: missing"},
        {"{`shortlist`: []}", "needs 1 to 4096 configurations"},
        {"{`shortlist`: [{}, {`FAULT`: 9}]}", "shortlist[1].FAULT: 9 is not among the values"},
        {"{`shortlist`: [{`FALT`: 1}]}", "FAULT"},
        {"{`shortlist`: [{`LABEL`: 3}], `constraints`: [`LABEL < 3`]}", "breaks the constraint"},
        {"{`shortlist`: [{`config`: {}, `when`: `LABEL`}]}", "shortlist[0].when"},
        {"{`shortlist`: [{`config`: {}, `when`: `1 // (n - 32)`}]}", "shortlist[0].when"},
        {"{`calls`: -1}", "calls: must give a number of zero or more"},
        {"{`calls`: `[1][n]`}", "calls"},
        {"{`tuning_key`: `LABEL`}", "tuning_key"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("space", variant_of(fixture, cases[i][0])), 2, cases[i][1]);
}

RUN_TESTS(T(the_shortlist_comes_first_and_no_budget_of_trials_cuts_it_short),
          T(the_majority_is_right_though_the_first_configurations_crash_or_share_a_bug),
          T(a_winner_must_pass_on_every_shape_with_its_key),
          T(where_every_result_is_constant_only_the_shortlist_can_win),
          T(faults_in_these_keys_are_named))
