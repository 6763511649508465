// What each part of a T1 file becomes, and what is refused.
#include <unistd.h>

#include "core/package/package.h"
#include "tests/support/harness.h"
#include "tests/support/needs.h"

// A copy of a fixture, with `changes` merged in.
static const char *changed(const char *name, const char *changes) {
    json_t *t1 = parse(read_file(format("tests/fixtures/t1/%s.json", name)));
    merge_patch(t1, parse(changes));
    write_file(format("t1/%s.cu", name), read_file(format("tests/fixtures/t1/%s.cu", name)));
    return write_file("t1/file.json", keep(json_to_line(t1)));
}

static const char *with_kernel(const char *name, const char *members) {
    return changed(name, format("{`KernelSpecification`: {%s}}", members));
}

// The argument comes second, after an output.
static const char *with_argument(const char *members) {
    return with_kernel("shift", format("`Arguments`: [{`Name`: `sum`, `Type`: `float`, `Size`: 4, "
                                       "`MemoryType`: `Vector`}, {%s}]",
                                       members));
}

static Spec *load(const char *path) {
    Error error;
    Spec *spec = spec_load(path, spec_parse_or_translate, &error);
    expect(spec, "%s", error.message);
    return spec;
}

static json_t *translated(const char *path) {
    Spec *spec = load(path);
    json_t *document = keep_json(json_incref(spec->document));
    spec_free(spec);
    return document;
}

static json_t *launch_of(const json_t *spec) {
    return json_array_get(json_object_get(spec, "launches"), 0);
}

static void expect_member(const json_t *object, const char *key, const char *wanted) {
    const json_t *member = json_object_get(object, key);
    expect(json_equal(member, json_array_get(parse(format("[%s]", wanted)), 0)), "%s is %s", key,
           member ? keep(json_to_line(member)) : "absent");
}

