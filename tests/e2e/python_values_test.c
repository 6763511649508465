// None, bools and tuples, as the values of a Python kernel's parameters and as its arguments.
#include "tests/support/needs.h"
#include "tests/support/own_kernels.h"

static const char fixture[] = "tests/fixtures/python_values";

TEST(values_reach_the_function_and_every_export) {
    need_python("numpy");
    succeed("tune", fixture, "--name", "values", "--strategy=exhaustive");
    json_t *rows = results_of("values");
    assert_int_equal(json_array_size(rows), 5);
    for (size_t i = 0; i < json_array_size(rows); i++)
        assert_string_equal(json_text_at(json_array_get(rows, i), "status"), "ok");
    json_t *row = row_with(rows, "{`TILE`: [2, 8], `maxnreg`: null}");
    expect_text(succeed("results", "values").out, "TILE=[2, 8] maxnreg=None");
    expect_text(succeed("results", "values", "--format=csv").out, ",\"[2, 8]\",,true\r\n");
    succeed("rerun", "values", format("%lld", json_integer_at(row, "id")));

    const char *header = sandbox("values.h");
    succeed("export", "values", "-o", header);
    succeed("check", header, fixture, "--strict");
    expect_text(read_file(header), "\"[4, 4]\", \"None\", 1}");
    expect_clean_program(
        write_file("use.c", "#include \"values.h\"\nint main(void) { return 0; }\n"));
    succeed("export", "values", "--format=python", "-o", sandbox("values_table.py"));
    set_variable("PYTHONPATH", sandbox(""));
    Run run = run_program("python3", "-Bc",
                          "import values_table\n"
                          "print(type(values_table.lookup({'n': 24}).config['TILE']))");
    assert_string_equal(expect_status(run, 0).out, "<class 'tuple'>\n");
}

TEST(a_value_is_typed_as_printed_or_as_in_json_or_python) {
    need_python("numpy");
    for (const char *const *typed =
             NAMES("TILE=[2, 8],maxnreg=None", "maxnreg=null,TILE=[2,8]", "TILE=(2,8),EVEN=True");
         *typed; typed++) {
        json_t *report = output_json(succeed("compile", fixture, "--config", *typed, "--json"));
        assert_true(json_equal(json_object_get(report, "config"),
                               parse("{`TILE`: [2, 8], `maxnreg`: null, `EVEN`: true}")));
    }
    expect_refusal(tiletune("compile", fixture, "--config=TILE=(8,2)"), 2,
                   "TILE must be one of [[4, 4], [2, 8]]");
    expect_refusal(tiletune("compile", fixture, "--config=TILE=(2,8),maxnreg=auto"), 2,
                   "breaks \"maxnreg is None or maxnreg != 'auto' or TILE[0] > 2\"");
}

TEST(faults_are_named) {
    static const char *const cases[][3] = {
        {"examples/saxpy", "{`parameters`: {`TILE`: [[64, 64], [128, 32]]}}",
         "with the constraint \"(TILE_M, TILE_N) in [(64, 64), (128, 32)]\""},
        {"examples/saxpy", "{`parameters`: {`TILE`: [null, 64]}}",
         "only a Python kernel's value can be None"},
        {"examples/saxpy", "{`launches`: [{`function`: `f`, `arguments`: [true]}]}",
         "only a Python function takes a value of no type"},
        {fixture, "{`parameters`: {`TILE`: [[4, 4], [4.0, 4]]}}", "twice"},
        {fixture, "{`parameters`: {`TILE`: [[4, {}]]}}", "TILE[0]: expected"},
        {fixture, "{`launches`: [{`function`: `f`, `arguments`: [[`x`, [`nothing`]]]}]}",
         "arguments[0][1][0]: unknown tensor"},
        {fixture, "{`constraints`: [`maxnreg < 256`]}", "cannot apply \"<\" to None"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("space", variant_of(cases[i][0], cases[i][1])), 2, cases[i][2]);
    need_python("numpy");
    const char *long_list = "{`launches`: [{`function`: `f`, `arguments`: [{`value`: "
                            "`list(range(5000))`}]}]}";
    expect_refusal(tiletune("compile", variant_of(fixture, long_list)), 2, "pass a tensor instead");
}

RUN_TESTS(T(values_reach_the_function_and_every_export),
          T(a_value_is_typed_as_printed_or_as_in_json_or_python), T(faults_are_named))
