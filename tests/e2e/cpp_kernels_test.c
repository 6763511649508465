// Templates, namespaces, structs and constants in CUDA, as far as they go with no GPU.
#include "core/device/cubin.h"
#include "core/plan/recipe.h"
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tuner/local/sanitizer.h"
#include "workers/backends/cuda/executable.h"
#include "workers/backends/cuda/gpu.h"

static const char fixture[] = "tests/fixtures/cpp";
#define SMOOTH_128 "_ZN7filters6smoothIfLi128ELb1EEEv6WindowIT_EPS2_"

static Text compiled(const char *kernel, const char *config) {
    cuda_include();
    succeed("compile", kernel, "--arch", "sm_80", "--config", config, "-o", sandbox("k.cubin"));
    Text cubin = {0};
    Error error;
    expect(file_read(sandbox("k.cubin"), "cubin", &cubin, &error), "%s", error.message);
    keep(cubin.bytes);
    return cubin;
}

static const char *kernel_in(Text cubin, const char *name) {
    Error error;
    char *symbol = cubin_find_kernel(&cubin, name, &error);
    return symbol ? keep(symbol) : format("%s", error.message);
}

static const char *with_source(const char *changes, const char *source) {
    const char *kernel = variant_of(fixture, changes);
    write_file(format("%s/smooth.cu", kernel), source);
    return kernel;
}

static const char *launching(const char *function) {
    return format("`reference`: `default`, `launches`: [{`function`: `%s`, `grid`: [`n`, 3], "
                  "`block`: [32], `arguments`: [`y`]}]",
                  function);
}

TEST(templates_and_plain_cpp_functions_are_found_by_name) {
    Text cubin = compiled(fixture, "TILE=128,DOUBLED=true");
    assert_string_equal(kernel_in(cubin, "filters::smooth<float, 128, true>"), SMOOTH_128);
    assert_string_equal(kernel_in(cubin, "exact"), "_Z5exactPfPKfS1_ii");
    expect_text(kernel_in(cubin, "exac"), "there is no such kernel");
    expect_text(kernel_in(cubin, "smooth"), "if it is in a namespace or a template, say so");
    for (size_t length = 0; length < 200; length++)
        expect_text(kernel_in((Text){cubin.bytes, length, 0}, "exact"), "no such kernel");
}

// By the rules in compute-sanitizer's help, whose filters see mangled names.
static bool sanitizer_watches(const char *kernel, const char *symbol) {
    Error error;
    Package *package = package_load(format("%s/kernel.json", kernel), &error);
    expect(package, "%s", error.message);
    json_t *command = keep_json(sanitizer_command(package->spec, "memcheck"));
    package_free(package);
    bool filters = false, is_included = false, is_excluded = false;
    AUTO_FREE const char **words = json_names(command);
    for (const char **word = words; word[1]; word++) {
        bool matches = string_equal(word[1], format("kne=%s", symbol)) ||
                       (string_starts_with(word[1], "kns=") && strstr(symbol, word[1] + 4));
        filters |= string_equal(*word, "--kernel-name");
        is_included |= string_equal(*word, "--kernel-name") && matches;
        is_excluded |= string_equal(*word, "--kernel-name-exclude") && matches;
    }
    return (is_included || !filters) && !is_excluded;
}

TEST(the_sanitizer_watches_kernels_however_they_are_named) {
    assert_true(sanitizer_watches(fixture, SMOOTH_128));
    assert_false(sanitizer_watches(fixture, "_Z5exactPfPKfS1_ii"));
    const char *named = variant_of(fixture, format("{%s}", launching("a::mark<b::c, TILE>")));
    assert_true(sanitizer_watches(named, "_ZN1a4markIN1b1cELi64EEEvPf"));
    const char *plain = variant_of(fixture, format("{%s}", launching("mark")));
    assert_true(sanitizer_watches(plain, "mark") && sanitizer_watches(plain, "_Z4markPf"));
    assert_false(sanitizer_watches(plain, "mark_reference"));
    for (const char *const *kernel = NAMES("examples/paged_attention", "examples/triton_matmul");
         *kernel; kernel++) {
        assert_true(sanitizer_watches(*kernel, "_Z11any_kernelPf"));
        assert_false(sanitizer_watches(*kernel, "tiletune_compare"));
    }
}

