// What can be tested of a CUDA library with no GPU: that it asks the driver for the very launches
// that the tuner would make. tests/gpu/library_test.c runs one.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tests/support/specs.h"

static const char exact[] = "CLUSTER=2,PERSISTENT=1", routed[] = "LOW=int8_fp8,LAYOUT=calibrated";
static const json_int_t WORKSPACE = 1LL << 50;

static void store_attention(void) {
    made_start("kernels/attention", "gpus");
    Target *target = made_target("H100", 90, 132, "");
    json_t *table = parse("{`calibration`: {`type`: `u32`, `shape`: [32], `values`: []}}");
    for (int head = 0; head < 32; head++)
        json_array_append_new(json_object_get(json_object_get(table, "calibration"), "values"),
                              json_integer(100 + head));
    trial_note(&made_row(target, routed, 1, 0.01)->trial, "tables", json_incref(table));
    made_row(target, exact, 2, 1e-4);
    made_row(made_target("H100", 90, 132, "dtype=bf16,int8_cache=1"), exact, 2, 1e-3);
    made_row(made_target("A100", 80, 108, ""), "", 5, 1e-4);
    made_store();
}

// From a release, with no compiler and no cache to be had.
static void build_once(void) {
    const char *include = cuda_include();
    if (is_file(sandbox("launch")))
        return;
    store_attention();
    succeed("release", "v1", "gpus");
    folder_remove(sandbox("home/cache"));
    const char *nvrtc = getenv("TILETUNE_NVRTC") ? format("%s", getenv("TILETUNE_NVRTC")) : "";
    set_variable("TILETUNE_NVRTC", sandbox("absent.so"));
    const char *header = sandbox("attention_tuned.h");
    expect_refusal(tiletune("export", "gpus", "--format=library", "-o", header), 3,
                   "NVRTC was not");
    succeed("export", "--release=v1", "--format=library", "-o", header);
    set_variable("TILETUNE_NVRTC", nvrtc);
    expect_status(run_program("cc", "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow",
                              "-pedantic", "-Werror", "-O2", "-c", sandbox("attention_tuned.c"),
                              "-o", sandbox("tuned.o")),
                  0);
    expect_status(run_program("cc", "-D_GNU_SOURCE", "-fsanitize=address,undefined", "-I", include,
                              "-I", sandbox(""), "tests/fixtures/export/launch_attention.c",
                              "tests/fixtures/export/recording_driver.c",
                              sandbox("attention_tuned.c"), "-o", sandbox("launch")),
                  0);
}

typedef struct {
    int batch, heads, length, int8_cache;
    const char *dtype;
    double max_error;
} Call;

static json_t *launch(const char *gpu, Call call) {
    set_variable("GPU", gpu);
    set_variable("CUBIN", sandbox("launched.cubin"));
    Run run = run_program(sandbox("launch"), format("%d", call.batch), format("%d", call.heads),
                          format("%d", call.length), call.dtype, format("%d", call.int8_cache),
                          format("%g", call.max_error));
    json_t *lines = keep_json(json_array());
    for (const char *line = expect_status(run, 0).out; *line; line = strchr(line, '\n') + 1)
        assert_int_equal(
            json_array_append_new(lines, json_loads(line, JSON_DISABLE_EOF_CHECK, NULL)), 0);
    return lines;
}

static json_int_t last_number(const json_t *lines, const char *key) {
    return json_integer_at(json_array_get(lines, json_array_size(lines) - 1), key);
}

static size_t bytes_of(const json_t *tensor) {
    size_t bytes =
        (size_t)type_size((ElementType)names_find(type_names, json_text_at(tensor, "type")));
    for (size_t i = 0; i < json_array_size(json_object_get(tensor, "shape")); i++)
        bytes *= (size_t)json_integer_value(json_array_get(json_object_get(tensor, "shape"), i));
    return bytes;
}

static bool launches_take(const json_t *plan, const char *tensor) {
    AUTO_FREE char *launches = json_to_line(json_object_get(plan, "launches"));
    return strstr(launches, format("\"tensor\": \"%s\"", tensor));
}

// Scratch lies in the workspace in the spec's order. Its end is under the key "".
static json_t *addresses_of(const json_t *plan, json_int_t table) {
    json_t *addresses = keep_json(json_object()), *tensor;
    json_int_t callers = 0, scratch = WORKSPACE;
    const char *name;
    Error error;
    Package *package = package_load("kernels/attention/kernel.json", &error);
    expect_done(package);
    json_t *tensors = json_object_get(package->spec->document, "tensors");
    json_object_foreach (tensors, name, tensor) {
        const char *role = json_text_at(tensor, "role");
        bool is_scratch = string_equal(role, "scratch");
        json_object_set_new(addresses, name,
                            json_integer(is_scratch                    ? scratch
                                         : string_equal(role, "table") ? table
                                                                       : ++callers << 40));
        if (is_scratch && launches_take(plan, name))
            scratch +=
                (json_int_t)(bytes_of(json_object_get(json_object_get(plan, "tensors"), name)) +
                             255) /
                256 * 256;
    }
    package_free(package);
    json_object_set_new(addresses, "", json_integer(scratch));
    return addresses;
}