static void expect_refused(const char *path, const char *cause) {
    Error error;
    assert_null(spec_load(path, spec_parse_or_translate, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    expect_text(error.message, "file.json:1:");
    expect_text(error.message, with_quotes(cause));
}

TEST(kernel_tuners_dialect_takes_its_grid_from_the_problem_size) {
    json_t *spec = translated(changed("stencil", "{}"));
    expect_member(spec, "shapes", "[{`size_x`: 1000}]");
    expect_member(spec, "flags", "[`-std=c++11`]");
    expect_member(spec, "kernel_tuner_macros", "true");
    expect_member(spec, "default",
                  "{`block_size_x`: 64, `tile_size`: 1, `loop_unroll_factor_tile`: 0, `width`: 5}");
    expect_member(
        spec, "tensors",
        "{`output`: {`type`: `f32`, `shape`: [`size_x`], `role`: `inout`, `fill`: 0.0},"
        " `input`: {`type`: `f32`, `shape`: [`size_x + 5 - 1`], `role`: `input`, `fill`: `normal`},"
        " `weights`: {`type`: `f32`, `shape`: [5], `role`: `input`, `fill`: `normal`}}");
    expect_member(spec, "launches",
                  "[{`function`: `stencil`, `grid`: [`ceil_div(size_x, block_size_x * tile_size)`],"
                  " `block`: [`block_size_x`], `constants`: {`weights`: `weights`},"
                  " `arguments`: [`output`, `input`, `weights`, {`i32`: `size_x`},"
                  "  {`struct`: [{`f32`: 0.5}, {`f32`: 0.5}], `align`: 8}]}]");
    json_t *launch = launch_of(translated(with_kernel(
        "stencil",
        "`GridDivX`: null, `ProblemSize`: [9, 7, `width + 1`], `GridDivZ`: [2, `width - 3`]")));
    expect_member(
        launch, "grid",
        "[`ceil_div(size_x, block_size_x)`, `size_y`, `ceil_div(width + 1, 2 * (width - 3))`]");
    launch = launch_of(translated(with_kernel("shift", "`ProblemSize`: 64")));
    expect_member(launch, "block", "[256]");
    expect_member(launch, "grid", "[`size_x`]");
}

TEST(a_problem_size_is_fixed_unless_the_arguments_can_follow_it) {
    static const char *const cases[][2] = {
        {"`ProblemSize`: [1000]", ""},
        {"`ProblemSize`: [1000, 7]", ", `size_y == 7`"},
        {"`ProblemSize`: [1000, 1000]", ", `size_x == 1000`, `size_y == 1000`"},
        {"`Arguments`: [{`Type`: `float`, `MemoryType`: `Vector`, `Size`: `ProblemSize[0]`},"
         " {`Type`: `float`, `MemoryType`: `Vector`, `Size`: 1000}]",
         ", `size_x == 1000`"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_member(translated(with_kernel("stencil", cases[i][0])), "constraints",
                      format("[`loop_unroll_factor_tile <= tile_size`%s]", cases[i][1]));
}

TEST(ktts_dialect_counts_threads_or_blocks_and_has_right_values) {
    json_t *spec = translated(changed("shift", "{}"));
    assert_null(json_object_get(spec, "kernel_tuner_macros"));
    expect_member(spec, "max_error", "1e-6");
    expect_member(spec, "launches",
                  "[{`function`: `shift`, `grid`: [`ceil_div(1024, GROUP)`], `block`: [`GROUP`],"
                  " `shared`: `16 + (GROUP * 4)`, `constants`: {`offset`: `offset`},"
                  " `arguments`: [`a`, `sum`, {`f32`: 2}]}]");
    json_t *tensors = json_object_get(spec, "tensors");
    expect_member(tensors, "sum",
                  "{`type`: `f32`, `shape`: [1024], `role`: `output`, `expected`: `sum_expected`}");
    expect_member(json_object_get(tensors, "sum_expected"), "fill", "{`formula`: `2 * i + 3`}");
    expect_member(tensors, "offset", "{`type`: `f32`, `shape`: [1], `role`: `input`, `fill`: 3}");
    expect_member(launch_of(translated(with_kernel("shift", "`GlobalSizeType`: null"))), "grid",
                  "[1024]");
}

TEST(a_constant_reference_is_meant_and_indices_need_a_fill) {
    json_t *spec = translated(with_kernel(
        "shift",
        "`ReferenceArguments`: [{`TargetName`: `sum`, `FillType`: `Constant`, `FillValue`: 3}]"));
    expect_member(json_object_get(json_object_get(spec, "tensors"), "sum"), "constant", "true");
    expect_refused(
        with_argument(
            "`Type`: `int32`, `MemoryType`: `Vector`, `AccessType`: `ReadOnly`, `Size`: 3"),
        "needs a FillType or a FillValue");
}

TEST(each_type_and_fill_has_its_tensor) {
    static const struct {
        const char *argument, *tensor;
    } cases[] = {
        {"`Type`: `half4`, `FillType`: `Generator`, `DataSource`: `i % 2`",
         "`type`: `f16`, `shape`: [`3 * 4`], `fill`: {`formula`: `(i // 4) % 2`}"},
        {"`Type`: `uint64`, `FillType`: `Random`, `FillValue`: 9",
         "`type`: `u64`, `shape`: [3], `fill`: {`distribution`: `uniform`, `low`: 0, `high`: 9}"},
        {"`Type`: `bool`, `FillValue`: true", "`type`: `u8`, `shape`: [3], `fill`: 1"},
        {"`Type`: `custom`, `TypeSize`: 12, `FillType`: `BinaryRaw`, `DataSource`: `data.bin`",
         "`type`: `u8`, `shape`: [`3 * 12`], `fill`: {`file`: `../data.bin`, `raw`: `u8`}"}};
    write_file("data.bin", "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *spec = translated(with_argument(
            format("`Name`: `2 d`, `MemoryType`: `Vector`, `AccessType`: `ReadOnly`, `Size`: 3, %s",
                   cases[i].argument)));
        expect_member(json_object_get(spec, "tensors"), "_2_d",
                      format("{`role`: `input`, %s}", cases[i].tensor));
    }
}

TEST(a_default_that_breaks_a_condition_moves_to_one_that_does_not) {
    Spec *spec =
        load(changed("stencil", "{`ConfigurationSpace`: {`Conditions`: "
                                "[{`Expression`: `block_size_x < 64 and tile_size > 1`}]}}"));
    expect_member(spec->document, "default",
                  "{`block_size_x`: 32, `tile_size`: 4, `loop_unroll_factor_tile`: 0, `width`: 5}");
    expect_text(keep(json_to_line(spec->advice.notes)), "The defaults break a condition");
    spec_free(spec);
}

TEST(odd_entries_are_set_aside_by_name) {
    Spec *spec = load(changed(
        "shift",
        "{`ConfigurationSpace`: {`TuningParameters`: [{`Name`: `GROUP`, `Values`: `[32, 64] + [64, "
        "128]`, `Default`: 16}],"
        "  `Conditions`: [{`Expression`: ``}, {`Expression`: `GROUP > 32`}]},"
        " `KernelSpecification`: {`CompilerOptions`: [``, ` `, `-O3 -DA=1  -DB=x y`]},"
        " `Budget`: [{`Type`: `Energy`}, {`Type`: `ConfigurationCount`, `BudgetValue`: 4}]}"));
    expect_member(spec->document, "parameters", "{`GROUP`: [32, 64, 128]}");
    expect_member(spec->document, "constraints", "[`GROUP > 32`]");
    expect_member(spec->document, "default", "{`GROUP`: 64}");
    expect_member(spec->document, "flags", "[`-DA=1`, `-DB=x y`]");
    assert_int_equal(spec->advice.trials, 4);
    for (const char *const *note =
             NAMES("The values of GROUP have repeats", "Conditions[0].Expression is empty",
                   "Empty CompilerOptions", "The Default of GROUP, 16, is not among",
                   "Budget[0].Type: unknown budget");
         *note; note++)
        expect_text(keep(json_to_line(spec->advice.notes)), *note);
    spec_free(spec);
}

TEST(repeated_strings_are_set_aside_and_the_rest_stay_whole) {
    for (const char *const *values =
             NAMES("[`rows`, `columns`, `rows`]", "`['rows', 'columns'] + ['rows']`");
         *values; values++) {
        Spec *spec = load(changed(
            "shift",
            format("{`ConfigurationSpace`: {`TuningParameters`: [{`Name`: `GROUP`, `Values`: [32]},"
                   " {`Name`: `ORDER`, `Values`: %s, `Default`: `columns`}], `Conditions`: []}}",
                   *values)));
        expect_member(spec->document, "parameters",
                      "{`GROUP`: [32], `ORDER`: [`rows`, `columns`]}");
        expect_member(spec->document, "default", "{`GROUP`: 32, `ORDER`: `columns`}");
        spec_free(spec);
    }
}

TEST(the_search_and_the_budget_are_advice) {
    Spec *spec = load(changed("shift", "{}"));
    assert_string_equal(spec->advice.strategy, "exhaustive");
    assert_int_equal(spec->advice.trials, 3);
    spec_free(spec);
    spec = load(changed("shift",
                        "{`Search`: {`Name`: `MCMC`}, `Budget`: [{`Type`: `TuningDuration`, "
                        "`BudgetValue`: 90}, {`Type`: `ConfigurationCount`, `BudgetValue`: 4}]}"));
    assert_null(spec->advice.strategy);
    assert_true(spec->advice.seconds == 90 && spec->advice.trials == 4);
    expect_text(keep(json_to_line(spec->advice.notes)), "MCMC");
    spec_free(spec);
}

TEST(what_cannot_be_supported_is_refused_by_name) {
    for (const char *const *language = NAMES("Vulkan", "OpenCL", "Hypertuner"); *language;
         language++)
        expect_refused(with_kernel("shift", format("`Language`: `%s`", *language)),
                       format("KernelSpecification.Language: %s is not supported", *language));
    for (const char *const *fill = NAMES("Script", "BinaryHDF"); *fill; fill++)
        expect_refused(
            with_argument(format(
                "`Type`: `float`, `MemoryType`: `Vector`, `Size`: 1, `FillType`: `%s`", *fill)),
            format("Arguments[1].FillType: %s is not supported", *fill));
    static const char *const arguments[][2] = {
        {"`Type`: `half`, `MemoryType`: `Scalar`", "a scalar of type half is not supported"},
        {"`Type`: `float`, `MemoryType`: `Scalar`", "a scalar needs a FillValue"},
        {"`Type`: `flaot`, `MemoryType`: `Scalar`", "unknown type `flaot`"},
        {"`Type`: `custom`, `TypeSize`: 8, `MemoryType`: `Vector`", "must be ReadOnly"},
        {"`Name`: `sum`, `Type`: `float`, `MemoryType`: `Vector`, `Size`: 1", "`sum` is taken"},
        {"`Type`: `float`, `MemoryType`: `Vector`, `Size`: `GROUP`",
         "cannot depend on a parameter"},
        {"`Type`: `float`, `MemoryType`: `Vector`, `Size`: `ProblemSize[0]`", "has no item 0"},
        {"`Type`: `float`, `MemoryType`: `Vector`, `Size`: `(lambda: 1)()`",
         "Arguments[1].Size: in"}};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        expect_refused(with_argument(arguments[i][0]), arguments[i][1]);
    expect_refused(with_kernel("stencil", "`Arguments`: []"), "no vector that the kernel writes");
    expect_refused(with_kernel("shift", "`Arguments`: []"), "writes is named `sum`");
    expect_refused(with_kernel("shift", "`LocalSize`: {`X`: `GRUOP`}"), "LocalSize.X: in `GRUOP`");
    expect_refused(with_kernel("shift", "`KernelFile`: `lost.cu`"),
                   "KernelFile: `lost.cu` is not in the working folder, beside this file, or");
}

TEST(a_package_keeps_the_translation_and_needs_the_file_no_more) {
    const char *path = changed("stencil", "{}");
    Error error;
    Package *package = package_load(path, &error);
    expect(package, "%s", error.message);
    unlink(path);
    Package *stored = package_from_json(keep_json(package_to_json(package)), &error);
    expect(stored, "%s", error.message);
    assert_string_equal(package_digest(stored).hex, package_digest(package).hex);
    package_free(stored);
    package_free(package);
}

TEST(the_hubs_and_ktts_own_files_translate) {
    static const char *const files[][3] = {
        {"convolution_milo", "convolution_milo.cu",
         "[`ceil_div(size_x, block_size_x * tile_size_x)`, `ceil_div(size_y, block_size_y * "
         "tile_size_y)`]"},
        {"dedispersion_milo", "dedisp_milo/dedispersion.cu.hip",
         "[`ceil_div(size_x, block_size_x * tile_size_x)`, `ceil_div(size_y, block_size_y * "
         "tile_size_y)`,"
         " `ceil_div(size_z, block_size_z)`]"},
        {"ktt-coulomb", "CoulombSum3d.cu",
         "[`256 // WORK_GROUP_SIZE_X`, `256 // WORK_GROUP_SIZE_Y`, `256 // Z_ITERATIONS`]"},
        {"ktt-vector-add", "CudaKernel.cu", "[`1048576 // multiply_block_size`]"}};
    write_file("hub/Coulomb3d.bin", "");
    write_file("hub/ArgumentData.bin", "");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_file(format("hub/%s", files[i][1]), "");
        const char *text = read_file(outside_data(format("t1/%s.json", files[i][0])));
        expect_member(launch_of(translated(write_file("hub/file.json", text))), "grid",
                      files[i][2]);
    }
}

RUN_TESTS(T(kernel_tuners_dialect_takes_its_grid_from_the_problem_size),
          T(a_problem_size_is_fixed_unless_the_arguments_can_follow_it),
          T(ktts_dialect_counts_threads_or_blocks_and_has_right_values),
          T(a_constant_reference_is_meant_and_indices_need_a_fill),
          T(each_type_and_fill_has_its_tensor),
          T(a_default_that_breaks_a_condition_moves_to_one_that_does_not),
          T(the_search_and_the_budget_are_advice),
          T(repeated_strings_are_set_aside_and_the_rest_stay_whole),
          T(odd_entries_are_set_aside_by_name), T(what_cannot_be_supported_is_refused_by_name),
          T(a_package_keeps_the_translation_and_needs_the_file_no_more),
          T(the_hubs_and_ktts_own_files_translate))