TEST(a_name_may_hold_macros_and_an_overload_is_refused) {
    const char *kernel =
        with_source(format("{%s}", launching("set<2 * TILE>")),
                    "template <int N> __global__ void set(float *y) { *y = N; }\n"
                    "__device__ __noinline__ float helper(float y) { return -y; }\n"
                    "__global__ void twice(float *y) { *y = helper(*y); }\n"
                    "__global__ void twice(int *y) {}\n");
    Text cubin = compiled(kernel, "TILE=128");
    assert_string_equal(kernel_in(cubin, "set<2 * TILE>"), "_Z3setILi256EEvPf");
    expect_text(kernel_in(cubin, "twice"), "several kernels have this name");
    expect_text(kernel_in(cubin, "helper"), "no such kernel");
    expect_refusal(tiletune("compile", variant_of(kernel, format("{%s}", launching("absent<1>"))),
                            "--arch", "sm_80"),
                   1, "identifier \"absent\" is undefined");
}

TEST(kernel_tuners_macros_are_there_if_asked_for) {
    const char *source =
        "static_assert(kernel_tuner == 1 && block_size_x == 32 && block_size_y == 1);\n"
        "static_assert(grid_size_x == 1000 && grid_size_y == 3);\n"
        "#ifdef loop_unroll_factor_k\n#error it is a macro\n#endif\n"
        "__global__ void sum(float *y) {\n"
        "#pragma unroll loop_unroll_factor_k\n"
        "    for (int k = 1; k < y[1]; k++) *y += y[k];\n"
        "    static_assert(__LINE__ == 9);\n}\n";
    const char *changes = format("%s, `parameters`: {`loop_unroll_factor_k`: [0, 1, 8]}, "
                                 "`default`: {`loop_unroll_factor_k`: 0}",
                                 launching("sum"));
    const char *kernel = with_source(format("{%s, `kernel_tuner_macros`: true}", changes), source);
    assert_true(compiled(kernel, "loop_unroll_factor_k=8").length >
                compiled(kernel, "loop_unroll_factor_k=1").length);
    json_t *report = output_json(succeed("compile", kernel, "--arch", "sm_80", "--json"));
    assert_int_equal(json_array_size(json_object_get(report, "warnings")), 0);
    expect_refusal(
        tiletune("compile", with_source(format("{%s}", changes), source), "--arch", "sm_80"), 1,
        "\"kernel_tuner\" is undefined");
}

// A driver that only takes notes.
static struct {
    const char *function, *variable;
    size_t room, copied;
    const void *from;
    int window[8];
} noted;

static DriverResult succeed_idly(void) {
    return 0;
}

static DriverResult give_large_limit(int *value, int attribute, int device) {
    (void)attribute, (void)device;
    *value = 1024;
    return 0;
}

static DriverResult describe_function(int *value, int attribute, DriverHandle function) {
    (void)function;
    *value = attribute == DRIVER_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return 0;
}

static DriverResult note_function(DriverHandle *function, DriverHandle module, const char *name) {
    *function = module;
    noted.function = format("%s", name);
    return 0;
}

static DriverResult note_variable(void **address, size_t *bytes, DriverHandle module,
                                  const char *name) {
    *address = module;
    *bytes = noted.room;
    noted.variable = format("%s", name);
    return 0;
}

static DriverResult note_copy(void *to, const void *from, size_t bytes, DriverHandle stream) {
    (void)to, (void)stream;
    noted.from = from;
    noted.copied = bytes;
    return 0;
}

static DriverResult note_launch(const DriverLaunch *launch, DriverHandle function, void **arguments,
                                void **extra) {
    (void)launch, (void)function, (void)extra;
    memcpy(noted.window, arguments[0], sizeof noted.window);
    return 0;
}

