// Types and tensors that expressions choose, tables in headers, and inputs from a file.
#include <unistd.h>

#include "tests/support/fault_suite.h"
#include "tests/support/tensor_files.h"

// The kernel logs its inputs, one line a run.
static const char source[] =
    "#include <stdio.h>\n#include <stdlib.h>\n"
    "void set(T *x, int n) { for (int i = 0; i < n; i++) x[i] = 7; }\n"
    "void widen(double *wide, const T *x, int n) { for (int i = 0; i < n; i++) wide[i] = x[i]; }\n"
    "void add(T *y, const void *x, int is_wide, int n) {\n"
    "    FILE *log = fopen(getenv(\"INPUT_LOG\"), \"a\");\n"
    "    for (int i = 0; i < n; i++) {\n"
    "        T value = is_wide ? ((const double *)x)[i] : ((const T *)x)[i];\n"
    "        fprintf(log, \"%g+%g%c\", (double)y[i], (double)value, i + 1 < n ? ' ' : '\\n');\n"
    "        y[i] += value;\n"
    "    }\n"
    "    fclose(log);\n"
    "}\n"
    "void exact(double *y, const T *x, int n) { for (int i = 0; i < n; i++) y[i] += x[i]; }\n";

static const char spec[] =
    "{`format`: 1, `name`: `add`, `language`: `c`, `source`: `add.c`, `max_error`: 1e-6,"
    " `shapes`: [{`rows`: 3, `width`: 2, `dtype`: `f32`}], `check_shapes`: [{`rows`: 1, `width`: "
    "5}],"
    " `parameters`: {`WIDE`: [0, 1]}, `default`: {`WIDE`: 0},"
    " `derived`: {`n`: `rows * width`, `addend`: `'wide' if WIDE else 'x'`},"
    " `defines`: {`T`: `'float' if dtype == 'f32' else 'short'`},"
    " `tensors`: {`x`: {`type`: `dtype`, `shape`: [`rows`, `width`], `role`: `input`},"
    "             `y`: {`type`: `dtype`, `shape`: [`rows`, `width`], `role`: `inout`},"
    "             `wide`: {`type`: `f64`, `shape`: [`n`], `role`: `scratch`}},"
    " `launches`: [{`function`: `widen`, `when`: `WIDE`, `arguments`: [`wide`, `x`, {`i32`: `n`}]},"
    "              {`function`: `add`,"
    "               `arguments`: [`y`, {`tensor`: `addend`}, {`i32`: `WIDE`}, {`i32`: `n`}]}],"
    " `fill`: {`source`: `add.c`, `launches`: [{`function`: `set`, `arguments`: [`x`, {`i32`: "
    "`n`}]},"
    "                                          {`function`: `set`, `arguments`: [`y`, {`i32`: "
    "`n`}]}]},"
    " `reference`: {`source`: `add.c`, `types`: {`y`: `f64`},"
    "               `launches`: [{`function`: `exact`, `arguments`: [`y`, `x`, {`i32`: `n`}]}]}}";

static const char *adding_kernel(const char *changes) {
    write_file("add/add.c", source);
    write_file("add/kernel.json", keep(json_to_line(parse(spec))));
    set_variable("INPUT_LOG", write_file("inputs.log", "\n"));
    return variant_of(sandbox("add"), changes);
}

static void expect_inputs(const char *line) {
    expect(strstr(read_file(sandbox("inputs.log")), format("\n%s\n", line)), "no run had %s", line);
}

// The tensor `name` is two rows of two, and ends with `last`.
static const char *capture(const char *file, const char *name, float last) {
    const float values[] = {1, 2, 3, last};
    return write_safetensors(
        file,
        format(
            "{`__metadata__`: {}, `%s`: {`dtype`: `F32`, `shape`: [2, 2], `data_offsets`: [0, 16]},"
            " `wide`: {`dtype`: `F32`, `shape`: [1], `data_offsets`: [0, 4]}}",
            name),
        values, sizeof values);
}

