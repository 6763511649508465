// What a user's own C kernel may need: structs, computed inputs, and no reference.
#include "tests/support/harness.h"

static const char source[] =
    "#include <stdio.h>\n#include <stdlib.h>\n"
    "typedef struct { char tag; const float *x; struct { double a; short n; } inner; } Job;\n"
    "struct target { float *y; };\n"
    "void saxpy(Job job, const struct target *target) {\n"
    "    FILE *log = fopen(getenv(\"INPUT_LOG\"), \"w\");\n"
    "    fprintf(log, \"%d %g: %g %g %g\", job.tag, job.inner.a, job.x[0], job.x[1], job.x[4]);\n"
    "    fclose(log);\n"
    "    for (int i = 0; i < job.inner.n; i++)\n"
    "        target->y[i] += job.inner.a * job.x[i] * (TILE == 1024 ? 2 : 1);\n"
    "}\n";

static const char *struct_kernel(const char *changes) {
    const char *kernel = variant_of(
        "examples/saxpy",
        "{`shapes`: [{`n`: 40}], `check_shapes`: null, `parameters`: {`UNROLL`: [1]},"
        " `tensors`: {`x`: {`fill`: {`formula`: `n + i % 3 / 2`}}}, `reference`: `default`,"
        " `launches`: [{`function`: `saxpy`, `arguments`: ["
        "  {`type`: `Job`, `struct`: [{`i8`: 7}, `x`, {`struct`: [{`f64`: 2}, {`i16`: `n`}]}]},"
        "  {`type`: `struct target *`, `struct`: [`y`]}]}]}");
    write_file(format("%s/saxpy.c", kernel), source);
    set_variable("INPUT_LOG", write_file("inputs.log", ""));
    return variant_of(kernel, changes);
}

static const char *status_of(const json_t *rows, int tile) {
    return json_text_at(row_with(rows, format("{`TILE`: %d}", tile)), "status");
}

TEST(structs_arrive_whole_and_the_default_serves_as_the_reference) {
    succeed("tune", struct_kernel("{}"), "--name", "own");
    assert_string_equal(read_file(sandbox("inputs.log")), "7 2: 40 40.5 40.5");
    json_t *rows = results_of("own");
    assert_string_equal(status_of(rows, 256), "ok");
    assert_string_equal(status_of(rows, 1024), "inaccurate");
    assert_string_equal(
        json_string_value(detail(row_with(rows, "{`TILE`: 256}"), "checked_against")), "default");

    succeed("export", "own", "--format=library", "-o", sandbox("own.h"));
    const char *user = write_file("user.c", "#include \"own.h\"\n"
                                            "int main(void) {\n"
                                            "    float x[5] = {1, 2, 3, 4, 5}, y[5] = {0};\n"
                                            "    saxpy_library *library;\n"
                                            "    return saxpy_open(&library) ||\n"
                                            "           saxpy_launch(library, &(saxpy_tensors){x, "
                                            "y}, (saxpy_shape){5}, 1e-5, 0, 0, 0) ||\n"
                                            "           y[4] != 10;\n}\n");
    expect_status(run_program("cc", user, sandbox("own.c"), "-lm", "-o", sandbox("user")), 0);
    expect_status(run_program(sandbox("user")), 0);
    assert_string_equal(read_file(sandbox("inputs.log")), "7 2: 1 2 5");
}

TEST(a_default_that_cannot_be_the_reference_is_explained) {
    expect_refusal(
        tiletune("tune", struct_kernel("{`constraints`: [`TILE > 64 or n > 40`]}")), 2,
        "the default configuration is the reference, but it breaks \"TILE > 64 or n > 40\"");
    expect_text(
        expect_status(tiletune("tune", struct_kernel("{`flags`: [`-Dtag=1`]}"), "--name", "broken"),
                      2)
            .err,
        "the default configuration, which is the reference, does not compile");
    expect_refusal(
        tiletune("space", struct_kernel("{`setup`: [{`function`: `f`, `arguments`: []}]}")), 2,
        "needs a real reference");
    expect_refusal(tiletune("space", struct_kernel("{`reference`: `defualt`}")), 2,
                   "did you mean \"default\"");
}

TEST(a_check_shape_that_the_default_cannot_take_is_left_out) {
    succeed("tune",
            struct_kernel("{`constraints`: [`TILE > 64 or n == 40`], `check_shapes`: [{`n`: 9}]}"),
            "--name", "partly");
    assert_string_equal(status_of(results_of("partly"), 256), "ok");
}

TEST(faulty_structs_and_formulas_are_refused) {
    static const char launch[] =
        "{`launches`: [{`function`: `saxpy`, `arguments`: [{`type`: `%s`, `struct`: [{`i8`: 1}]},"
        " {`type`: `struct target *`, `struct`: [`y`]}]}]}";
    expect_refusal(tiletune("space", struct_kernel(format(launch, "Job); abort(); (Job"))), 2,
                   "expected a type such as");
    expect_refusal(tiletune("compile", struct_kernel(format(launch, "Job"))), 1,
                   "missing-field-initializers");
    expect_refusal(
        tiletune("space", struct_kernel("{`tensors`: {`x`: {`fill`: {`formula`: `i * TILE`}}}}")),
        2, "cannot depend on a parameter");
    expect_text(
        expect_status(
            tiletune("tune",
                     struct_kernel("{`tensors`: {`x`: {`fill`: {`formula`: `1 / (i - 3)`}}}}"),
                     "--name", "pole"),
            2)
            .err,
        "(for i=3)");
}

RUN_TESTS(T(structs_arrive_whole_and_the_default_serves_as_the_reference),
          T(a_default_that_cannot_be_the_reference_is_explained),
          T(a_check_shape_that_the_default_cannot_take_is_left_out),
          T(faulty_structs_and_formulas_are_refused))
