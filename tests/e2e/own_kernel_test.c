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
    const char *user =
        write_file("user.c", "#include \"own.h\"\n"
                             "int main(void) {\n"
                             "    _Alignas(256) float x[5] = {1, 2, 3, 4, 5}, y[5] = {0};\n"
                             "    saxpy_library *library;\n"
                             "    return saxpy_open(&library) ||\n"
                             "           saxpy_launch(library, &(saxpy_tensors){x, "
                             "y}, (saxpy_shape){5}, 1e-5, 0, 0, 0) ||\n"
                             "           y[4] != 10;\n}\n");
    expect_status(run_program("cc", user, sandbox("own.c"), "-lm", "-o", sandbox("user")), 0);
    expect_status(run_program(sandbox("user")), 0);
    assert_string_equal(read_file(sandbox("inputs.log")), "7 2: 1 2 5");
}

// y starts as 1, 2, 3, and the default is the one configuration that is wrong.
static const char *answered_kernel(const char *changes) {
    const char *kernel =
        variant_of("examples/saxpy",
                   "{`shapes`: [{`n`: 3}], `check_shapes`: null, `parameters`: {`UNROLL`: [1]},"
                   " `reference`: `default`, `tensors`: {`x`: {`fill`: 5},"
                   "  `y`: {`fill`: {`formula`: `i + 1`}, `expected`: `answer`},"
                   "  `answer`: {`type`: `f32`, `shape`: [`n`], `role`: `input`,"
                   "             `fill`: {`file`: `answer.bin`, `raw`: `i16`}}}}");
    write_file(format("%s/saxpy.c", kernel),
               "void saxpy(float *y, const float *x, float a, int n) {\n"
               "    for (int i = 0; i < n; i++) y[i] += a * x[i] + (TILE == 64);\n}\n");
    kernel = variant_of(kernel, changes);
    Error error;
    assert_true(file_write(format("%s/answer.bin", kernel), (int16_t[]){11, 12, 13}, 6, &error));
    return kernel;
}

TEST(expected_values_judge_the_default_too) {
    succeed("tune", answered_kernel("{}"), "--name", "answered");
    json_t *rows = results_of("answered");
    assert_string_equal(status_of(rows, 64), "inaccurate");
    assert_string_equal(status_of(rows, 256), "ok");
    assert_null(detail(row_with(rows, "{`TILE`: 256}"), "checked_against"));
    succeed("export", "answered", "--format=library", "-o", sandbox("answered.h"));
    expect_no_text(read_file(sandbox("answered.h")), "void *answer;");

    static const char *const faults[][2] = {
        {"{`tensors`: {`answer`: {`shape`: [3]}}}", "with the same type and shape"},
        {"{`tensors`: {`x`: {`expected`: `answer`}}}", "only output and inout"},
        {"{`tensors`: {`y`: {`expected`: `x`}}}", "no launch can take \"x\""},
        {"{`reference`: {`source`: `reference.c`}}", "needs \"reference\": \"default\""},
        {"{`tensors`: {`answer`: {`fill`: {`raw`: `f32`}}}}", "6 bytes are no whole number of f32"},
        {"{`tensors`: {`answer`: {`fill`: {`raw`: `u8`}}}}", "\"answer.bin\" holds 6"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        expect_refusal(tiletune("tune", answered_kernel(faults[i][0])), 2, faults[i][1]);
}

TEST(whatever_shows_results_says_if_they_were_checked_against_the_default) {
    static const char note[] = "checked against the default configuration, not a reference";
    const char *kernel = struct_kernel("{}");
    Run run = succeed("tune", kernel, "--name", "noted", "--frontier");
    expect_text(run.out, note);
    expect_no_text(strstr(run.out, note) + 1, note);
    assert_string_equal(
        json_text_at(first_winner(succeed("tune", kernel, "--name", "noted", "--json")),
                     "checked_against"),
        "default");
    expect_text(succeed("results", "noted").out, note);
    expect_text(succeed("results", "noted", "--frontier").out, note);
    assert_string_equal(json_text_at(json_array_get(results_of("noted"), 0), "checked_against"),
                        "default");
    expect_text(succeed("results", "noted", "--format=csv").out, ",message,checked_against,");
    expect_text(succeed("results", "noted", "--format=t4").out, "\"checked_against\": \"default\"");
    succeed("release", "noted-1", "noted");
    expect_text(succeed("export", "--release", "noted-1").out, note);
    expect_text(succeed("export", "noted", "--format=json").out,
                "\"checked_against\": \"default\"");

    expect_no_text(
        succeed("tune", "examples/saxpy", "--name=plain", "--shape=n=9", "--trials=1").out,
        "against");
    for (const char *const *kind = NAMES("table", "json", "csv", "t4"); *kind; kind++)
        expect_no_text(succeed("results", "plain", "--format", *kind).out, "against");
    expect_no_text(succeed("export", "plain").out, "against the default");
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
          T(expected_values_judge_the_default_too),
          T(whatever_shows_results_says_if_they_were_checked_against_the_default),
          T(a_default_that_cannot_be_the_reference_is_explained),
          T(a_check_shape_that_the_default_cannot_take_is_left_out),
          T(faulty_structs_and_formulas_are_refused))
