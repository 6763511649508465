// Which shapes a row may serve, and under which budget.
#include "tests/support/lookups.h"
#include "tests/support/made_results.h"

#define EXPECT_ANSWERS(source, option, ...)                                                        \
    expect_answers(source, option, (const char *const[][2]){__VA_ARGS__},                          \
                   COUNT_OF(((const char *const[][2]){__VA_ARGS__})))

static void start(const char *name, const char *changes) {
    made_start(variant_of("tests/fixtures/grid", changes), name);
}

static Target *h100(const char *shape) {
    return made_target("H100", 90, 132, shape);
}

// One member of each row, with "-" where it is absent.
static const char *column(Run run, const char *key) {
    Text text = {0};
    size_t index;
    json_t *rows = json_object_get(output_json(run), "rows"), *row;
    json_array_foreach (rows, index, row) {
        const json_t *value = json_object_get(row, key);
        text_separate(&text, "|");
        if (json_is_number(value))
            text_printf(&text, "%g", json_number_value(value));
        else
            text_add(&text, value ? json_string_value(value) : "-");
    }
    return keep(text_take(&text));
}

#define as_json(...) succeed("export", "--format=json", __VA_ARGS__)

// On m=1024, TILE=128 takes 1 ms, and TILE=64 2 ms.
static Target *add_two_rows(void) {
    Target *target = h100("m=1024");
    made_row(target, "TILE=128", 1, 0.001);
    made_row(target, "TILE=64", 2, 0.001);
    return target;
}

TEST(a_failure_of_any_kind_restricts_a_configuration) {
    for (Status status = STATUS_INACCURATE; status < STATUS_COUNT; status++) {
        const char *name = status_names[status];
        start(name, "{}");
        add_two_rows();
        Row *row = made_row(h100("m=128,dtype=f32"), "TILE=128", 1, 0.5);
        row->stage = STAGE_SEARCH;
        if (status != STATUS_INACCURATE)
            trial_fail(&row->trial, status, "planted");
        made_store();
        Run run = as_json(name);
        assert_string_equal(column(run, "ms"), "1|2");
        expect_text(run.err,
                    "TILE=128 SPLIT=1 TYPE=float serves only the shapes that it passed on");
        expect_text(column(run, "own_shape_only"), format("on H100 (%s)|-", name));
    }
    const char *const cases[][2] = {
        {"H100 0 0 1024 1024 64 f16 0 0.1", "exact, TILE=128 SPLIT=1, 1 ms, measured"},
        {"H100 0 0 2048 1024 64 f16 0 0.1", "nearest shape, TILE=64 SPLIT=1, 2 ms"},
        {"H100 0 0 2048 1024 64 f16 0 inf", "nearest shape, TILE=64 SPLIT=1, 2 ms"},
        {"H20 90 78 1024 1024 64 f16 0 0.1", "same architecture, TILE=128 SPLIT=1, 1 ms, measured"},
        {"H20 90 78 2048 1024 64 f16 0 0.1", "same architecture, TILE=64 SPLIT=1, 2 ms"}};
    expect_answers("wrong", NULL, cases, COUNT_OF(cases));
    succeed("release", "frozen", "wrong");
    expect_answers("--release=frozen", "--max-error=0.01", cases, COUNT_OF(cases));
    assert_string_equal(column(as_json("wrong", "--max-configs=1", "--no-measure"), "ms"), "1");
    assert_string_equal(column(as_json("wrong", "--max-configs=2", "--no-measure"), "ms"), "1|2");
    expect_text(succeed("export", "wrong", "--format=csv").out, "on H100 (wrong)");
}

