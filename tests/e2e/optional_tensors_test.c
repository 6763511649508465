// Tensors with "when", from a campaign to the exported library.
#include "tests/support/harness.h"

// With `extras`, saxpy also adds `bias`, copies x into `copy` through `work`, and counts in
// `calls`.
static const char changes[] =
    "{`source`: `own.c`, `shapes`: [{`n`: 99, `extras`: 0}, {`n`: 99, `extras`: 1}],"
    " `parameters`: {`TILE`: [64], `UNROLL`: [1]},"
    " `tensors`: {"
    "  `bias`: {`when`: `extras`, `type`: `f32`, `shape`: [`n * extras`], `role`: `input`,"
    "           `fill`: {`formula`: `i / extras`}},"
    "  `copy`: {`when`: `extras`, `type`: `f32`, `shape`: [`n`], `role`: `output`},"
    "  `calls`: {`when`: `extras`, `type`: `f32`, `shape`: [`n`], `role`: `inout`},"
    "  `work`: {`when`: `extras`, `type`: `f32`, `shape`: [`n`], `role`: `scratch`}},"
    " `argument_groups`: {`all`: [`y`, `x`, `bias`, `copy`, `calls`, `work`, {`i32`: `n`}, {`i32`: "
    "`extras`}]},"
    " `launches`: [{`function`: `saxpy`, `arguments`: [{`group`: `all`}]}],"
    " `reference`: {`source`: `right.c`, `launches`: [{`function`: `saxpy`, `arguments`: "
    "[{`group`: `all`}]}]}}";

static const char *kernel_with(const char *fault) {
    const char *kernel = variant_of("examples/saxpy", changes);
    for (const char *const *file = NAMES("own.c", "right.c"); *file; file++)
        write_file(format("%s/%s", strrchr(kernel, '/') + 1, *file),
                   format("void saxpy(float *y, const float *x, const float *bias, float *copy,\n"
                          "           float *calls, float *work, int n, int extras) {\n"
                          "    for (int i = 0; i < n; i++) {\n"
                          "        y[i] += 2 * x[i] + (extras ? bias[i] : 0);\n"
                          "        if (extras)\n"
                          "            work[i] = x[i], copy[i] = work[i], calls[i]++;\n"
                          "    }\n    %s;\n}\n",
                          string_equal(*file, "own.c") ? fault : ""));
    return kernel;
}

static const char caller[] =
    "#include <stdio.h>\n#include \"tuned.h\"\n"
    "static _Alignas(256) float x[128] = {1}, y[128], bias[128] = {10}, copy[128], calls[128], "
    "work[128];\n"
    "static void call(saxpy_tensors tensors, int n, int extras) {\n"
    "    saxpy_library *library;\n"
    "    saxpy_open(&library);\n"
    "    size_t bytes;\n"
    "    saxpy_shape shape = {n, extras};\n"
    "    saxpy_workspace_size(library, shape, 1, &bytes);\n"
    "    int status = saxpy_launch(library, &tensors, shape, 1, work, bytes, 0);\n"
    "    printf(\"%s %zu %g %g\\n\", status == TILETUNE_OVERLAPPING_TENSORS ? \"overlap\" :\n"
    "           status ? \"failed\" : \"ok\", bytes, y[0], copy[0]);\n"
    "    saxpy_close(library);\n"
    "}\n"
    "int main(void) {\n"
    "    call((saxpy_tensors){x, y}, 99, 0);\n"
    "    call((saxpy_tensors){x, y, y, x, x}, 70, 0);\n"
    "    call((saxpy_tensors){x, y, bias, copy, calls}, 70, 1);\n"
    "    call((saxpy_tensors){x, y, bias, x, calls}, 99, 1);\n"
    "}\n";

TEST(a_library_keeps_the_members_of_unused_tensors_and_ignores_them) {
    succeed("tune", kernel_with(""), "--name", "optional");
    succeed("export", "optional", "--format=library", "-o", sandbox("tuned.h"));
    expect_status(run_program("cc", "-O2", write_file("caller.c", caller), sandbox("tuned.c"), "-o",
                              sandbox("caller")),
                  0);
    assert_string_equal(run_program(sandbox("caller")).out,
                        "ok 256 2 0\nok 256 4 0\nok 512 16 1\noverlap 512 16 1\n");
}

TEST(writing_into_an_unused_result_is_wrong) {
    for (const char *const *tensor = NAMES("copy", "calls"); *tensor; tensor++) {
        expect_status(tiletune("tune", kernel_with(format("%s[0] = 7", *tensor)), "--name", *tensor,
                               "--shape", "extras=0"),
                      1);
        json_t *row = json_array_get(results_of(*tensor), 0);
        assert_string_equal(json_text_at(row, "status"), "wrong");
        expect_text(json_text_at(row, "message"),
                    format("wrote into \"%s\", though its \"when\" is false", *tensor));
    }
}

TEST(compile_gives_the_reason_for_a_broken_constraint) {
    const char *kernel = variant_of(
        "examples/saxpy", "{`constraints`: [{`require`: `UNROLL < 8`, `why`: `it spills`}]}");
    expect_refusal(tiletune("compile", kernel, "--config", "UNROLL=8"), 2,
                   "breaks \"UNROLL < 8\": it spills");
}

RUN_TESTS(T(a_library_keeps_the_members_of_unused_tensors_and_ignores_them),
          T(writing_into_an_unused_result_is_wrong),
          T(compile_gives_the_reason_for_a_broken_constraint))
