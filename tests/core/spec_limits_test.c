// A spec past a limit is refused by name, and one just within it is read.
#include "core/formats/spec_file.h"
#include "core/space/count.h"
#include "tests/support/saved_text.h"
#include "tests/support/specs.h"

// Items with commas between them. Each holds its number in place of "@".
static const char *numbered(const char *item, int count) {
    Text text = {0};
    int before = (int)strcspn(item, "@");
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%.*s%d%s", i ? ", " : "", before, item, i + 10, item + before + 1);
    return keep(text_take(&text));
}

static void expect_fault(const char *changes, const char *cause) {
    Error error;
    assert_null(try_saxpy(changes, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    expect_text(error.message, cause);
}

TEST(lists_and_objects_have_a_largest_size) {
    static const struct {
        const char *before, *item, *after;
        int most;
    } cases[] = {{"{`shapes`: [", "{`n`: @}", "]}", 10000},
                 {"{`check_shapes`: [", "{`n`: @}", "]}", 10000},
                 {"{`constraints`: [", "`TILE != -@`", "]}", 1000},
                 {"{`derived`: {", "`d@`: `n`", "}}", 1000},
                 {"{`parameters`: {`TILE`: [", "@", "]}}", 100000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *before = cases[i].before, *item = cases[i].item, *after = cases[i].after;
        spec_free(saxpy_spec(format("%s%s%s", before, numbered(item, cases[i].most), after)));
        expect_fault(format("%s%s%s", before, numbered(item, cases[i].most + 1), after),
                     format("has more than %d ", cases[i].most));
    }
    expect_fault(format("{`architectures`: {%s}}", numbered("`sm_@`: {}", 65)), "more than 64");
}

TEST(text_has_a_largest_size) {
    expect_fault(format("{`derived`: {`%s`: 1}}", repeated("d", 257)), "longer than 256 bytes");
    expect_fault(format("{`description`: `%s`}", repeated("d", 1 << 20)),
                 "description: the spec's strings are longer than 1 MiB together");
    expect_fault(format("{`flags`: %s%s}", repeated("[", 64), repeated("]", 64)),
                 "nested more than 64 deep");
    Error error;
    assert_null(spec_load("/dev/zero", spec_parse, &error));
    expect_text(error.message, "larger than 8 MiB");
}

TEST(names_cannot_double_an_expression_without_end) {
    const char *derived = "`d0`: `n`";
    for (int i = 1; i < 60; i++)
        derived = format("%s, `d%d`: `d%d + d%d`", derived, i, i - 1, i - 1);
    expect_fault(format("{`derived`: {%s}}", derived), "more than 100000 terms");
}

TEST(reading_has_one_allowance_for_all_expressions) {
    static const char costly[] = "`len(range(1900000)) > @`";
    spec_free(saxpy_spec(format("{`constraints`: [%s]}", numbered(costly, 5))));
    expect_fault(format("{`constraints`: [%s]}", numbered(costly, 6)), "too many steps together");
    expect_fault(format("{`parameters`: {%s}}", numbered("`P@`: `[len(range(1900000))]`", 6)),
                 "too many steps together");
}

// The default is cheap, so the spec is read. Walking all of it would take hours.
TEST(costly_constraints_end_every_walk) {
    Spec *spec = saxpy_spec(space_changes(
        "`A`: `range(1000000)`", "`A == 0 or len(range(100000 + A % 2)) < A % 2`", "`A`: 0"));
    Space space = space_make(spec, NULL, NULL);
    SpaceSize size;
    Point point;
    Error error;
    assert_false(space_count(&space, 1, 1000, &size, &error));
    expect_text(error.message, "the constraints take more than 100000000 steps");
    assert_false(space_next(&space, 1, &point, &error));
    expect_text(error.message, "too many steps to find the next configuration");
    assert_true(space_draw(&space, 1, 1, &point, &error));
    assert_true(point == NO_POINT);
    spec_free(spec);

    spec =
        saxpy_spec(format("{`constraints`: [%s]}", numbered("`len(range(TILE * 1800)) > @`", 6)));
    space = space_make(spec, NULL, NULL);
    const Formula *broken;
    assert_false(space_test(&space, space.combinations - 1, &broken, &error));
    expect_text(error.message, "too many steps together, with TILE=1024");
    spec_free(spec);
}

RUN_TESTS(T(lists_and_objects_have_a_largest_size), T(text_has_a_largest_size),
          T(names_cannot_double_an_expression_without_end),
          T(reading_has_one_allowance_for_all_expressions), T(costly_constraints_end_every_walk))
