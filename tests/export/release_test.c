// Freezing tables, keeping old rows on a tie, and comparing.
#include "tests/support/made_results.h"

// The rows' UNROLL and time, as "2:10".
static const char *rows_of(const char *release) {
    Text text = {0};
    size_t index;
    Run run = succeed("export", "--release", release, "--format=json");
    json_t *rows = json_object_get(output_json(run), "rows"), *row;
    json_array_foreach (rows, index, row)
        text_printf(&text, "%s%lld:%g", index ? " " : "",
                    json_integer_at(json_object_get(row, "config"), "UNROLL"),
                    json_number_at(row, "ms"));
    return keep(text_take(&text));
}

static Target *shape(int n) {
    return made_target("CPU", 0, 2, format("n=%d", n));
}

static void store_first(const char *name) {
    made_start("examples/saxpy", name);
    for (int n = 1; n <= 6; n++)
        made_row(shape(n), n == 5 ? "TILE=256,UNROLL=2" : "UNROLL=2", 10, 0);
    made_store();
}

static void store_second(const char *name, int64_t seed) {
    made_start("examples/saxpy", name);
    made.campaign.seed = seed;
    for (int n = 1; n <= 5; n++) {
        Target *target = shape(n);
        made_row(target, "UNROLL=4", n == 2 || n == 4 ? 8 : 9.9, 0);
        if (n <= 2)
            made_row(target, "UNROLL=2", 10.05, 0);
        if (n == 5)
            trial_fail(&made_row(target, "TILE=256,UNROLL=2", 10, 0)->trial, STATUS_WRONG,
                       "no longer");
    }
    made_row(shape(7), "UNROLL=8", 1, 0);
    made_store();
}

TEST(a_new_release_keeps_the_old_row_on_a_tie) {
    store_first("first");
    store_second("second", 0);
    store_second("reseeded", 1);
    expect_text(succeed("release", "v1", "first").out, "Released \"v1\": 6 rows of saxpy.");
    Run run = succeed("release", "v2", "second");
    assert_string_equal(rows_of("v2"), "2:10.05 4:8 2:10 4:8 4:9.9 8:1");
    expect_text(run.out, "Since \"v1\"");
    json_t *kept =
        json_object_get(output_json(succeed("export", "--release=v2", "--format=json")), "rows");
    assert_null(json_object_get(json_array_get(kept, 0), "kept_from"));
    assert_string_equal(json_text_at(json_array_get(kept, 2), "kept_from"), "v1");
    succeed("release", "fresh", "second", "--no-base");
    assert_string_equal(rows_of("fresh"), "4:9.9 4:8 4:9.9 4:8 4:9.9 8:1");
    // Times on other inputs are not ranked with the old ones.
    json_t *made_now = output_json(succeed("release", "v3", "reseeded", "--base=v1", "--json"));
    assert_string_equal(json_text_at(made_now, "base"), "v1");
    assert_string_equal(rows_of("v3"), "2:10.05 4:8 4:9.9 4:8 4:9.9 8:1");

    const char *table = succeed("diff", "v1", "v2").out;
    expect_text(table, "n=1    1.0e-01  retimed   10.00   10.05  0.995x (noise)");
    expect_text(table, "n=2    1.0e-01  changed   10.00   8.000  1.250x ");
    expect_text(table, "UNROLL=2->4\n");
    expect_text(table, "n=6    1.0e-01  removed");
    expect_text(table, "n=7    1.0e-01  added");
    expect_text(table, "Rows that differ: 6; that are the same: 1.");
    expect_text(succeed("diff", "v1", "v3").out, "Note: on CPU, seed was 0 and is now 1.");
    succeed("export", "--release=v1", "-o", sandbox("old.h"));
    assert_string_equal(succeed("diff", sandbox("old.h"), "v2").out, table);
    json_t *rows = json_object_get(output_json(succeed("diff", "v1", "v2", "--json")), "rows");
    assert_true(json_number_at(json_array_get(rows, 1), "speedup") == 1.25);

    expect_refusal(tiletune("release", "v1", "second"), 2, "exists and never changes");
    expect_refusal(tiletune("release", "v4", "secnd"), 2, "did you mean \"second\"?");
    expect_refusal(tiletune("diff", "v1", "frsh"), 2, "did you mean \"fresh\"?");
    expect_refusal(tiletune("export", "--release=v1", "--max-configs=1"), 2, "frozen");
    assert_string_equal(rows_of("v1"), "2:10 2:10 2:10 2:10 2:10 2:10");
    assert_int_equal(json_array_size(output_json(succeed("releases", "--json"))), 4);
    expect_text(succeed("releases").out, "\nfresh    saxpy      6  ");
}

TEST(campaigns_of_the_same_code_merge_and_the_last_one_counts) {
    use_new_home("merging");
    assert_string_equal(succeed("releases", "--json").out, "[]\n");
    expect_refusal(tiletune("export", "--release=v1"), 2, "unknown release \"v1\"");
    store_first("first");
    made_start(variant_of("examples/saxpy", "{`shapes`: [{`n`: 2}], `max_error`: 1}"), "patch");
    Target *target = shape(2);
    made_row(target, "UNROLL=4", 20, 0.01);
    made_row(target, "UNROLL=8", 30, 1e-6);
    made_row(made_target("Other", 0, 8, "n=1"), "UNROLL=1", 5, 0);
    made_store();
    succeed("release", "it's; --", "first", "patch");
    assert_string_equal(rows_of("it's; --"), "2:10 2:10 2:10 2:10 2:10 4:20 8:30 1:5");
    const char *strict = succeed("export", "--release=it's; --", "--max-error=1e-3").out;
    expect_text(strict, "{0, {2}, {64, 8}, 30.0, ");
    expect_no_text(strict, "{64, 4}");
    expect_text(strict, " * Campaign:      \"patch\", seed 0, warm timing\n");

    made_start(variant_of("examples/saxpy", "{`flags`: [`-O1`]}"), "other");
    made_row(shape(1), "", 1, 0);
    made_store();
    expect_refusal(tiletune("release", "mixed", "first", "other"), 2, "flag \"-O1\" is new");
    expect_text(succeed("release", "next", "other").out, "Note: flag \"-O1\" is new.");
}

RUN_TESTS(T(a_new_release_keeps_the_old_row_on_a_tie),
          T(campaigns_of_the_same_code_merge_and_the_last_one_counts))