static size_t size_of(const json_t *argument) {
    if (json_object_get(argument, "struct"))
        return (size_t)json_integer_at(argument, "bytes");
    int type = names_find(type_names, json_text_at(argument, "type"));
    return json_object_get(argument, "box") ? 128
           : type < 0                       ? 8
                                            : (size_t)type_size((ElementType)type);
}

static json_t *as_recorded(const json_t *argument, const json_t *plan, const json_t *addresses) {
    const char *name = json_text_at(argument, "tensor");
    json_t *tensor = json_object_get(json_object_get(plan, "tensors"), name);
    json_t *layout = json_object_get(tensor, "layout"),
           *fields = json_object_get(argument, "struct");
    if (fields) { // attention's have no padding, and are recorded in words of 32 bits
        json_t *words = json_array();
        for (size_t i = 0; i < json_array_size(fields); i++) {
            json_auto_t *field = as_recorded(json_array_get(fields, i), plan, addresses);
            for (size_t bit = 0; bit < 8 * size_of(json_array_get(fields, i)); bit += 32)
                json_array_append_new(words,
                                      json_integer((int32_t)(json_integer_value(field) >> bit)));
        }
        return words;
    }
    if (json_object_get(argument, "box"))
        return json_pack("{sO sO sO si sO sO}", "shape", json_object_get(layout, "shape"), "box",
                         json_object_get(argument, "box"), "type", json_object_get(tensor, "type"),
                         "element", 2, "swizzle", json_object_get(argument, "swizzle"), "address",
                         json_object_get(addresses, name));
    if (*name)
        return json_incref(json_object_get(addresses, name));
    ElementType type = (ElementType)names_find(type_names, json_text_at(argument, "type"));
    return json_integer((json_int_t)element_encode(type, json_number_at(argument, "value")));
}

static void expect_the_tuners_launches(const char *gpu, const char *arch, Call call,
                                       const char *config) {
    json_t *plan =
        output_json(succeed("compile", "attention", "--json", "--arch", arch, "--config", config,
                            "-o", sandbox("compiled.cubin"), "--shape",
                            format("batch=%d,heads=%d,length=%d,dtype=%s,int8_cache=%d", call.batch,
                                   call.heads, call.length, call.dtype, call.int8_cache)));
    json_t *launches = json_object_get(plan, "launches"), *planned, *argument;
    size_t index, position;
    AUTO_TEXT Text sizes = {0};
    json_array_foreach (launches, index, planned) {
        json_array_foreach (json_object_get(planned, "arguments"), position, argument)
            text_printf(&sizes, "%zu ", size_of(argument));
        text_add(&sizes, "0 ");
    }
    set_variable("SIZES", sizes.bytes);
    json_t *lines = launch(gpu, call), *upload = json_array_get(lines, 0);
    assert_int_equal(last_number(lines, "status"), 0);
    assert_true(json_integer_at(upload, "bytes") == 128 && json_integer_at(upload, "last") == 131);
    assert_int_equal(json_array_size(lines), json_array_size(launches) + 2);
    json_t *addresses = addresses_of(plan, json_integer_at(upload, "uploaded"));
    assert_int_equal(WORKSPACE + last_number(lines, "workspace"), json_integer_at(addresses, ""));
    json_array_foreach (launches, index, planned) {
        json_auto_t *expected = json_deep_copy(planned);
        json_object_set_new(expected, "stream", json_integer(77));
        json_array_foreach (json_object_get(planned, "arguments"), position, argument)
            json_array_set_new(json_object_get(expected, "arguments"), position,
                               as_recorded(argument, plan, addresses));
        expect(json_equal(expected, json_array_get(lines, index + 1)), "expected\n%s\nand got\n%s",
               keep(json_to_line(expected)), keep(json_to_line(json_array_get(lines, index + 1))));
    }
    expect_status(run_program("cmp", sandbox("launched.cubin"), sandbox("compiled.cubin")), 0);
}

TEST(a_library_makes_the_launches_that_the_tuner_would) {
    build_once();
    const char *h100 = "90 132 H100";
    expect_the_tuners_launches(h100, "sm_90a", (Call){1, 32, 8192, 0, "f16", 0.1}, routed);
    expect_the_tuners_launches(h100, "sm_90a", (Call){1, 32, 77, 0, "f16", 1e-3}, exact);
    // The calibration is for the tuned shape alone.
    expect_the_tuners_launches(h100, "sm_90a", (Call){3, 32, 1531, 0, "f16", 0.1}, exact);
    expect_the_tuners_launches(h100, "sm_90a", (Call){2, 16, 5000, 0, "f16", 0.1}, exact);
    expect_the_tuners_launches(h100, "sm_90a", (Call){1, 8, 999, 1, "bf16", 0.1}, exact);
    expect_the_tuners_launches("80 108 A100", "sm_80", (Call){1, 8, 300, 0, "f16", 0.1},
                               "STAGES=2");
}

