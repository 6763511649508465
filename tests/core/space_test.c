#include "core/space.h"
#include "tests/support/specs.h"

static Spec *grid_spec(const char *constraints) {
    return saxpy_spec(space_changes("`A`: `range(12)`, `FREE`: [`x`, `y`], `B`: `range(9)`",
                                    constraints, "`A`: 6, `FREE`: `x`, `B`: 3"));
}

TEST(walking_counting_and_testing_agree) {
    Spec *spec = grid_spec("`A >= 2`, `B > 0 and A % B == 0`, `A * B <= n`");
    uint64_t expected = 0, counted, walked = 0;
    for (int a = 2; a < 12; a++)
        for (int b = 1; b < 9; b++)
            expected += a % b == 0 && a * b <= 30 ? 2 : 0;
    Space space = space_make(spec, parse("{`n`: 30}"), NULL);
    Error error;
    assert_true(space_count(&space, &counted, &error));
    for (Point start = 0; start < space.combinations; start++) {
        const Formula *broken;
        Point next;
        assert_true(space_test(&space, start, &broken, &error) &&
                    space_next(&space, start, &next, &error));
        assert_true(broken ? next > start : next == start);
        assert_int_equal(space_point(spec, keep_json(space_config(spec, start))), start);
        walked += !broken;
    }
    assert_int_equal(counted, expected);
    assert_int_equal(walked, expected);
    spec_free(spec);
}

TEST(an_earlier_constraint_guards_a_later_one) {
    // The second would be tested first, since it needs only A.
    Spec *spec = grid_spec("`A * B > 0`, `6 % A == 0`");
    Space space = space_make(spec, NULL, NULL);
    uint64_t count;
    Error error;
    assert_true(space_count(&space, &count, &error));
    assert_int_equal(count, 4 * 8 * 2);
    spec_free(spec);

    spec = grid_spec("`6 % A == 0`");
    space = space_make(spec, NULL, NULL);
    assert_false(space_count(&space, &count, &error));
    expect_text(error.message, "constraints[0]: in \"6 % A == 0\": division by zero, with A=0");
    spec_free(spec);
}

TEST(an_empty_space_names_the_constraint_that_emptied_it) {
    Spec *spec = grid_spec("`A > 5`, `A < n`, `B > 0`");
    Space space = space_make(spec, parse("{`n`: 6}"), NULL);
    Error error;
    space_explain_empty(&space, &error);
    expect_text(error.message, "constraints[1]: \"A < n\" leaves no configuration");
    spec_free(spec);
}

// The counts are those of the recordings that these files describe.
TEST(real_t1_files_are_counted) {
    if (!outside_data())
        skip_test("the folder of outside data is absent");
    static const struct {
        const char *name;
        json_int_t count;
    } files[] = {{"convolution_milo", 4362},
                 {"dedispersion_milo", 11130},
                 {"pnpoly", 4092},
                 {"ktt-vector-add", 4}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Run run =
            succeed("space", format("%s/t1/%s.json", outside_data(), files[i].name), "--json");
        assert_int_equal(json_integer_at(output_json(run), "configurations"), files[i].count);
    }
}

RUN_TESTS(T(walking_counting_and_testing_agree), T(an_earlier_constraint_guards_a_later_one),
          T(an_empty_space_names_the_constraint_that_emptied_it), T(real_t1_files_are_counted))
