// Kernels that are shared libraries with host code: run on the CPU, and built for a GPU.
#include "core/plan/recipe.h"
#include "tests/support/needs.h"
#include "tests/support/own_kernels.h"
#include "workers/toolchains/host/library.h"

static const char fixture[] = "tests/fixtures/host";

TEST(each_step_may_fail_and_costs_one_trial) {
    need_quiet_machine();
    const char *kernel = variant_of(
        fixture,
        "{`parameters`: {`WAY`: [`plain`, `slow_to_prepare`, `declines`, "
        "`declines_silently`, `fails`, `overruns`, `greedy`, `crashes`, `hangs`, `typo`]}}");
    succeed("tune", kernel, "--name", "ways", "--timeout", "3");
    json_t *rows = results_of("ways"), *plain = expect_way(rows, "plain", "ok", "");
    assert_int_equal(json_integer_value(detail(plain, "workspace_bytes")), 600);
    assert_true(json_number_at(expect_way(rows, "slow_to_prepare", "ok", ""), "ms") < 100);
    expect_way(rows, "declines", "launch_error",
               "staged declined: the tile does not divide the rows");
    expect_way(rows, "declines_silently", "launch_error", "staged declined, with 7");
    expect_way(rows, "fails", "launch_error", "staged failed: no such algorithm");
    expect_way(rows, "overruns", "wrong", "wrote outside its workspace");
    expect_way(rows, "greedy", "launch_error", "the workspace: could not allocate");
    expect_way(rows, "crashes", "crash", "SIGABRT");
    expect_way(rows, "hangs", "timeout", "");
    expect_way(rows, "typo", "compile_error", "typo");
}

TEST(every_prepare_is_released_even_if_it_declined) {
    const char *log = write_file("steps.log", "");
    set_variable("STEP_LOG", log);
    succeed("tune", variant_of(fixture, "{`parameters`: {`WAY`: [`plain`, `declines`]}}"),
            "--no-transfer");
    const char *steps = read_file(log);
    assert_true(strlen(steps) >= 4);
    for (size_t i = 0; steps[i]; i += 2)
        expect(string_starts_with(steps + i, "()"), "the steps were %s", steps);
}

TEST(a_command_gets_parameters_and_its_files_are_pinned_and_cached) {
    const char *kernel = variant_of(fixture, "{`parameters`: {`LEVEL`: [1, 2]}}");
    succeed("tune", kernel, "--name", "first", "--no-transfer");
    json_t *second_level = row_with(results_of("first"), "{`LEVEL`: 2}");
    assert_string_equal(json_string_value(detail(second_level, "compiler_log")),
                        "optimising at level 2");
    succeed("tune", kernel, "--name", "again", "--no-transfer");
    assert_true(json_is_true(detail(row_with(results_of("again"), "{`LEVEL`: 2}"), "cached")));

    const char *header = sandbox("staged.h");
    succeed("export", "first", "-o", header);
    succeed("check", header, kernel);
    succeed("release", "staged-1", "first");
    expect_text(succeed("export", "first", "--format=json").out, "\"workspace_bytes\": 600");
    expect_refusal(tiletune("export", "first", "--format=library", "-o", sandbox("library.h")), 2,
                   "has host code");

    const char *script = format("%s/build.sh", kernel);
    write_file(script, format("%s\n", read_file(script)));
    expect_refusal(tiletune("tune", kernel, "--name", "first"), 2, "\"build.sh\" has changed");
    expect_text(expect_status(tiletune("check", header, kernel), 1).err, "build.sh");
}

TEST(a_missing_function_is_not_taken_from_the_c_library) {
    const char *kernel =
        variant_of(fixture, "{`launches`: [{`function`: `abort`, `arguments`: []}]}");
    expect_status(tiletune("tune", kernel, "--name", "missing"), 1);
    expect_way(results_of("missing"), "plain", "launch_error",
               "exports no function \"abort\"; declare it with TILETUNE_EXPORT");
}