TEST(a_library_launches_nothing_that_it_lacks) {
    build_once();
    Call tuned = {1, 32, 8192, 0, "f16", 0.1};
    assert_int_equal(last_number(launch("89 128 L40", tuned), "status"), -1);
    const Call refused[] = {{1, 32, 8192, 0, "bf16", 0.1},
                            {1, 30, 8192, 0, "f16", 0.1},
                            {1, 32, 8192, 0, "f16", 1e-9},
                            {1, 32, 0, 0, "f16", 0.1}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        json_t *lines = launch("90 132 H100", refused[i]);
        assert_int_equal(last_number(lines, "status"), refused[i].length ? -1 : 0); // no work
        assert_int_equal(json_array_size(lines), 2);
    }
}

TEST(a_misaligned_tensor_is_refused) {
    build_once();
    set_variable("SIZES", "0 0 0 0 0 0 0 0");
    for (const char *const *shift = NAMES("2", "8", "16"); *shift; shift++) {
        bool aligned = string_equal(*shift, "16");
        set_variable("SHIFT", *shift);
        json_t *lines = launch("90 132 H100", (Call){1, 32, 8192, 0, "f16", 0.1});
        set_variable("SHIFT", "0");
        assert_int_equal(last_number(lines, "status"), aligned ? 0 : -5);
        assert_true((json_array_size(lines) > 2) == aligned);
    }
}

TEST(a_driver_older_than_the_compiler_is_named_before_anything_is_loaded) {
    build_once();
    const char *compiler =
        json_text_at(json_array_get(results_of("gpus"), 0), "compiler") + strlen("NVRTC ");
    long needed = 1000 * strtol(compiler, NULL, 10);
    expect_text(read_file(sandbox("attention_tuned.h")),
                format("attention_least_cuda_version = %ld ", needed));
    set_variable("SIZES", "0 0 0 0 0 0 0 0");
    Call call = {1, 32, 8192, 0, "f16", 0.1};
    set_variable("DRIVER", format("%ld", needed - 910));
    json_t *lines = launch("90 132 H100", call);
    assert_int_equal(last_number(lines, "status"), -7);
    assert_int_equal(json_array_size(lines), 1);
    set_variable("DRIVER", format("%ld", needed));
    assert_int_equal(last_number(launch("90 132 H100", call), "status"), 0);
    assert_int_equal(device_least_cuda_version(&(Device){.compiler = "NVRTC 12.8.93"}), 12000);
    assert_int_equal(device_least_cuda_version(&(Device){.compiler = "NVRTC 11.8"}), 12000);
}

TEST(the_example_links_with_the_driver_alone) {
    build_once();
    const char *include = cuda_include();
    expect_status(run_program("cc", "-Wall", "-Wextra", "-Werror", "-I", include, "-I", sandbox(""),
                              "examples/attention_library/gpu.c", sandbox("tuned.o"),
                              cuda_stubs_option(), "-lcuda", "-lm", "-o", sandbox("example")),
                  0);
    const char *header = sandbox("attention_tuned.h");
    Run run = succeed("check", header, "attention",
                      "--flags=-gencode arch=compute_90a,code=sm_90a -O1 --use_fast_math");
    expect_text(run.err, "does not compile for sm_80");
    expect_text(run.err, "use_fast_math");
    expect_no_text(run.err, "sm_90a");
    expect_no_text(run.err, "-O1");
}

TEST(cmake_checks_with_nvcc_and_the_targets_architectures) {
    build_once();
    need_program("nvcc");
    write_file("project/use.cu", "#include \"tuned.h\"\n");
    write_file("project/CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.20)\nproject(use CUDA)\n"
               "find_package(tiletune REQUIRED)\nadd_library(use OBJECT use.cu)\n"
               "tiletune_fetch(use RELEASE v1 OUTPUT tuned.h)\n"
               "tiletune_check(use HEADER ${CMAKE_BINARY_DIR}/tuned.h KERNEL attention)\n");
    set_variable("MAKEFLAGS", "");
    expect_status(
        run_program("cmake", "-S", sandbox("project"), "-B", sandbox("built"),
                    "-DCMAKE_CUDA_ARCHITECTURES=80-real;90",
                    format("-DCMAKE_PREFIX_PATH=%s", keep(path_folder(tiletune_program())))),
        0);
    assert_string_equal(
        expect_status(run_program("cmake", "--build", sandbox("built")), 0).err,
        format("%s: warning: the build does not compile for sm_90a, which was tuned\n",
               sandbox("built/tuned.h")));
}

RUN_TESTS(T(cmake_checks_with_nvcc_and_the_targets_architectures),
          T(a_library_makes_the_launches_that_the_tuner_would),
          T(a_library_launches_nothing_that_it_lacks), T(a_misaligned_tensor_is_refused),
          T(a_driver_older_than_the_compiler_is_named_before_anything_is_loaded),
          T(the_example_links_with_the_driver_alone))
