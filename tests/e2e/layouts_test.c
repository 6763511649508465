// Strides, views and alignment, from a spec to the exported library.
#include "tests/support/layout_suite.h"
#include "tests/support/specs.h"

static void expect_refused(const char *name, const char *tensors, const char *cause) {
    const char *kernel = fixture(name, format("{`tensors`: %s}", tensors));
    expect_refusal(tiletune("compile", kernel), 2, cause);
}

TEST(a_layout_that_cannot_be_is_refused) {
    expect_refused("strided", "{`x`: {`strides`: [1]}}", "x.strides: needs 2 items");
    expect_refused("strided", "{`x`: {`strides`: [-1, 1]}}", "gives -1, but must give an integer");
    expect_refused("strided", "{`x`: {`strides`: [`2**45`, 1]}}", "more than 64 TiB");
    expect_refused("strided", "{`x`: {`offset`: `FAULT`}}", "cannot depend on a parameter");
    expect_refused("strided", "{`x`: {`alignment`: 24}}", "24 is not a power of two");
    expect_refused("strided", "{`x`: {`alignment`: 2}}", "from 4 to 256");
    expect_refused("strided", "{`x`: {`alignment`: 16}}", "20 bytes is not a multiple");
    expect_refused("strided", "{`x`: {`free_strides`: [0]}}", "needs \"alignment\"");
    expect_refused("strided", "{`x`: {`free_strides`: [2]}}", "from 0 to 1");
    expect_refused("strided", "{`x`: {`role`: `scratch`, `fill`: null}}", "is only for input,");
    expect_refused("aliased", "{`a`: {`free_strides`: [0], `alignment`: 4}}", "a fixed layout");
    expect_refused("aliased", "{`y`: {`written`: [1, 1]}}", "cannot go with \"written\"");
    expect_refused("free_strides", "{`x`: {`split`: 4}}", "4 does not divide the first size, 6");
    expect_refused("free_strides", "{`x`: {`free_strides`: [1]}}", "a free split needs 0 and 1");
}

TEST(a_reference_that_reads_a_gap_is_explained) {
    const char *hint = "ignoring the strides of \"x\" can cause that";
    const char *trusted = "{`parameters`: {`FAULT`: [`reads_densely`]},"
                          " `default`: {`FAULT`: `reads_densely`}, `reference`: `default`}";
    expect_refusal(tiletune("tune", fixture("strided", trusted)), 2, hint);
}

// Made-up shapes must not lay the rows of `y` over each other, where no kernel is right.
TEST(ragged_shapes_keep_a_pitch_above_its_rows) {
    const char *changes =
        "{`check_shapes`: null, `shapes`: [{`rows`: 6, `columns`: 20, `pitch`: 20}],"
        " `parameters`: {`FAULT`: [`none`, `needs_rows_apart`]},"
        " `tensors`: {`y`: {`free_strides`: null, `strides`: [`pitch`, 1]}}}";
    succeed("tune", fixture("free_strides", changes), "--name=pitched");
    json_t *rows = results_of("pitched");
    expect_outcome(rows, "needs_rows_apart", "ok", "");
    assert_null(strstr(succeed("results", "pitched", "--json").out, "on the ragged shape"));
}

// `body` may use `library`, a buffer `data` in which each element holds its index, and `show`.
static const char *output_of_caller(const char *kernel, const char *prefix, const char *body) {
    succeed("tune", kernel, "--name", prefix);
    succeed("export", prefix, "--format=library", "-o", sandbox("tuned.h"));
    const char *caller =
        format("#include <stdio.h>\n#include \"tuned.h\"\n"
               "static _Alignas(256) float data[1024];\n"
               "static void show(int status, int at) {\n"
               "    printf(status ? \"%%d \" : \"ok:%%d \", status ?: (int)data[at]);\n"
               "    for (int i = 0; i < 1024; i++) data[i] = i;\n"
               "}\n"
               "int main(void) {\n"
               "    %s_library *library;\n"
               "    show(%s_open(&library), 0);\n%s"
               "    %s_close(library);\n"
               "}\n",
               prefix, prefix, body, prefix);
    expect_status(run_program("cc", "-Wall", "-Wextra", "-Werror", write_file("caller.c", caller),
                              sandbox("tuned.c"), "-o", sandbox("caller")),
                  0);
    return expect_status(run_program(sandbox("caller")), 0).out;
}

