// Commands that need no campaign, and bad input to all of them.
#include "tests/support/harness.h"

TEST(bad_usage_exits_2_and_stores_nothing) {
    static const char *const cases[][5] = {
        {"did you mean \"tune\"?", "tnue"},
        {"an argument is missing", "tune"},
        {"unexpected argument \"b\"", "tune", "a", "b"},
        {"did you mean \"attention\"?", "tune", "atention"},
        {"could not open spec \"absent.json\"", "tune", "absent.json"},
        {"holds no kernel.json", "tune", "docs"},
        {"did you mean \"--trials\"?", "tune", "examples/saxpy", "--trails", "3"},
        {"--trials needs a value", "tune", "examples/saxpy", "--trials"},
        {"\"0\" is not an integer from 1", "tune", "examples/saxpy", "--trials=0"},
        {"is given twice", "tune", "examples/saxpy", "--seed=1", "--seed=2"},
        {"not a duration", "tune", "examples/saxpy", "--time", "10 parsecs"},
        {"not a duration", "tune", "examples/saxpy", "--timeout", "-1"},
        {"not a number of zero or more", "tune", "examples/saxpy", "--max-error", "nan"},
        {"unknown strategy", "tune", "examples/saxpy", "--strategy", "annealing"},
        {"only CUDA kernels run as graphs", "tune", "examples/saxpy", "--timing", "warm-graph"},
        {"--name must be", "tune", "examples/saxpy", "--name", "two\nlines"},
        {"unknown shape key \"m\"", "tune", "examples/saxpy", "--shape", "m=3"},
        {"\"many\" is not a value that n can have", "tune", "examples/saxpy", "--shape", "n=many"},
        {"every result is empty", "tune", "examples/saxpy", "--shape", "n=0"},
        {"arguments[3].i32: \"n\" gives 3000000000", "tune", "examples/saxpy", "--shape", "n=3e9"},
        {"TILE must be one of [64, 256, 1024]", "compile", "examples/saxpy", "--config", "TILE=65"},
        {"breaks \"BAND is 0 unless routed\"", "compile", "attention_cpu", "--config", "BAND=32"},
        {"unknown format \"xml\"", "results", "x", "--format", "xml"},
        {"unknown campaign \"x\"", "export", "x"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune(cases[i][1], cases[i][2], cases[i][3], cases[i][4]), 2,
                       cases[i][0]);
    assert_false(is_folder(sandbox("home/cluster")));
}

TEST(space_counts_without_opening_sources) {
    const char *kernel =
        variant_of("examples/saxpy",
                   "{`source`: `absent.c`, `shapes`: [{`n`: 100}, {`n`: 300}],"
                   " `constraints`: [`TILE <= n`, `UNROLL < 8 or n == 100`, `TILE < max_shared`]}");
    json_t *space = output_json(succeed("space", kernel, "--json"));
    assert_int_equal(json_integer_at(space, "configurations"), 7);
    assert_int_equal(
        json_integer_at(json_array_get(json_object_get(space, "shapes"), 0), "configurations"), 4);
    expect_text(succeed("space", kernel).out, "A device may allow fewer: TILE < max_shared");
    expect_refusal(tiletune("tune", kernel), 2, "source: could not open source file");

    kernel = variant_of("examples/saxpy", "{`constraints`: [`TILE > n`]}");
    expect_refusal(tiletune("tune", kernel), 1, "\"TILE > n\" leaves no configuration");
}

TEST(space_reads_only_the_space_of_a_t1_file) {
    const char *t1 = write_file(
        "t1.json", keep(json_to_line(parse(
                       "{`KernelSpecification`: 5, `ConfigurationSpace`: {`TuningParameters`: ["
                       " {`Name`: `a`, `Values`: `[1] + list(range(2, 8+1, 2))`, `Extra`: 1}, "
                       "{`Name`: `b`, `Values`: `['x', 'y']`}],"
                       " `Conditions`: [{`Parameters`: [], `Expression`: `(a / 2) % 2 == 0 or b == "
                       "'y'`}]}}"))));
    assert_int_equal(json_integer_at(output_json(succeed("space", t1, "--json")), "configurations"),
                     7);
    expect_refusal(tiletune("tune", t1), 2,
                   "KernelSpecification: expected an object, not a number");
}

TEST(compile_uses_the_cache_until_an_include_changes) {
    const char *kernel = variant_of("examples/saxpy", "{`flags`: [`-Iparts`]}");
    write_file(format("%s/saxpy.c", kernel), "#include \"body.h\"\n");
    write_file(format("%s/parts/body.h", kernel), read_file("examples/saxpy/saxpy.c"));
    assert_null(json_object_get(output_json(succeed("compile", kernel, "--json")), "cached"));
    assert_non_null(json_object_get(
        output_json(succeed("compile", kernel, "--shape", "n=7", "--json")), "cached"));
    write_file(format("%s/parts/body.h", kernel), "void saxpy(float *y) {}\n");
    expect_refusal(tiletune("compile", kernel, "-o", sandbox("binary")), 1, "too many arguments");
    assert_false(is_file(sandbox("binary")));
}

TEST(doctor_says_what_is_missing_and_how_to_mend_it) {
    set_variable("CUDA_VISIBLE_DEVICES", "");
    assert_true(json_is_true(
        json_object_get(output_json(succeed("doctor", "attention_cpu", "--json")), "ok")));
    expect_text(expect_status(tiletune("doctor", "attention"), 3).out, "missing  attention");
    expect_refusal(tiletune("tune", "attention"), 3, "GPU");
    set_variable("CC", sandbox("absent-cc"));
    expect_text(expect_status(tiletune("doctor"), 3).out, "install gcc or clang, or set CC");
}

RUN_TESTS(T(bad_usage_exits_2_and_stores_nothing), T(space_counts_without_opening_sources),
          T(space_reads_only_the_space_of_a_t1_file),
          T(compile_uses_the_cache_until_an_include_changes),
          T(doctor_says_what_is_missing_and_how_to_mend_it))