TEST(the_runner_packs_the_struct_and_copies_the_constant) {
    compiled(fixture, "TILE=128,DOUBLED=true");
    for (void **hook = (void **)&driver; hook < (void **)&driver.function_parameter; hook++)
        *hook = (void *)succeed_idly;
    driver.device_attribute = give_large_limit;
    driver.function_attribute = describe_function;
    driver.module_function = note_function;
    driver.module_variable = note_variable;
    driver.copy = note_copy;
    driver.launch = note_launch;
    Error error;
    Package *package = package_load(format("%s/kernel.json", fixture), &error);
    const Spec *spec = package->spec;
    Variables variables = variables_make(spec, parse("{`TILE`: 128, `DOUBLED`: true}"),
                                         json_array_get(spec->shapes, 0), NULL);
    Plan plan;
    assert_true(plan_make(spec, PROGRAM_KERNEL, &variables, &plan, &error));
    void *tensors[MOST_TENSORS] = {(void *)0x100, (void *)0x200, (void *)0x300};

    noted.room = 16;
    assert_null(cuda_bind(sandbox("k.cubin"), &plan, PHASE_RUN, tensors, &error));
    expect_text(error.message,
                "constant \"filters::taps\": it holds 16 bytes, but \"weights\" has 20");
    noted.room = 64;
    void *executable = cuda_bind(sandbox("k.cubin"), &plan, PHASE_RUN, tensors, &error);
    expect(executable && cuda_enqueue(executable, &error), "%s", error.message);
    assert_string_equal(noted.function, SMOOTH_128);
    assert_string_equal(noted.variable, "_ZN7filters4tapsE");
    assert_true(noted.from == tensors[1] && noted.copied == 20);
    assert_memory_equal(noted.window, ((int[]){0x3f000000, 0, 0x100, 0, 5, 1000, 3, 0}),
                        sizeof noted.window);
    cuda_unbind(executable);
    package_free(package);
}

// Each line as "wait1", "record1!" if external, "to" or "function", and "@" where the stream
// changes.
static const char *order_of(const char *printed) {
    Text text = {0};
    json_int_t stream = 0;
    for (const char *line = printed; *line == '{'; line = strchr(line, '\n') + 1) {
        json_t *call = keep_json(json_loads(line, JSON_DISABLE_EOF_CHECK, NULL));
        assert_non_null(call);
        const char *action = json_object_iter_key(json_object_iter(call));
        text_printf(&text, "%s%s", json_integer_at(call, "stream") == stream ? " " : "@", action);
        if (json_object_get(call, "external"))
            text_printf(&text, "%lld%s", json_integer_at(call, action),
                        json_integer_at(call, "external") ? "!" : "");
        stream = json_integer_at(call, "stream");
    }
    return keep(text_take(&text));
}

TEST(so_does_an_exported_library) {
    const char *include = cuda_include();
    made_start(fixture, "smooth");
    made_row(made_target("A100", 80, 108, ""), "TILE=128,DOUBLED=true", 1, 1e-7);
    made_store();
    succeed("export", "smooth", "--format=library", "-o", sandbox("smooth_tuned.h"));
    expect_status(run_program("cc", "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic",
                              "-Werror", "-fsyntax-only", sandbox("smooth_tuned.c")),
                  0);
    expect_status(run_program("cc", "-D_GNU_SOURCE", "-fsanitize=address,undefined", "-I", include,
                              "-I", sandbox(""), "tests/fixtures/export/launch_smooth.c",
                              "tests/fixtures/export/recording_driver.c", sandbox("smooth_tuned.c"),
                              "-o", sandbox("launch")),
                  0);
    set_variable("GPU", "80 108 A100");
    set_variable("CUBIN", sandbox("launched.cubin"));
    set_variable("SIZES", "32 8 0 32 8 0");
    const char *printed = run_program(sandbox("launch"), "7", "77").out;
    expect_text(printed, "{\"to\": 192, \"from\": 512, \"bytes\": 28, \"stream\": 77}\n"
                         "{\"function\": \"" SMOOTH_128 "\", \"grid\": [3, 1, 1]");
    expect_text(printed, "\"arguments\": [[1056964608, 0, 256, 0, 7, 300, 3, 0], 12288]}\n");
    expect_text(printed, "launched");
    printed = run_program(sandbox("launch"), "17", "77").out;
    expect_text(printed, "bad shape");
    expect_no_text(printed, "function");

    // Calls share the constants, so they take turns, in a graph too.
    assert_string_equal(
        order_of(expect_status(run_program(sandbox("launch"), "7", "1", "2"), 0).out),
        "@wait1 to function record1@wait1 to function record1");
    assert_string_equal(order_of(run_program(sandbox("launch"), "7", "101", "102").out),
                        "@wait1! to function record1! record2"
                        "@wait2 wait1! to function record1! record2");
}