TEST(types_and_tensors_follow_the_shape_and_the_configuration) {
    const char *kernel =
        adding_kernel(format("{`fill`: null, `tensors`: {`y`: {`fill`: 1.25},"
                             " `x`: {`fill`: {`file`: `%s`, `key`: `x`, `repeat`: true}}}}",
                             capture("typed.safetensors", "x", 4.25F)));
    succeed("tune", kernel, "--name", "typed", "--shape", "dtype=f32", "--shape", "dtype=i16");
    json_t *rows = results_of("typed"), *row;
    size_t index;
    assert_int_equal(json_array_size(rows), 4);
    json_array_foreach (rows, index, row)
        assert_true(json_number_at(row, "error") == 0 && json_number_at(row, "ms") > 0);
    expect_inputs("1.25+1 1.25+2 1.25+3 1.25+4.25 1.25+1 1.25+2");
    expect_inputs("1+1 1+2 1+3 1+4 1+1 1+2");

    json_t *report = output_json(
        succeed("compile", kernel, "--shape", "dtype=i16", "--config", "WIDE=1", "--json"));
    const char *text = keep(json_to_line(report));
    expect_text(text, "\"x\": {\"type\": \"i16\", \"shape\": [3, 2]}");
    expect_text(text, "\"add\", \"arguments\": [{\"tensor\": \"y\"}, {\"tensor\": \"wide\"}");
    expect_refusal(tiletune("tune", kernel, "--shape", "dtype=f33"), 2,
                   "tensors.x.type: in \"dtype\": unknown type \"f33\"");
}

TEST(a_file_replaces_the_fills_of_the_tensors_that_it_names) {
    const char *kernel = adding_kernel("{}"), *file = capture("x.safetensors", "x", 4);
    Run run = succeed("tune", kernel, "--name", "captured", "--inputs", file, "--shape", "rows=3",
                      "--shape", "rows=1");
    expect_text(run.err, format("Inputs from %s: x\n", file));
    expect_inputs("7+1 7+2 7+3 7+4 7+1 7+2");
    expect_inputs("7+1 7+2");
    expect_inputs("7+1 7+2 7+1 7+2 7+1"); // the check shape
    expect_no_text(read_file(sandbox("inputs.log")), "+7");

    write_file("inputs.log", "\n");
    succeed("rerun", "captured", "--config", "WIDE=1", "--shape", "rows=3");
    expect_inputs("7+1 7+2 7+3 7+4 7+1 7+2");
    expect_text(succeed("export", "captured").out, "add_lookup");
    capture("x.safetensors", "x", 5);
    expect_refusal(tiletune("rerun", "captured", "--config", "WIDE=1", "--shape", "rows=3"), 2,
                   "has changed since the campaign began");
}

TEST(a_campaign_resumes_only_with_the_same_inputs) {
    // The spec's own shape does not fit the file, and must not matter when resuming.
    const char *kernel = adding_kernel("{`shapes`: [{`rows`: 3, `width`: 9, `dtype`: `f32`}], "
                                       "`tensors`: {`y`: {`constant`: true}}}");
    const char *file = capture("first.safetensors", "x", 4);
    succeed("tune", kernel, "--name", "pinned", "--inputs", file, "--shape", "width=2", "--trials",
            "1");
    expect_refusal(tiletune("tune", kernel, "--name", "pinned"), 2,
                   "first.safetensors\", which is now left out");
    for (const char *const *name = NAMES("x", "y"); *name; name++)
        expect_refusal(tiletune("tune", kernel, "--name", "pinned", "--inputs",
                                capture("other.safetensors", *name, 5)),
                       2, "other.safetensors\" does not hold the tensors that it began with");
    unlink(file);
    succeed("tune", kernel, "--name", "pinned", "--inputs", capture("moved.safetensors", "x", 4));
    assert_int_equal(json_array_size(results_of("pinned")), 2);

    succeed("tune", kernel, "--name", "plain", "--trials", "1");
    expect_refusal(
        tiletune("tune", kernel, "--name", "plain", "--inputs", sandbox("moved.safetensors")), 2,
        "it began without --inputs");
}

