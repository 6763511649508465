#include "core/formats/spec_file.h"
#include "core/plan/plan.h"
#include "tests/support/specs.h"

static const char *fault_in_text(const char *text, size_t length) {
    Error error;
    expect(!spec_parse("k.json", text, length, &error), "it was accepted: %s", text);
    assert_int_equal(error.kind, ERROR_INPUT);
    return format("%s", error.message);
}

TEST(a_fault_names_its_line_column_and_path) {
    const char *text = "{\"format\": 1, \"name\": \"k\", \"description\": \"a \\\" ] \xc3\xa9\", "
                       "\"language\": \"c\",\n"
                       " \"shapes\": [{\"n\": 1},\n"
                       "            {\"n\": [2]}]}";
    assert_string_equal(fault_in_text(text, strlen(text)),
                        "k.json:3:14: shapes[1].n: expected a number, a bool or a string");
}

TEST(text_that_is_not_json_gets_a_hint) {
    static const char *const cases[][2] = {{"", "the file is empty"},
                                           {"{\"a\": 1,\n,}", "k.json:2:1: invalid JSON"},
                                           {"{\"a\": [,]}", "1:8: invalid JSON"},
                                           {"{/* note\n}", "1:2: the comment is never closed"},
                                           {"{'a': 1}", "straight double quotes"},
                                           {"{\"a\": 1, \"a\": 2}", "duplicate"},
                                           {"{\"a\": \"caf\xe9\"}", "save the file as UTF-8"},
                                           {"[]", "expected an object, not a list"},
                                           {"\xff\xfe{", "1:1: this is not UTF-8"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(fault_in_text(cases[i][0], strlen(cases[i][0])), cases[i][1]);
}

TEST(a_byte_order_mark_and_windows_lines_are_read) {
    AUTO_TEXT Text text = {0};
    text_add(&text, "\xef\xbb\xbf");
    for (const char *next = read_file("examples/saxpy/kernel.json"); *next; next++)
        text_append(&text, *next == '\n' ? "\r\n" : next, *next == '\n' ? 2 : 1);
    Error error;
    Spec *spec = spec_parse("k.json", text.bytes, text.length, &error);
    expect(spec, "%s", error.message);
    assert_int_equal(spec->parameters[1].values[3].integer, 8);
    spec_free(spec);
}

TEST(faulty_specs_are_refused_with_their_cause) {
    static const char *const cases[][2] = {
        {"{`paramters`: {}}", "paramters: unknown key \"paramters\"; did you mean \"parameters\"?"},
        {"{`tensors`: {`x`: {`rol`: `input`}}}",
         "tensors.x.rol: unknown key \"rol\"; did you mean \"role\"?"},
        {"{`format`: 2, `later`: 1}", "needs a newer one"},
        {"{`format`: null}", "format: missing"},
        {"{`name`: `my-kernel`}", "name: \"my-kernel\" is not a name"},
        {"{`language`: `C`}", "did you mean \"c\"?"},
        {"{`source`: 3}", "source: expected a string, not a number"},
        {"{`shapes`: []}", "at least one shape"},
        {"{`shapes`: [{`n`: 1}, {`n`: 1}]}", "shapes[1]: repeats shapes[0]"},
        {"{`shapes`: [{`n`: 1}, {}]}", "shapes[1].n: missing"},
        {"{`shapes`: [{`n`: 1}, {`n`: `2`}]}", "expected a number, as in the first shape"},
        {"{`check_shapes`: [{`m`: 1}]}", "check_shapes[0].m: unknown key"},
        {"{`parameters`: {`TILE`: []}}", "parameters.TILE: needs at least one value"},
        {"{`parameters`: {`TILE`: 64}}", "expected a list of values"},
        {"{`parameters`: {`TILE`: [64, 64.0]}}", "twice"},
        {"{`parameters`: {`TILE`: [64, `a`]}}", "mixes strings and numbers"},
        {"{`parameters`: {`TILE`: `[n]`}}", "cannot depend on the shape"},
        {"{`parameters`: {`tile`: [1]}}", "only in case"},
        {"{`parameters`: {`n`: [1]}}", "the name \"n\" is taken"},
        {"{`parameters`: {`if`: [1]}}", "keyword"},
        {"{`constraints`: [`TILES > 1`]}", "constraints[0]: in \"TILES > 1\", column 1: unknown "
                                           "name \"TILES\"; did you mean \"TILE\"?"},
        {"{`constraints`: [`TILE > 64`]}", "default: breaks the constraint \"TILE > 64\""},
        {"{`default`: {`TILE`: 65}}", "default.TILE: 65 is not among the values"},
        {"{`default`: {`TILE`: null}}", "default.TILE: missing"},
        {"{`tensors`: {`x`: {`type`: `f33`}}}", "tensors.x.type: unknown type \"f33\""},
        {"{`tensors`: {`x`: {`shape`: [`TILE`]}}}", "cannot depend on a parameter"},
        {"{`tensors`: {`x`: {`fill`: `gaussian`}}}", "unknown distribution"},
        {"{`tensors`: {`x`: {`fill`: {`distribution`: `uniform`, `low`: 2}}}}",
         "\"high\" must be above"},
        {"{`tensors`: {`x`: {`fill`: {`distribution`: `normal`, `low`: 2}}}}",
         "unknown key \"low\""},
        {"{`tensors`: {`y`: {`role`: `input`}}}", "needs an output"},
        {"{`tensors`: {`y`: {`role`: `output`}}}", "only input and inout tensors are filled"},
        {"{`launches`: [{`function`: `f`, `arguments`: [`yy`]}]}",
         "launches[0].arguments[0]: unknown tensor \"yy\""},
        {"{`launches`: [{`function`: `f`, `arguments`: [2]}]}", "a scalar such as"},
        {"{`launches`: [{`function`: `f`, `arguments`: [{`i32`: `seed`}]}]}",
         "cannot depend on the seed"},
        {"{`launches`: [{`function`: `f(); g`, `arguments`: []}]}", "is not a name"},
        {"{`launches`: [{`function`: `f`, `arguments`: [], `grid`: 1}]}", "unknown key \"grid\""},
        {"{`language`: `cuda`}", "launches[0].grid: missing"},
        {"{`reference`: null}", "reference: missing"},
        {"{`reference`: {`types`: {`x`: `f64`}}}", "not an output or inout"},
        {"{`reference`: {`launches`: [{`function`: `f`, `arguments`: [{`i32`: `TILE`}]}]}}",
         "cannot depend on a parameter"},
        {"{`tensors`: {`x`: {`type`: `f33`}}}", "did you mean \"f32\"? Known here: f64, f32, f16,"},
        {"{`tensors`: {`x`: {`type`: `'f32' if n else 'quadruple'`}}}",
         "unknown type \"quadruple\"; known here: f64,"},
        {"{`tensors`: {`x`: {`type`: `'f32' if sm_count else 'f16'`}}}",
         "cannot depend on the device"},
        {"{`launches`: [{`function`: `f`, `arguments`: [{`tensor`: `'x' if n else 'z'`}]}]}",
         "arguments[0].tensor: unknown tensor \"z\""},
        {"{`setup`: [{`function`: `f`, `arguments`: [`z`]}]}",
         "setup[0].arguments[0]: unknown tensor"},
        {"{`reference`: {`setup`: []}}", "unknown key \"setup\""},
        {"{`tensors`: {`t`: {`type`: `f16`, `shape`: 1, `role`: `table`}}}",
         "f32 or of an integer type"},
        {"{`tensors`: {`t`: {`type`: `'i8' if n else 'u8'`, `shape`: 1, `role`: `table`}}}",
         "cannot be an expression"},
        {"{`tensors`: {`tile`: {`type`: `u8`, `shape`: 1, `role`: `table`}}}",
         "clash with the parameter \"TILE\""},
        {"{`parameters`: {`T_COUNT`: [1]}, `tensors`: {`t`: {`type`: `u8`, `shape`: 1, `role`: "
         "`table`}}}",
         "clash with the parameter \"T_COUNT\""},
        {"{`tensors`: {`t_count`: {`type`: `u8`, `shape`: 1, `role`: `table`}, `T`: {`type`: `u8`, "
         "`shape`: 1, `role`: `table`}}}",
         "clash with the table \"t_count\""},
        {"{`tensors`: {`size_t`: {`type`: `u8`, `shape`: 1, `role`: `table`}}}",
         "clash with a type's"},
        {"{`tensors`: {`t`: {`type`: `u8`, `shape`: 1, `role`: `table`}}, `reference`: "
         "{`launches`: [{`function`: `f`, `arguments`: [`t`]}]}}",
         "the reference cannot take the table \"t\""},
        {"{`max_error`: -1}", "cannot be negative"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        expect(!try_saxpy(cases[i][0], &error), "%s was accepted", cases[i][0]);
        expect_text(error.message, cases[i][1]);
        assert_true(string_starts_with(error.message, "k.json:"));
    }
}

static const char cuda_changes[] =
    "{`language`: `cuda`, `derived`: {`tiles`: `ceil_div(n, TILE)`},"
    " `architectures`: {`sm_90a`: {`source`: `hopper.cu`, `default`: {`TILE`: 256, `UNROLL`: 2}}, "
    "`sm_80+`: {}},"
    " `tensors`: {`s`: {`type`: `u8`, `shape`: [`tiles`], `role`: `scratch`}},"
    " `tensor_maps`: {`m`: {`tensor`: `x`, `box`: [`min(TILE, 32)`], `swizzle`: 128}},"
    " `launches`: [{`function`: `never`, `when`: `UNROLL > 8`, `grid`: 1, `block`: 1, `arguments`: "
    "[]},"
    "              {`function`: `f`, `grid`: [`tiles`, `sm_count`], `block`: `TILE / 2`, "
    "`cluster`: [1, 2],"
    "               `shared`: `max_shared`, `arguments`: [`m`, `s`, {`i8`: `arch`}, {`f32`: `1 / "
    "4`}]}],"
    " `reference`: {`launches`: [{`function`: `r`, `grid`: 1, `block`: 1, `arguments`: []}]}}";

TEST(the_first_architecture_that_fits_applies) {
    Spec *spec = saxpy_spec(cuda_changes);
    Error error;
    assert_string_equal(spec_variant(spec, &(Device){.capability = 90}, &error)->source,
                        "hopper.cu");
    assert_string_equal(spec_variant(spec, &(Device){.capability = 100}, &error)->source,
                        "saxpy.c");
    assert_null(spec_variant(spec, &(Device){.capability = 75, .arch = "sm_75"}, &error));
    assert_string_equal(error.message, "kernel \"saxpy\" needs sm_90a or sm_80+, not sm_75");
    spec_free(spec);
}

TEST(a_plan_evaluates_every_formula) {
    Spec *spec = saxpy_spec(cuda_changes);
    Device device = {.capability = 90, .sm_count = 132, .max_shared = 1000};
    Variables variables =
        variables_make(spec, spec->variants[0].default_config, parse("{`n`: 513}"), &device);
    Plan plan;
    Error error;
    assert_true(plan_make(spec, PROGRAM_KERNEL, &variables, &plan, &error));
    assert_true(json_equal(
        json_object_get(keep_json(plan_to_json(&plan)), "launches"),
        parse("[{`function`: `f`, `grid`: [3, 132, 1], `block`: [128, 1, 1], `cluster`: [1, 2, 1], "
              "`shared`: 1000,"
              " `arguments`: [{`tensor`: `x`, `box`: [32], `swizzle`: 128}, {`tensor`: `s`},"
              "               {`type`: `i8`, `value`: 90}, {`type`: `f32`, `value`: 0.25}]}]")));
    variables.slots[SLOT_ARCH] = value_integer(128);
    assert_false(plan_make(spec, PROGRAM_KERNEL, &variables, &plan, &error));
    expect_text(error.message, "launches[1].arguments[2].i8: \"arch\" gives 128, but must give an "
                               "integer from -128 to 127");
    spec_free(spec);
}

static const char choosing_changes[] =
    "{`language`: `cuda`, `derived`: {`pick`: `['x', 's', 'o', 't', 'grid', 'nothing'][n % 10]`},"
    " `tensors`: {`x`: {`type`: `'i8' if n < 10 else 'f16'`, `fill`: {`distribution`: `uniform`, "
    "`low`: 2}},"
    "             `s`: {`type`: `u8`, `shape`: [`TILE`], `role`: `scratch`},"
    "             `o`: {`type`: `u8`, `shape`: [1], `role`: `output`},"
    "             `t`: {`type`: `i32`, `shape`: [`TILE * 256 + UNROLL - 1`], `role`: `table`},"
    "             `grid`: {`type`: `u8`, `shape`: [2, 2], `role`: `scratch`}},"
    " `shapes`: [{`n`: 1}], `check_shapes`: null,"
    " `tensor_maps`: {`m`: {`tensor`: `pick`, `box`: [16]}},"
    " `setup`: [{`function`: `p`, `grid`: 1, `block`: 1, `arguments`: [`m`]}],"
    " `launches`: [{`function`: `f`, `grid`: 1, `block`: 1, `arguments`: []}],"
    " `fill`: {`source`: `f.cu`, `launches`: [{`function`: `g`, `grid`: 1, `block`: 1, "
    "`arguments`: [{`tensor`: `pick`}]}]},"
    " `reference`: {`launches`: [{`function`: `r`, `grid`: 1, `block`: 1, `arguments`: [{`tensor`: "
    "`pick`}]}]}}";

// The plan as JSON, or else why there is none.
static const char *plan_text(const Spec *spec, ProgramKind kind, int n, int unroll) {
    Variables variables = variables_make(spec, parse(format("{`TILE`: 64, `UNROLL`: %d}", unroll)),
                                         parse(format("{`n`: %d}", n)), NULL);
    Plan plan;
    Error error;
    return plan_make(spec, kind, &variables, &plan, &error)
               ? keep(json_to_line(keep_json(plan_to_json(&plan))))
               : format("%s", error.message);
}

TEST(what_a_formula_chooses_is_held_to_the_same_rules) {
    Spec *spec = saxpy_spec(choosing_changes);
    expect_text(plan_text(spec, PROGRAM_KERNEL, 3, 1), "{\"tensor\": \"t\", \"box\": [16]");
    expect_text(plan_text(spec, PROGRAM_KERNEL, 3, 1),
                "\"t\": {\"type\": \"i32\", \"shape\": [16384]}");
    expect_text(plan_text(spec, PROGRAM_KERNEL, 3, 2), "\"shape\": [16385]}");
    expect_text(plan_text(spec, PROGRAM_KERNEL, 4, 1),
                "m.tensor: the box needs 2 items, like the shape of \"grid\"");
    expect_text(plan_text(spec, PROGRAM_KERNEL, 5, 1), "in \"pick\": unknown tensor \"nothing\"");
    expect_text(plan_text(spec, PROGRAM_KERNEL, 11, 1),
                "tensors.x: the fill's \"high\" must be above");
    expect_text(plan_text(spec, PROGRAM_REFERENCE, 1, 1),
                "arguments[0].tensor: the reference cannot take \"s\"");
    expect_text(plan_text(spec, PROGRAM_REFERENCE, 2, 1), "\"arguments\": [{\"tensor\": \"o\"}]");
    expect_text(plan_text(spec, PROGRAM_FILL, 2, 1), "cannot take the output \"o\"");
    expect_text(plan_text(spec, PROGRAM_FILL, 3, 1), "cannot take the table \"t\"");
    spec_free(spec);
}

RUN_TESTS(T(a_fault_names_its_line_column_and_path), T(text_that_is_not_json_gets_a_hint),
          T(a_byte_order_mark_and_windows_lines_are_read),
          T(faulty_specs_are_refused_with_their_cause), T(the_first_architecture_that_fits_applies),
          T(a_plan_evaluates_every_formula), T(what_a_formula_chooses_is_held_to_the_same_rules))
