#include "core/space/count.h"
#include "tests/support/needs.h"
#include "tests/support/specs.h"

static Spec *grid_spec(const char *constraints) {
    return saxpy_spec(space_changes("`A`: `range(12)`, `FREE`: [`x`, `y`], `B`: `range(9)`",
                                    constraints, "`A`: 6, `FREE`: `x`, `B`: 3"));
}

static uint64_t exact_count(const Space *spaces, size_t count) {
    SpaceSize size;
    Error error;
    expect(space_count(spaces, count, 1000000, &size, &error), "%s", error.message);
    assert_true(size.exact);
    return size.count;
}

static bool is_valid(const Space *space, Point point) {
    const Formula *broken;
    Error error;
    expect(space_test(space, point, &broken, &error), "%s", error.message);
    return !broken;
}

TEST(a_count_is_what_plain_loops_give) {
    Spec *spec = grid_spec("`A >= 2`, `B > 0 and A % B == 0`, `A * B <= n`");
    uint64_t expected = 0;
    for (int a = 2; a < 12; a++)
        for (int b = 1; b < 9; b++)
            expected += a % b == 0 && a * b <= 30 ? 2 : 0;
    Space space = space_make(spec, parse("{`n`: 30}"), NULL);
    assert_int_equal(exact_count(&space, 1), expected);
    spec_free(spec);
}

// Counting shares subtrees and walking skips them; testing one point does neither.
TEST(walking_drawing_and_counting_agree_with_testing_each_point) {
    static const char *const cases[] = {
        "",
        "`A + B + C + D <= n`",
        "`(A + B) * (C + D) % 4 != 1`, `A != 2 or D == 1`",
        "`D * 3 > A`, `S == 'x' or C < 2`, `B < n`",
        "`C == 1 and D == 1`",
        "`max([A * x + B for x in range(C + 1)]) % 3 != D % 3 or D == 1`",
        "`[A, S][0] + C < n`, `D in [B, 1, min(A, B)]`",
        "`D * A > 0`, `6 % A == 0`, `B == 0 or 6 // B > C`",
        "`n > 5 or A * D > 0`, `n > 5 or 6 % A == 0`",
        "`A * D > n - 4`, `6 % A == 0`",
        "`A / 2 + B / 2 > C - D`, `n == 4 or C == 3`, `n == 7 or B == 1`",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Spec *spec = saxpy_spec(space_changes(
            "`A`: `range(5)`, `S`: [`x`, `y`], `B`: `range(4)`, `C`: `range(5)`, `D`: `range(4)`",
            cases[i], "`A`: 1, `S`: `x`, `B`: 1, `C`: 1, `D`: 1"));
        Space spaces[] = {space_make(spec, parse("{`n`: 4}"), NULL),
                          space_make(spec, parse("{`n`: 7}"), NULL)};
        uint64_t in_first = 0, in_either = 0;
        Point following = NO_POINT, next = NO_POINT, drawn = NO_POINT;
        Error error;
        for (Point point = spaces->combinations; point-- > 0;) {
            following = is_valid(spaces, point) ? point : following;
            in_first += following == point;
            in_either += following == point || is_valid(&spaces[1], point);
            assert_true(space_next(spaces, point, &next, &error) &&
                        space_draw(spaces, 1, point, &drawn, &error));
            assert_int_equal(next, following);
            assert_true(drawn != NO_POINT && is_valid(spaces, drawn));
            assert_int_equal(space_point(spec, keep_json(space_config(spec, point))), point);
        }
        assert_int_equal(exact_count(spaces, 1), in_first);
        assert_int_equal(exact_count(spaces, 2), in_either);
        spec_free(spec);
    }
}

TEST(an_earlier_constraint_guards_a_later_one) {
    // The second would be tested first, since it needs only A.
    Spec *spec = grid_spec("`A * B > 0`, `6 % A == 0`");
    Space space = space_make(spec, NULL, NULL);
    assert_int_equal(exact_count(&space, 1), 4 * 8 * 2);
    spec_free(spec);

    spec = grid_spec("`6 % A == 0`");
    space = space_make(spec, NULL, NULL);
    SpaceSize size;
    Error error;
    assert_false(space_count(&space, 1, 1000, &size, &error));
    expect_text(error.message, "constraints[0]: in \"6 % A == 0\": division by zero, with A=0");
    spec_free(spec);
}

