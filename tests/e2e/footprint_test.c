// A spec's footprint, as a third axis of the frontier and in what is exported.
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"

static const char *graded(const char *footprint) {
    return variant_of(
        "tests/fixtures/graded",
        format("{`footprint`: `%s`, `shapes`: [{`n`: 64}], `check_shapes`: [{`n`: 9}],"
               " `parameters`: {`DIGITS`: [2], `MOOD`: [0, 30000]},"
               " `default`: {`DIGITS`: 2}}",
               footprint));
}

// With MOOD, it is as accurate and many times slower, which alone would keep it from the finals.
TEST(a_small_configuration_is_a_finalist_however_slow) {
    Run run = succeed("tune", graded("n / 3 if MOOD else 1000 * n"), "--name=slow", "--frontier");
    expect_text(run.out, "footprint");
    expect_text(run.out, " 22 B ");
    json_t *rows = output_json(succeed("results", "slow", "--format=json"));
    assert_int_equal(json_array_size(rows), 2);
    for (size_t i = 0; i < 2; i++) {
        json_t *row = json_array_get(rows, i);
        expect_members(row, json_integer_at(json_object_get(row, "config"), "MOOD")
                                ? "{`footprint_bytes`: 22, `finalist`: true, `frontier`: true}"
                                : "{`footprint_bytes`: 64000}");
    }
}

TEST(a_footprint_that_is_no_size_is_refused) {
    expect_refusal(tiletune("tune", graded("n - 64")), 2, "gives 0, which is no size in bytes");
    expect_refusal(tiletune("tune", graded("[n]")), 2, "a number");
}

static void make_sizes(const char *name, bool are_finalists) {
    const struct {
        double ms, error;
        int64_t bytes;
    } rows[] = {{1, 1e-2, 8000000},   // the fastest
                {2, 1e-2, 7900000},   // hardly smaller
                {3, 1e-1, 4000000},   // much smaller
                {4, 1e-1, 6000000},   // smaller than the first, but not than the third
                {5, 2e-2, 6100000},   // smaller than the first, and more accurate than the third
                {6, 1e-3, 16000000}}; // the most accurate
    made_start(variant_of("tests/fixtures/graded",
                          "{`footprint`: `MOOD + 1`, `parameters`: {`MOOD`: `list(range(6))`}}"),
               name);
    Target *target = made_target("CPU", 0, 1, "");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Row *row = made_row(target, format("MOOD=%zu", i), rows[i].ms, rows[i].error);
        row->trial.footprint_bytes = rows[i].bytes;
        row->finalist = are_finalists;
        row->stage = are_finalists ? STAGE_FINAL : STAGE_SEARCH;
    }
    made_store();
}

TEST(the_frontier_has_the_rows_that_lead_in_time_size_or_error) {
    site_open((WebSettings){0});
    for (int checked = 0; checked < 2; checked++) {
        const char *name = checked ? "checked" : "searched",
                   *on = "true false true false true true";
        make_sizes(name, checked);
        assert_string_equal(
            column(output_json(succeed("results", name, "--format=json")), "frontier"), on);
        assert_string_equal(
            column(site_get(format("campaigns/%s/results?format=json", name)), "frontier"), on);
    }
    json_t *answer =
        site_get(format("campaigns/checked/targets/%lld/winner",
                        json_integer_value(site_value("SELECT max(id) FROM targets"))));
    assert_string_equal(column(at(answer, "frontier"), "footprint_bytes"), "8000000 16000000");
    assert_string_equal(column(at(answer, "smaller"), "footprint_bytes"), "4000000 6100000");
    expect_text(succeed("results", "checked", "--frontier").out,
                "5.000     6.1 MB  2.0e-02  spec    1.20x");
    expect_text(succeed("results", "checked").out, "2.000     7.9 MB  1.0e-02");
    expect_text(succeed("results", "checked", "--format=csv").out, ",spec,7900000,");
    site_close();
}

TEST(exports_give_each_rows_footprint) {
    make_sizes("sizes", true);
    succeed("release", "v1", "sizes");
    json_t *table = output_json(succeed("export", "--release=v1", "--format=json"));
    assert_string_equal(column(at(table, "rows"), "footprint_bytes"), "8000000 16000000");
    expect_text(succeed("export", "sizes", "--format=csv").out, ",16000000,");
    succeed("export", "sizes", "-o", sandbox("tuned.h"));
    write_file(sandbox("ask.c"),
               "#include \"tuned.h\"\n"
               "int main(void) {\n"
               "    graded_shape shape = {1};\n"
               "    return graded_find(0, shape, 1e-3).row->footprint_bytes != 16000000;\n"
               "}\n");
    expect_status(
        run_program("cc", "-Wall", "-Wextra", "-Werror", sandbox("ask.c"), "-o", sandbox("ask")),
        0);
    expect_status(run_program(sandbox("ask")), 0);
}

RUN_TESTS(T(a_small_configuration_is_a_finalist_however_slow),
          T(a_footprint_that_is_no_size_is_refused),
          T(the_frontier_has_the_rows_that_lead_in_time_size_or_error),
          T(exports_give_each_rows_footprint))