TEST(a_bug_counts_on_every_device_and_a_limit_on_its_architecture) {
    for (int is_bug = 0; is_bug < 2; is_bug++) {
        const char *name = is_bug ? "bug" : "limit";
        start(name, "{}");
        add_two_rows();
        trial_fail(&made_row(made_target("A100", 80, 108, "m=1024"), "TILE=128", 1, 0)->trial,
                   is_bug ? STATUS_CRASH : STATUS_LAUNCH_ERROR, "planted");
        made_store();
        assert_string_equal(column(as_json(name), "ms"), is_bug ? "1|2" : "1");
    }
    EXPECT_ANSWERS(
        "bug", NULL, {"H100 0 0 1024 1024 64 f16 0 0.1", "exact, TILE=128 SPLIT=1, 1 ms, measured"},
        {"H20 90 78 1024 1024 64 f16 0 0.1", "same architecture, TILE=64 SPLIT=1, 2 ms, measured"});
}

TEST(a_failure_counts_from_a_replaced_campaign_and_for_the_same_program) {
    start("earlier", "{}");
    trial_fail(&made_row(h100("m=128"), "TILE=128,SPLIT=100", 1, 0)->trial, STATUS_WRONG, "no");
    trial_fail(&made_row(made.targets, "", 1, 0)->trial, STATUS_TIMEOUT, "no");
    made_store();
    start("later", "{}");
    Target *target = add_two_rows();
    trial_note(&target->rows[0].trial, "program", json_string("one"));
    trial_note(&made_row(target, "TILE=128,SPLIT=100", 1.5, 0.001)->trial, "program",
               json_string("one"));
    made_row(h100("m=128"), "TILE=16", 3, 0.001);
    made_store();
    assert_string_equal(column(as_json("later"), "ms"), "1|3");
    assert_string_equal(column(as_json("earlier", "later"), "ms"), "1|2|3");
    EXPECT_ANSWERS("later", NULL, {"H100 0 0 7 7 7 f16 0 0.1", "default, TILE=1 SPLIT=1, 0 ms"});
    EXPECT_ANSWERS("earlier", "later", {"H100 0 0 7 7 7 f16 0 0.1", "none"});
}

TEST(a_row_that_failed_a_ragged_shape_serves_its_own) {
    start("ragged", "{}");
    Target *target = add_two_rows();
    made_row(target, "", 9, 0.001);
    for (size_t i = 0; i < 3; i += 2)
        trial_note(&target->rows[i].trial, "own_shape_only", json_string("wrong on m=1031"));
    made_store();
    EXPECT_ANSWERS("ragged", NULL,
                   {"H100 0 0 1024 1024 64 f16 0 -1", "exact, TILE=128 SPLIT=1, 1 ms, measured"},
                   {"H100 0 0 2048 1024 64 f16 0 -1", "nearest shape, TILE=64 SPLIT=1, 2 ms"},
                   {"H100 0 0 1031 1024 64 f16 0 -1", "none"});
    expect_text(succeed("results", "ragged").out, "own shape only");
}

TEST(other_shapes_allow_for_the_worst_error) {
    start("worst", "{}");
    add_two_rows();
    made_row(h100("m=128,n=1"), "TILE=128", 3, 0.05);
    made_store();
    assert_string_equal(column(as_json("worst"), "worst_error"), "0.05|-");
    EXPECT_ANSWERS("worst", "--max-error=0.01",
                   {"H100 0 0 1024 1024 64 f16 0 0.01", "exact, TILE=128 SPLIT=1, 1 ms, measured"},
                   {"H100 0 0 2048 1024 64 f16 0 0.01", "nearest shape, TILE=64 SPLIT=1, 2 ms"},
                   {"H100 0 0 2048 1024 64 f16 0 0.1", "nearest shape, TILE=128 SPLIT=1, 1 ms"});
}