TEST(a_vast_space_is_counted_or_else_estimated) {
    // The sums of 14 digits that are 3 or less: 17 choose 3.
    Spec *spec = digits_spec("`A + B + C + D + E + F + G + H + I + J + K + L + M + N <= 3`");
    Space space = space_make(spec, NULL, NULL);
    assert_int_equal(exact_count(&space, 1), 680);
    spec_free(spec);

    spec =
        digits_spec("`(N + M + L + K + J + I + H + G + F + E + D + C + B + A) % 2 == 0`, `B <= A`");
    space = space_make(spec, NULL, NULL);
    SpaceSize size;
    Error error;
    assert_true(space_count(&space, 1, 1000000, &size, &error));
    assert_false(size.exact);
    assert_in_range(size.count, 0.9 * 2.75e13, 1.1 * 2.75e13);
    spec_free(spec);
}

TEST(a_vast_space_that_its_last_parameters_empty_is_found_empty) {
    Spec *spec = digits_spec("`A <= B`, `M * N == n`, `C <= D`");
    Space space = space_make(spec, parse("{`n`: 11}"), NULL);
    bool empty;
    Error error;
    assert_true(space_is_empty(&space, spec->variants->default_config, &empty, &error) && empty);
    space_explain_empty(&space, &error);
    expect_text(error.message, "\"M * N == n\" leaves no configuration");
    spec_free(spec);
}

TEST(a_conditional_parameter_does_not_multiply_the_space) {
    Spec *spec = saxpy_spec(space_changes(
        "`EDGE`: {`values`: [`cut`, `pad`], `when`: `WIDTH == 8 and n > 10`},"
        "`WIDTH`: {`values`: [1, 2, 4, 8], `when`: `LAYOUT == 'band'`, `otherwise`: 4},"
        "`LAYOUT`: [`dense`, `band`, `strided`]",
        "", "`LAYOUT`: `dense`, `WIDTH`: 8, `EDGE`: `pad`"));
    Space small = space_make(spec, parse("{`n`: 5}"), NULL),
          large = space_make(spec, parse("{`n`: 50}"), NULL);
    assert_int_equal(exact_count(&small, 1), 6);
    assert_int_equal(exact_count(&large, 1), 7);
    assert_true(json_equal(keep_json(space_default(&large, spec->variants)),
                           parse("{`LAYOUT`: `dense`, `WIDTH`: 4, `EDGE`: `cut`}")));
    for (Point point = 0; point < large.combinations; point++) {
        assert_true(is_valid(&large, space_settle(&large, point)));
        assert_int_equal(is_valid(&large, point), space_settle(&large, point) == point);
    }
    spec_free(spec);
}

TEST(a_faulty_condition_is_refused) {
    static const char *const cases[][2] = {
        {"{`values`: [1, 2]}", "parameters.B.when: missing"},
        {"{`when`: `A`}", "parameters.B.values: expected a list"},
        {"{`values`: [1, 2], `if`: `A`}", "\"if\""},
        {"{`values`: [1, 2], `when`: `C > 1`}", "parameters.C.when: \"B\" depends on C itself"},
        {"{`values`: [1, 2], `when`: `B > 1`}", "depends on B itself"},
        {"{`values`: [1, 2], `when`: `A`, `otherwise`: 0}",
         "otherwise: 0 is not among the values of B"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_null(try_saxpy(
            space_changes(
                format("`A`: [0, 1], `B`: %s, `C`: {`values`: [1], `when`: `B`}", cases[i][0]), "",
                "`A`: 1, `B`: 1, `C`: 1"),
            &error));
        expect_text(error.message, cases[i][1]);
    }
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
    static const struct {
        const char *name;
        json_int_t count;
    } files[] = {{"convolution_milo", 4362},
                 {"dedispersion_milo", 11130},
                 {"pnpoly", 4092},
                 {"ktt-vector-add", 4}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Run run = succeed("space", outside_data(format("t1/%s.json", files[i].name)), "--json");
        assert_int_equal(json_integer_at(output_json(run), "configurations"), files[i].count);
    }
}

RUN_TESTS(T(a_count_is_what_plain_loops_give),
          T(walking_drawing_and_counting_agree_with_testing_each_point),
          T(an_earlier_constraint_guards_a_later_one), T(a_vast_space_is_counted_or_else_estimated),
          T(a_vast_space_that_its_last_parameters_empty_is_found_empty),
          T(a_conditional_parameter_does_not_multiply_the_space), T(a_faulty_condition_is_refused),
          T(an_empty_space_names_the_constraint_that_emptied_it), T(real_t1_files_are_counted))