TEST(a_library_takes_the_strides_that_the_spec_leaves_free) {
    const char *body =
        "#define LAUNCH(x, y, ...) accumulate_launch_strided(library, &(accumulate_tensors){data + "
        "x,"
        " data + y}, &(accumulate_strides){__VA_ARGS__}, (accumulate_shape){4, 8}, 1, 0, 0, 0)\n"
        "#define S(...) (const int64_t[]){__VA_ARGS__}\n"
        "show(LAUNCH(4, 100, 0), 100 + 31);\n"
        "show(LAUNCH(0, 8, .x = S(0, 16, 1), .y = S(16, 1)), 8 + 48);\n"
        "show(LAUNCH(0, 500, .x = S(100, 12, 1), .x_split = 2), 500 + 24);\n"
        "show(LAUNCH(4, 500, .x = S(0, 0, 1)), 500 + 24);\n"
        "show(LAUNCH(1, 100, 0), 0);\n"
        "show(LAUNCH(0, 500, .y = S(9, 1)), 0);\n"
        "show(LAUNCH(0, 500, .y = S(16, 2)), 0);\n"
        "show(LAUNCH(0, 500, .y = S(4, 1)), 0);\n"
        "show(LAUNCH(0, 500, .x = S(0, -8, 1)), 0);\n"
        "show(LAUNCH(0, 500, .x = S(100, 12, 1), .x_split = 3), 0);\n"
        "show(LAUNCH(4, 0, .x = S(0, 16, 1), .y = S(16, 1)), 0);\n";
    assert_string_equal(output_of_caller(fixture("free_strides", "{}"), "accumulate", body),
                        "ok:0 ok:166 ok:104 ok:636 ok:528 -5 -8 -8 -8 -8 -8 -6 ");
}

static void expect_views_held(const char *kernel) {
    const char *body =
        "#define LAUNCH(a, b, y) add_launch(library, &(add_tensors){data + a, data + b,"
        " data + 512, data + 640, data + y}, (add_shape){3, 5}, 1, 0, 0, 0)\n"
        "show(LAUNCH(64, 69, 64), 64 + 21);\n"
        "show(LAUNCH(65, 70, 65), 0);\n"
        "show(LAUNCH(64, 69, 128), 0);\n";
    assert_string_equal(output_of_caller(kernel, "add", body), "ok:0 ok:1331 -5 -8 ");
}

TEST(a_library_holds_views_to_their_places_in_a_buffer) {
    expect_views_held(fixture("aliased", "{}"));
}

TEST(the_last_of_the_most_tensors_are_checked_and_exported_like_the_first) {
    use_new_home("most-tensors");
    json_t *own = json_object_get(spec_json_in("tests/fixtures/aliased"), "tensors");
    json_t *tensors = parse("{}");
    for (size_t i = json_object_size(own); i < MOST_TENSORS - 1; i++)
        json_object_set(tensors, format("idle%zu", i),
                        parse("{`type`: `f32`, `shape`: [1], `role`: `scratch`}"));
    json_object_update(tensors, own);
    expect_views_held(
        variant_of(fixture("aliased", "{`tensors`: null}"),
                   format("{`tensors`: %s, `parameters`: {`FAULT`: [`none`, `neighbour_write`]}}",
                          keep(json_to_line(tensors)))));
    expect_outcome(results_of("add"), "neighbour_write", "wrong", "in the buffer \"both\"");
}

RUN_TESTS(LAYOUT_SUITE T(a_layout_that_cannot_be_is_refused),
          T(a_reference_that_reads_a_gap_is_explained),
          T(ragged_shapes_keep_a_pitch_above_its_rows),
          T(a_library_takes_the_strides_that_the_spec_leaves_free),
          T(a_library_holds_views_to_their_places_in_a_buffer),
          T(the_last_of_the_most_tensors_are_checked_and_exported_like_the_first))