TEST(inputs_that_do_not_fit_are_refused) {
    const char *kernel = adding_kernel("{}"), *file = capture("x.safetensors", "x", 4);
    Run run = tiletune("tune", kernel, "--inputs", file, "--shape", "width=4");
    expect_refusal(run, 2, "tensor \"x\" is 3 x 4, but");
    expect_text(run.err, "holds 2 x 2; only the first size may differ");
    expect_refusal(
        tiletune("tune", adding_kernel("{`tensors`: {`x`: {`shape`: [`n`]}}}"), "--inputs", file),
        2, "tensor \"x\" is 6, but");
    expect_refusal(tiletune("tune", kernel, "--inputs", capture("z.safetensors", "z", 4)), 2,
                   "is named like an input of \"add\" (x, y)");
    expect_refusal(tiletune("tune", kernel, "--inputs", sandbox("absent")), 2,
                   "--inputs: could not open tensor file");
    expect_refusal(tiletune("tune", kernel, "--inputs", sandbox("add/add.c")), 2,
                   "it is neither .npz nor safetensors");
}

TEST(compile_lists_and_checks_the_setup) {
    const char *kernel = fixture("tables", "{`parameters`: {`LABEL`: [0, 5]}}");
    json_t *report = output_json(succeed("compile", kernel, "--config", "LABEL=5", "--json"));
    assert_true(json_equal(json_array_get(json_object_get(report, "setup"), 1),
                           parse("{`function`: `mark`, `arguments`: [{`tensor`: `limits`},"
                                 " {`tensor`: `Signed`}, {`type`: `i32`, `value`: 5}]}")));
    assert_true(json_equal(json_object_get(json_object_get(report, "tensors"), "limits"),
                           parse("{`type`: `f32`, `shape`: [1, 3]}")));
    kernel = variant_of(kernel, "{`defines`: {`MARKED`: 0}}");
    report = output_json(succeed("compile", kernel, "--json"));
    assert_int_equal(json_array_size(json_object_get(report, "setup")), 1);
    assert_null(json_object_get(json_object_get(report, "tensors"), "limits"));
    expect_refusal(tiletune("compile", kernel, "--config", "LABEL=5"), 1, "the spec's setup:2:");
}

TEST(tables_travel_in_the_header) {
    const char *kernel =
        fixture("tables", "{`shapes`: [{`n`: 4}, {`n`: 100}], `parameters`: {`LABEL`: [0, 5]},"
                          " `constraints`: [`(LABEL > 0) == (n == 4)`]}");
    succeed("tune", kernel, "--name", "exported");
    succeed("export", "exported", "-o", sandbox("gather.h"));
    const char *program = write_file(
        "use.c",
        "#include \"gather.h\"\n#include <assert.h>\n"
        "int main(void) {\n"
        "    gather_shape small = {4}, large = {100};\n"
        "    gather_config config;\n"
        "    assert(gather_lookup(NULL, small, 0, &config) && config.label == 5);\n"
        "    const int32_t *order = config.order;\n"
        "    assert(config.order_count == 5 && order[0] == 1 && order[3] == 4 && order[4] == 0);\n"
        "    assert(config.limits_count == 3 && config.limits[0] == 0.1f);\n"
        "    assert(config.limits[1] == -1e30f && config.limits[2] == 5);\n"
        "    assert(config.signed_count == 1 && config.signed_[0] == UINT64_MAX - 1);\n"
        "    assert(gather_lookup(NULL, large, 0, &config) && config.order_count == 101);\n"
        "    assert(config.order[99] == 100 && !config.limits && config.limits_count == 0);\n"
        "    return 0;\n}\n");
    expect_clean_program(program);
}

RUN_TESTS(T(types_and_tensors_follow_the_shape_and_the_configuration),
          T(a_file_replaces_the_fills_of_the_tensors_that_it_names),
          T(a_campaign_resumes_only_with_the_same_inputs), T(inputs_that_do_not_fit_are_refused),
          T(compile_lists_and_checks_the_setup), T(tables_travel_in_the_header))