TEST(a_device_variable_makes_calls_take_turns_too) {
    const char *include = cuda_include();
    const char *kernel =
        variant_of(fixture, "{`source`: `own.cu`, `launches`: [{`function`: `count`,"
                            " `grid`: 1, `block`: 1, `arguments`: [`y`]}]}");
    write_file(format("%s/own.cu", basename(kernel)),
               "__device__ unsigned done;\n"
               "__global__ void count(float *y) { *y = atomicInc(&done, TILE); }\n");
    made_start(kernel, "counts");
    made_row(made_target("A100", 80, 108, ""), "", 1, 1e-7);
    made_store();
    succeed("export", "counts", "--format=library", "-o", sandbox("smooth_tuned.h"));
    expect_status(run_program("cc", "-D_GNU_SOURCE", "-I", include, "-I", sandbox(""),
                              "tests/fixtures/export/launch_smooth.c",
                              "tests/fixtures/export/recording_driver.c", sandbox("smooth_tuned.c"),
                              "-o", sandbox("launch")),
                  0);
    set_variable("GPU", "80 108 A100");
    set_variable("CUBIN", sandbox("launched.cubin"));
    set_variable("SIZES", "8 0 8 0");
    assert_string_equal(order_of(run_program(sandbox("launch"), "7", "1", "2").out),
                        "@wait1 function record1@wait1 function record1");
}

TEST(faulty_launches_are_refused) {
    static const char *const cases[][2] = {
        {"`function`: `a; b`", "is not a name such as"},
        {"`function`: `a<1`", "is not a name such as"},
        {"`function`: `a<1>`, `template`: [2]", "has its template arguments already"},
        {"`function`: `a`, `constants`: {`c`: `y`}", "only an input or a table"},
        {"`function`: `a`, `constants`: {`c`: `x`}, `grid`: 1, `block`: 1, `arguments`: []},"
         "{`function`: `b`, `constants`: {`c`: `weights`}",
         "launches[1].constants.c: an earlier launch"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(
            tiletune(
                "space",
                variant_of(fixture,
                           format("{`launches`: [{%s, `grid`: 1, `block`: 1, `arguments`: []}]}",
                                  cases[i][0]))),
            2, cases[i][1]);
}

TEST(structs_are_aligned_as_asked) {
    static const char pattern[] =
        "{`launches`: [{`function`: `exact`, `grid`: 1, `block`: 1, `arguments`: "
        "[{`struct`: [{`u8`: 1}, {`struct`: [%s], `align`: %d}, {`u8`: 2}]}]}]}";
    expect_refusal(tiletune("space", variant_of(fixture, format(pattern, "`x`", 24))), 2,
                   "a power of two");
    expect_refusal(tiletune("space", variant_of(fixture, format(pattern, "", 16))), 2,
                   "needs a field");
    cuda_include();
    const char *kernel =
        with_source(format(pattern, "{`f32`: 0}", 16), "__global__ void exact() {}");
    json_t *report = output_json(succeed("compile", kernel, "--arch", "sm_80", "--json"));
    expect_text(
        keep(json_to_line(report)),
        "\"offset\": 16}, {\"type\": \"u8\", \"value\": 2, \"offset\": 32}], \"bytes\": 48}");
}

RUN_TESTS(T(templates_and_plain_cpp_functions_are_found_by_name),
          T(the_sanitizer_watches_kernels_however_they_are_named),
          T(a_name_may_hold_macros_and_an_overload_is_refused),
          T(kernel_tuners_macros_are_there_if_asked_for),
          T(the_runner_packs_the_struct_and_copies_the_constant), T(so_does_an_exported_library),
          T(a_device_variable_makes_calls_take_turns_too), T(faulty_launches_are_refused),
          T(structs_are_aligned_as_asked))