TEST(an_approximate_row_serves_only_its_own_shape) {
    start("routed", "{`approximate`: `TILE == 128 or n > 5000`}");
    Target *target = h100("m=1024");
    made_row(target, "TILE=128", 1, 0.005);
    made_row(target, "TILE=64", 2, 0.008);
    made_row(target, "TILE=16", 3, 1e-4);
    made_row(target, "", 9, 1e-4);
    made_store();
    EXPECT_ANSWERS("routed", NULL,
                   {"H100 0 0 1024 1024 64 f16 0 0.01", "exact, TILE=128 SPLIT=1, 1 ms, measured"},
                   {"H100 0 0 1024 1024 64 f16 0 0.001", "exact, TILE=16 SPLIT=1, 3 ms, measured"},
                   {"H100 0 0 2048 1024 64 f16 0 0.01", "nearest shape, TILE=64 SPLIT=1, 2 ms"},
                   {"H100 0 0 2048 1024 64 f16 0 0.006", "nearest shape, TILE=16 SPLIT=1, 3 ms"},
                   {"H100 0 0 2049 1024 64 f16 0 0.01", "default, TILE=1 SPLIT=1, 0 ms"},
                   {"H100 0 0 2048 5001 64 f16 0 0.01", "none"});
    expect_text(read_file(sandbox("grid.h")), "TILETUNE_INPUTS_VARIED, 1, ");
    Run run = as_json("routed", "--max-error=0.01");
    assert_string_equal(column(run, "error_inputs"), "spec+gaussian+heavy-tailed|spec");
    assert_string_equal(run.err, "");
    for (const char *const *kind = NAMES("table", "json", "csv", "t4"); *kind; kind++)
        expect_text(succeed("results", "routed", "--format", *kind).out, "heavy-tailed");
    expect_text(succeed("results", "routed", "--frontier").out, "heavy-tailed");
    expect_text(succeed("export", "routed", "--format=csv").out, "heavy-tailed");
    succeed("release", "loose", "routed", "--max-error=0.01", "--no-base");
    succeed("release", "tight", "routed", "--max-error=0.001", "--no-base");
    expect_text(succeed("diff", "loose", "tight").out, "spec+gaussian+heavy-tailed->spec");
}

static void store_one_row(const char *name, const char *config, const char *const *failing) {
    start(name, "{}");
    made_row(h100("m=1024"), config, 1, 0.001);
    Target *other = h100("m=128");
    for (; *failing; failing++)
        trial_fail(&made_row(other, *failing, 1, 0)->trial, STATUS_WRONG, "planted");
    made_store();
}

TEST(a_tie_does_not_keep_or_clear_a_configuration_that_failed) {
    store_one_row("sound", "TILE=128", NAMES(""));
    store_one_row("old fails", "TILE=64", NAMES("TILE=128"));
    store_one_row("both fail", "TILE=64", NAMES("TILE=128", "TILE=64"));
    store_one_row("new fails", "TILE=64", NAMES("TILE=64"));
    succeed("release", "v1", "sound", "--no-base");
    succeed("release", "v2", "old fails", "--base=v1");
    assert_string_equal(column(as_json("--release=v2"), "kept_from"), "-");
    expect_text(succeed("release", "v3", "both fail", "--base=v1").out, "restricted");
    succeed("release", "v4", "new fails", "--base=v3");
    assert_string_equal(column(as_json("--release=v4"), "kept_from"), "v1");
    EXPECT_ANSWERS("--release=v4", NULL,
                   {"H100 0 0 1024 1024 64 f16 0 0.1", "exact, TILE=128 SPLIT=1, 1 ms, measured"},
                   {"H100 0 0 2048 1024 64 f16 0 0.1", "default, TILE=1 SPLIT=1, 0 ms"});
}

