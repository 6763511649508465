// Exports that run kernels: libraries of C kernels, and the measuring that --max-configs does.
#include <stdio.h>

#include "tests/support/fault_suite.h"
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "workers/backends/backend.h"

static void expect_library_works(const char *campaign, const char *name, const char *program) {
    succeed("export", campaign, "--format=library", "-o", sandbox(format("%s_tuned.h", name)));
    expect_status(run_program("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror",
                              "-Wno-unused-parameter", "-fsanitize=address,undefined", "-I",
                              sandbox(""), program, sandbox(format("%s_tuned.c", name)), "-o",
                              sandbox("program")),
                  0);
    expect_status(run_program(sandbox("program")), 0);
}

TEST(a_library_carries_its_tables_and_checks_its_workspace) {
    succeed("tune",
            fixture("tables", "{`shapes`: [{`n`: 4}, {`n`: 100}], `parameters`: {`LABEL`: [0, 5]},"
                              " `constraints`: [`(LABEL > 0) == (n == 4)`]}"),
            "--name", "tables");
    expect_library_works("tables", "gather", "tests/fixtures/export/gather.c");
}

static void store_saxpy(const char *kernel, const char *name) {
    made_start(kernel, name);
    Target *target = made_target("CPU", 0, 2, "n=1024");
    made_row(target, "TILE=256", 1, 0);
    made_row(target, "", 2, 0);
    made_store();
}

static const char *saxpy_with(const char *changes, const char *more_source) {
    const char *kernel = variant_of("examples/saxpy", changes), *folder = basename(kernel);
    write_file(format("%s/saxpy.c", folder),
               format("%s%s", more_source, read_file("examples/saxpy/saxpy.c")));
    write_file(
        format("%s/parts/once.h", folder),
        "\xef\xbb\xbf#pragma once\r\n#include \"guarded.h\"\r\n"
        "typedef struct { int lanes[TILE]; } Block; // caf\xe9\r\n#define HALF (TILE / 2)\r\n");
    write_file(format("%s/parts/guarded.h", folder),
               "#ifndef GUARDED\n#define GUARDED\n#include <once.h>\nenum { WIDTH = TILE * SCALE "
               "};\n#endif");
    return kernel;
}

TEST(a_library_holds_each_configuration_of_one_source_and_the_default) {
    store_saxpy(
        saxpy_with("{`constraints`: [`n % TILE == 0`], `flags`: [`-Iparts`, `-D`, `SCALE=2`]}",
                   "#define _GNU_SOURCE\n#include <string.h>\n#include \"parts/once.h\"\n"
                   "#include <once.h>\n#include <guarded.h>\n"
                   "char proof[WIDTH == 4 * HALF && sizeof(Block) == 4 * TILE ? 1 : -1];\n"
                   "void *(*finder)(const void *, int, size_t) = memrchr;\n"),
        "copies");
    expect_library_works("copies", "saxpy", "tests/fixtures/export/saxpy.c");
    const char *first = read_file(sandbox("saxpy_tuned.c"));
    succeed("export", "copies", "--format=library", "-o", sandbox("saxpy_tuned"));
    assert_string_equal(read_file(sandbox("saxpy_tuned.c")), first);
    expect_clean_program(
        write_file("alone.c", "#include \"saxpy_tuned.h\"\nint main(void) { return 0; }\n"));
}

TEST(a_library_that_would_not_work_is_not_written) {
    const char *header = write_file("old.h", "old"), *source = write_file("old.c", "old");
    store_saxpy(
        saxpy_with("{}", "static int hidden_count = 1;\n#define hidden_count hidden_count\n"),
        "hidden");
    expect_refusal(tiletune("export", "hidden", "--format=library", "-o", header), 1,
                   "hidden_count");
    store_saxpy(variant_of("examples/saxpy", "{`tensors`: {`x`: {`shape`: [`len(range(n))`]}}}"),
                "opaque");
    expect_refusal(tiletune("export", "opaque", "--format=library", "-o", header), 2,
                   "tensors.x.shape[0]: in \"len(range(n))\": exported C cannot hold a list");
    store_saxpy("examples/saxpy", "plain");
    expect_refusal(tiletune("export", "plain", "--format=library"), 2, "needs -o");
    expect_refusal(tiletune("export", "plain", "--format=library", "-o", sandbox("a\"b.h")), 2,
                   "plainer name");
    assert_string_equal(read_file(source), "old");
    // The header stays as it was if its source cannot be written.
    remove(source);
    write_file("old.c/file", "");
    expect_refusal(tiletune("export", "plain", "--format=library", "-o", header), 2, "old.c");
    assert_string_equal(read_file(header), "old");
    expect_no_text(run_program("ls", "-A", sandbox("")).out, ".tiletune-");
}