TEST(faulty_builds_are_refused_by_place) {
    static const char *const cases[][2] = {
        {"{`build`: `make`}", "build: expected \"nvcc\", \"nvcc-cubin\", or a command"},
        {"{`build`: `nvcc`}", "nvcc builds only CUDA kernels"},
        {"{`build`: [`make`]}", "must write the shared library to {output}"},
        {"{`build`: [`cc`, `-o`, `{ouput}`]}",
         "build[2]: unknown placeholder \"ouput\"; did you mean"},
        {"{`reference`: {`build`: [`cc`, `-O{LEVEL}`, `{output}`]}}",
         "unknown placeholder \"LEVEL\""},
        {"{`launches`: [{`function`: `f`, `arguments`: [{`struct`: [`x`]}]}]}",
         "makes its own structs"},
        {"{`language`: `cuda`, `launches`: [{`function`: `f`, `arguments`: [], `grid`: [1]}]}",
         "\"grid\""},
        {"{`device`: `cpu`}", "device: is only for Python kernels"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("space", variant_of(fixture, cases[i][0])), 2, cases[i][1]);
    expect_refusal(tiletune("compile", variant_of(fixture, "{`files`: [`gone.sh`]}")), 2,
                   "gone.sh");
    expect_refusal(tiletune("compile", variant_of(fixture, "{`build`: [`true`, `{output}`]}")), 1,
                   "wrote nothing to {output}");
    expect_refusal(tiletune("compile", variant_of(fixture, "{`build`: [`no-such`, `{output}`]}")),
                   3, "could not run \"no-such\"");
}

TEST(a_shell_keeps_its_own_braces) {
    succeed("compile",
            variant_of(fixture, "{`build`: [`sh`, `-c`, `${CC_OF_NOBODY:-cc}${NOTHING} -shared "
                                "-fPIC {source} -o {output} {options}`]}"));
}

// The steps before the launch need no GPU, so the library that nvcc built can answer them here.
static void *bind_paged_attention(Recipe *recipe, const char *config, const char *shape) {
    Error error;
    static Project project; // the recipe borrows it
    Package *package = package_load("examples/paged_attention/kernel.json", &error);
    Device device;
    expect(
        package && device_for_arch("sm_80", &device, &error) &&
            project_open(&project, package, &device, &error) &&
            recipe_make(recipe, &project, PROGRAM_KERNEL, parse(config), parse(shape), 0, &error),
        "%s", error.message);
    void *tensors[MOST_TENSORS] = {0};
    void *executable =
        host_library_loader.bind(sandbox("decode.so"), &recipe->plan, PHASE_RUN, tensors, &error);
    expect(executable, "%s", error.message);
    return executable;
}

TEST(nvcc_builds_the_paged_attention_example) {
    need_nvcc();
    use_new_home("a home, with spaces");
    const char *kernel = "examples/paged_attention";
    json_t *report = output_json(
        succeed("compile", kernel, "--arch=sm_80", "--json", "-o", sandbox("decode.so")));
    expect_text(json_text_at(report, "compiler"), "nvcc ");
    assert_in_range(json_integer_at(report, "registers"), 1, 255);
    succeed("compile", kernel, "--arch=sm_80", "--program=fill");
    succeed("compile", kernel, "--arch=sm_80", "--program=reference");

    static Recipe recipe;
    void *executable =
        bind_paged_attention(&recipe, "{`WARPS`: 4, `TOKENS_IN_FLIGHT`: 2, `PARTS`: 8}",
                             "{`batch`: 3, `heads`: 4, `kv_heads`: 2, `longest`: 100, `page`: 16}");
    assert_int_equal(host_library_loader.workspace_bytes(executable),
                     sizeof(float) * 130 * 3 * 4 * 8);
    Error error;
    assert_false(host_library_loader.prepare(executable, &recipe, NULL, &error));
    assert_string_equal(error.message, "decode declined: there are more parts than pages");
    host_library_loader.unbind(executable);

    set_variable("TILETUNE_NVCC", sandbox("absent"));
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80"), 3, "there is no program");
}

TEST(nvcc_builds_the_cutlass_example_and_its_cublas_reference) {
    const char *kernel = cutlass_example("{}");
    use_lasting_compile_cache();
    json_t *report =
        output_json(succeed("compile", kernel, "--arch=sm_90a", "--json", "--compile-timeout=15m"));
    assert_in_range(json_integer_at(report, "registers"), 100, 255);
    assert_true(json_is_false(json_object_get(report, "wgmma_serialized")));
    succeed("compile", kernel, "--arch=sm_90a", "--program=reference");
    expect_refusal(
        tiletune("compile", variant_of(kernel, "{`include_dirs`: null}"), "--arch=sm_90a"), 1,
        "pip install --no-deps --target nvidia");
}

RUN_TESTS(T(each_step_may_fail_and_costs_one_trial),
          T(every_prepare_is_released_even_if_it_declined),
          T(a_command_gets_parameters_and_its_files_are_pinned_and_cached),
          T(a_missing_function_is_not_taken_from_the_c_library),
          T(faulty_builds_are_refused_by_place), T(a_shell_keeps_its_own_braces),
          T(nvcc_builds_the_paged_attention_example),
          T(nvcc_builds_the_cutlass_example_and_its_cublas_reference))