TEST(the_default_budget_is_that_of_the_shape_that_is_asked_for) {
    const char *changes = "{`max_error`: `(0.001 if dtype == 'f16' else 0.01) * k / 64`}";
    start("typed", changes);
    made.campaign.max_error = NAN;
    for (const char *const *shape = NAMES("dtype=f16", "dtype=bf16"); *shape; shape++) {
        double unit = made.target_count ? 0.01 : 0.001;
        Target *target = h100(*shape);
        made_row(target, "TILE=16", 1, 3 * unit);
        made_row(target, "TILE=64", 2, unit / 2);
        made_row(target, "", 9, unit / 2);
    }
    made_store();
    Run run = as_json("typed");
    assert_string_equal(column(run, "ms"), "2|2");
    assert_string_equal(column(run, "max_error"), "0.001|0.01");
    assert_true(json_equal(json_object_get(output_json(run), "max_errors"), parse("[0.01]")));
    assert_string_equal(column(as_json("typed", "--max-configs=1"), "ms"), "2|2");
    succeed("release", "by-shape", "typed", "--no-base");
    EXPECT_ANSWERS("--release=by-shape", NULL,
                   {"H100 0 0 1024 1024 64 bf16 0 -1", "exact, TILE=64 SPLIT=1, 2 ms, measured"},
                   {"H100 0 0 1024 1024 640 f16 0 -1", "nearest shape, TILE=64 SPLIT=1, 2 ms"},
                   // An error of 0.0005 at k=64 is taken to be 0.005 here.
                   {"H100 0 0 1024 1024 640 f16 0 0.004", "none"},
                   {"H100 0 0 1024 1024 16 f16 0 -1", "default, TILE=1 SPLIT=1, 0 ms"},
                   {"H100 0 0 1023 1024 64 f16 0 -1", "default, TILE=1 SPLIT=1, 0 ms"},
                   {"H100 0 0 1024 1024 64 f8 0 -1", "default, TILE=1 SPLIT=1, 0 ms"},
                   {"H100 0 0 1024 1024 64 f8 0 0.008", "none"});
    expect_clean_program(write_file("budget.c",
                                    "#include \"grid.h\"\nint main(void) {\n"
                                    "    grid_shape shape = {1, 1, 6400, \"f16\", 0};\n"
                                    "    double budget = grid_default_budget(shape);\n"
                                    "    return budget < 0.0999 || budget > 0.1001;\n}\n"));
    assert_string_equal(column(as_json("--release=by-shape", "--max-error=0.02"), "max_error"),
                        "0.02|0.02");
    expect_text(succeed("results", "typed").out, "error budget 0.001)");
    expect_text(succeed("results", "typed", "--format=t4").out, "\"max_error\": null");

    start("capped", changes);
    made.campaign.max_error = 0.004;
    made_row(h100("dtype=f32"), "TILE=64", 4, 0.002);
    made_store();
    assert_string_equal(column(as_json("typed", "capped"), "max_error"), "0.001|0.004");
}

TEST(rounding_noise_makes_no_rows) {
    start("noise", "{}");
    Target *target = h100("");
    made_row(target, "TILE=128", 1, 3.1e-4);
    made_row(target, "TILE=64", 2, 3.0e-4);
    made_row(target, "TILE=16", 3, 6e-8);
    made_row(target, "", 4, 0);
    made_store();
    assert_string_equal(column(as_json("noise"), "ms"), "1|3");
    assert_string_equal(column(as_json("noise", "--max-error=0"), "ms"), "4");
}

TEST(a_table_serves_only_shapes_that_give_set_up_the_same_arguments) {
    start("tabled",
          "{`tensors`: {`steps`: {`type`: `f32`, `shape`: [1], `role`: `table`}}, `setup`:"
          " [{`function`: `fill`, `grid`: [1], `block`: [1], `arguments`: [`steps`, {`i32`: "
          "`n`}]}]}");
    made_row(h100(""), "TILE=64", 1, 0);
    made_store();
    EXPECT_ANSWERS("tabled", NULL,
                   {"H100 0 0 2048 1024 64 f16 0 0.1", "nearest shape, TILE=64 SPLIT=1, 1 ms"},
                   {"H100 0 0 1024 2048 64 f16 0 0.1", "none"});
}

RUN_TESTS(T(a_failure_of_any_kind_restricts_a_configuration),
          T(a_bug_counts_on_every_device_and_a_limit_on_its_architecture),
          T(a_failure_counts_from_a_replaced_campaign_and_for_the_same_program),
          T(a_row_that_failed_a_ragged_shape_serves_its_own),
          T(other_shapes_allow_for_the_worst_error),
          T(an_approximate_row_serves_only_its_own_shape),
          T(a_tie_does_not_keep_or_clear_a_configuration_that_failed),
          T(the_default_budget_is_that_of_the_shape_that_is_asked_for),
          T(rounding_noise_makes_no_rows),
          T(a_table_serves_only_shapes_that_give_set_up_the_same_arguments))