TEST(a_library_never_runs_what_was_wrong_on_another_shape) {
    const char *kernel = variant_of(
        "examples/saxpy", "{`shapes`: [{`n`: 65536}, {`n`: 20011}], `check_shapes`: [{`n`: 128}],"
                          " `parameters`: {`TILE`: [64], `UNROLL`: [1, 2]}}");
    write_file(format("%s/saxpy.c", basename(kernel)),
               "void saxpy(float *y, const float *x, float a, int n) {\n"
               "    for (volatile int wait = 0; UNROLL == 1 && wait < 9 * n; wait++) {}\n"
               "    for (int i = 0; i < (UNROLL == 1 ? n : n / 64 * 64); i++)\n"
               "        y[i] += a * x[i];\n}\n");
    succeed("tune", kernel, "--name=tails");
    expect_library_works(
        "tails", "saxpy",
        write_file(
            "tails.c",
            "#include \"saxpy_tuned.h\"\n"
            "static float x[65599] __attribute__((aligned(256))) = {0},\n"
            "             y[65599] __attribute__((aligned(256)));\n"
            "int main(void) {\n    saxpy_tensors tensors = {x, y};\n"
            "    saxpy_shape tuned = {65536}, near = {65599};\n"
            "    saxpy_library *library;\n    x[65598] = 1;\n"
            "    int bad = saxpy_open(&library) ||\n"
            "        saxpy_choose(library, tuned, 1).row->config.unroll != 2 ||\n"
            "        saxpy_launch(library, &tensors, near, TILETUNE_DEFAULT_BUDGET, 0, 0, 0);\n"
            "    saxpy_close(library);\n    return bad || y[65598] != 2;\n}\n"));
}

TEST(a_c_program_calls_the_attention_library) {
    succeed("tune", "attention_cpu", "--name=attention", "--trials=4", "--shape=length=200",
            "--shape=length=40");
    succeed("export", "attention", "--format=library", "-o", sandbox("attention_tuned.h"));
    expect_status(run_program("cc", "-O2", "-Wall", "-Wextra", "-Werror", "-fopenmp-simd", "-I",
                              sandbox(""), "examples/attention_library/cpu.c",
                              sandbox("attention_tuned.c"), "-lm", "-o", sandbox("attend")),
                  0);
    expect_text(expect_status(run_program(sandbox("attend"), "200"), 0).out, "200 tokens, exact:");
    expect_text(expect_status(run_program(sandbox("attend"), "333"), 0).out,
                "tokens, nearest shape:");
}

TEST(exact_keys_can_be_added_after_tuning) {
    succeed("tune", "examples/saxpy", "--name=keyed", "--trials=1");
    expect_no_text(succeed("export", "keyed").out, "long long n; /* exact */");
    const char *kernel = variant_of("examples/saxpy", "{`exact_keys`: [`n`]}");
    succeed("tune", kernel, "--name=keyed", "--trials=1");
    expect_text(succeed("export", "keyed").out, "long long n; /* exact */");
    expect_refusal(tiletune("space", variant_of(kernel, "{`exact_keys`: [`m`]}")), 2,
                   "exact_keys[0]: unknown shape key \"m\"");
}

TEST(a_limit_on_configurations_measures_the_missing_pairs_once) {
    need_quiet_machine();
    const char *kernel =
        variant_of("tests/fixtures/paced", "{`parameters`: {`BEST_FOR`: [1, 2, 3]}}");
    for (int n = 1; n <= 3; n++) {
        made_start(kernel, format("paced-%d", n));
        Device here = {0};
        Error error;
        assert_true(backend_for(backend_traits_named("c"))->describe_toolchain(&here, &error));
        Target *target = made_target("", 0, 0, format("n=%d", n));
        target->device = here;
        made_row(target, format("BEST_FOR=%d", n), 3, 0);
        made_store();
    }
    const char *const *export = NAMES(tiletune_program(), "export", "paced-1", "paced-2", "paced-3",
                                      "--format=json", "--max-configs=1");
    Run run = expect_status(finish(start_command(export, NULL)), 0);
    expect_text(run.err, "Measuring 2 more pairs");
    expect_text(run.err, "1 of 3 configurations lose");
    json_t *rows = json_object_get(output_json(run), "rows");
    assert_int_equal(json_array_size(rows), 3);
    for (size_t i = 0; i < 3; i++)
        assert_true(json_equal(json_object_get(json_array_get(rows, i), "config"),
                               parse("{`BEST_FOR`: 2}")));
    assert_int_equal(json_array_size(results_of("paced-1")), 3);
    assert_true(json_is_true(
        json_object_get(row_with(results_of("paced-1"), "{`BEST_FOR`: 3}"), "finalist")));
    Run again = expect_status(finish(start_command(export, NULL)), 0);
    expect_no_text(again.err, "Measuring");
    assert_string_equal(again.out, run.out);
}

RUN_TESTS(T(a_library_carries_its_tables_and_checks_its_workspace),
          T(a_library_holds_each_configuration_of_one_source_and_the_default),
          T(a_library_that_would_not_work_is_not_written),
          T(a_library_never_runs_what_was_wrong_on_another_shape),
          T(a_c_program_calls_the_attention_library), T(exact_keys_can_be_added_after_tuning),
          T(a_limit_on_configurations_measures_the_missing_pairs_once))
