// Budgets that depend on the shape, and what the database says of each row's error.
#include "db/database.h"
#include "tests/support/fleet.h"
#include "tests/support/home_database.h"

// DIGITS=2 is fastest and has an error of 1e-2; DIGITS=4 has 1e-4.
static const char *graded(const char *budget) {
    return variant_of("tests/fixtures/graded",
                      format("{`max_error`: `%s`, `approximate`: `DIGITS == 2`,"
                             " `shapes`: [{`n`: 64}, {`n`: 128}], `check_shapes`: [{`n`: 64}],"
                             " `parameters`: {`DIGITS`: [2, 4], `MOOD`: [0]},"
                             " `default`: {`DIGITS`: 4}}",
                             budget));
}

// A column of the view, in the order of n and then of DIGITS.
static void expect_column(const char *campaign, const char *column, const char *expected) {
    Error error;
    Database *database = database_open(NULL, &error);
    json_t *values = keep_json(
        database_query(database,
                       format("SELECT to_json(%s) FROM results WHERE campaign = $1 #>> '{}'"
                              " ORDER BY (shape ->> 'n')::int, config ->> 'DIGITS'",
                              column),
                       json_string(campaign), &error));
    database_close(database);
    expect_done(values);
    expect(json_equal(values, parse(expected)), "%s is %s", column, keep(json_to_line(values)));
}

static void expect_winners(Run run, int first_digits, int second_digits) {
    json_t *best = json_object_get(output_json(run), "best");
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(
            json_integer_at(json_object_get(json_array_get(best, i), "config"), "DIGITS"),
            i ? second_digits : first_digits);
}

TEST(each_shape_is_held_to_its_own_budget) {
    const char *kernel = graded("0.1 if n == 64 else 1e-3");
    Run run = succeed("tune", kernel, "--name", "own", "--json");
    expect_winners(run, 2, 4);
    assert_true(json_is_null(json_object_get(output_json(run), "max_error")));
    assert_true(json_number_at(first_winner(run), "max_error") == 0.1);
    expect_column("own", "status", "[`ok`, `ok`, `inaccurate`, `ok`]");
    expect_column("own", "max_error", "[0.1, 0.1, 0.001, 0.001]");
    expect_text(succeed("tune", kernel, "--name", "own").out, "error budget by shape");

    succeed("backup", sandbox("own.gz"));
    use_new_home("restored");
    succeed("restore", sandbox("own.gz"));
    expect_column("own", "status", "[`ok`, `ok`, `inaccurate`, `ok`]");
}

TEST(a_given_budget_stands_until_the_specs_is_edited) {
    const char *kernel = graded("0.1 if n == 64 else 1e-3");
    expect_winners(succeed("tune", kernel, "--name", "edit", "--max-error", "0.1", "--json"), 2, 2);
    expect_winners(succeed("tune", kernel, "--name", "edit", "--json"), 2, 2);
    expect_winners(succeed("tune", graded("1e-3 if n == 64 else 0.1"), "--name", "edit", "--json"),
                   4, 2);
    expect_column("edit", "status", "[`inaccurate`, `ok`, `ok`, `ok`]");
}

TEST(a_row_says_which_inputs_its_error_is_from) {
    expect_text(succeed("tune", graded("0.1"), "--name", "inputs").out,
                "spec+gaussian+heavy-tailed");
    expect_column("inputs", "error_inputs",
                  "[`spec+gaussian+heavy-tailed`, `spec`, `spec+gaussian+heavy-tailed`, `spec`]");
}

TEST(what_a_check_found_outlasts_the_final_round) {
    succeed("tune", graded("0.1"), "--name", "ragged");
    run_sql("UPDATE measurements SET details = details || '{\"own_shape_only\": \"why\"}'"
            " WHERE stage = 'check' AND config ->> 'DIGITS' = '2'");
    expect_column("ragged", "coalesce(details ->> 'own_shape_only', stage)",
                  "[`why`, `final`, `why`, `final`]");
}

TEST(a_fleet_holds_each_shape_to_its_own_budget) {
    use_new_home("fleet");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "a", "--device", "cpu");
    expect_winners(
        succeed("submit", graded("0.1 if n == 64 else 1e-3"), "--name", "f", "--wait", "--json"), 2,
        4);
    expect_column("f", "status", "[`ok`, `ok`, `inaccurate`, `ok`]");
    stop_server(server);
}

RUN_TESTS(T(each_shape_is_held_to_its_own_budget),
          T(a_given_budget_stands_until_the_specs_is_edited),
          T(a_row_says_which_inputs_its_error_is_from),
          T(what_a_check_found_outlasts_the_final_round),
          T(a_fleet_holds_each_shape_to_its_own_budget))
