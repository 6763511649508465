// Compiling a source as it is: its own constants, its log, and its launch.
#include "core/trial/trial.h"
#include "tests/support/needs.h"

static const char *spec_with(const char *source, const char *changes) {
    json_t *spec = parse(
        "{`format`: 1, `name`: `k`, `language`: `cuda`, `source`: `k.cu`, `shapes`: [{`n`: 8}],"
        " `parameters`: {`TILE`: [32, 64]}, `default`: {`TILE`: 32}, `reference`: `default`,"
        " `tensors`: {`y`: {`type`: `f32`, `shape`: [`n`], `role`: `output`}}, `max_error`: 0,"
        " `launches`: [{`function`: `k`, `grid`: [1], `block`: [32], `arguments`: [`y`]}]}");
    merge_patch(spec, parse(changes));
    write_file(format("kernel/%s", json_text_at(spec, "source")), source);
    return write_file("kernel/kernel.json", keep(json_to_line(spec)));
}

static const char *launched_with(const char *source, const char *keys) {
    json_t *launch = parse("{`function`: `k`, `grid`: [1], `block`: [32], `arguments`: [`y`]}");
    merge_patch(launch, parse(keys));
    return spec_with(source, format("{`launches`: [%s]}", keep(json_to_line(launch))));
}

TEST(a_parameter_replaces_a_constant_however_it_is_declared) {
    need_nvrtc();
    static const struct {
        const char *outside, *inside;
    } ways[] = {
        {"#define TILE 16 // rows\r\n", ""},
        {"#define TILE (4 * \\\n 4)\n", ""},
        {"#ifndef K_H\n#define K_H\nconstexpr unsigned SIDE = 2, TILE = SIDE * 8, X = 1;\n#endif\n",
         ""},
        {"namespace a { static const int TILE{16}; }\nusing a::TILE;\n", ""},
        {"enum { FIRST, TILE = 16 };\n", ""},
        {"template <int A, int B> constexpr int sum = A + B;\n", "constexpr int TILE = sum<8, 8>;"},
        {"#if __CUDA_ARCH__ >= 800\n#define TILE 16\n#else\n#define TILE 8\n#endif\n", ""},
        {"#if __CUDA_ARCH__ >= 800\nconstexpr int TILE = 16;\n#endif\n", ""},
        {"#ifndef TILE\nconstexpr int TILE = 16;\n#endif\n", ""},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const char *source = format(
            "%s__global__ void k(float *y) { %s\nstatic_assert(TILE == 64 && __LINE__ == %zu);}",
            ways[i].outside, ways[i].inside, occurrences(ways[i].outside, "\n") + 2);
        const char *spec = spec_with(source, "{}");
        succeed("compile", spec, "--arch=sm_80", "--config=TILE=64");
        assert_string_equal(read_file(sandbox("kernel/k.cu")), source);
    }
    succeed("compile", "--arch=sm_80",
            spec_with("#undef TILE\n#define TILE 16\n#define N 1\n"
                      "__global__ void k(float *y) { static_assert(TILE == 16 && N == 8); }\n",
                      "{`defines`: {`N`: `n`}}"));
}

// The reference shares the header, and keeps the header's own value.
TEST(a_replaced_constant_reaches_the_kernel_and_its_library_but_not_the_reference) {
    write_file("kernel/tile.h", "#pragma once\n#define TILE 64\n");
    write_file("kernel/r.c", "#include \"tile.h\"\nvoid r(float *y) { *y = TILE; }\n");
    const char *spec = spec_with(
        "#include \"tile.h\"\nstatic const int STEP = 1;\nvoid k(float *y) { *y = TILE * STEP; }\n",
        "{`language`: `c`, `source`: `k.c`, `shapes`: [{`n`: 1}], `check_shapes`: [{`n`: 1}],"
        " `parameters`: {`TILE`: [16, 32], `STEP`: [1, 2]}, `default`: {`STEP`: 2},"
        " `tensors`: {`y`: {`constant`: true}}, `launches`: [{`function`: `k`, `arguments`: "
        "[`y`]}],"
        " `reference`: {`source`: `r.c`, `launches`: [{`function`: `r`, `arguments`: [`y`]}]}}");
    succeed("tune", spec, "--name=fixed");
    json_t *rows = results_of("fixed");
    assert_string_equal(json_text_at(row_with(rows, "{`TILE`: 32, `STEP`: 2}"), "status"), "ok");
    assert_string_equal(json_text_at(row_with(rows, "{`TILE`: 32, `STEP`: 1}"), "status"),
                        "inaccurate");
    assert_string_equal(json_text_at(row_with(rows, "{`TILE`: 16, `STEP`: 2}"), "status"),
                        "inaccurate");
    succeed("export", "fixed", "--format=library", "-o", sandbox("k_tuned.h"));
    succeed("check", sandbox("k_tuned.h"), spec);
    const char *user = write_file(
        "use.c",
        "#include \"k_tuned.c\"\nint main(void) {\n"
        "static float y __attribute__((aligned(256))); k_library *library; k_open(&library);\n"
        "k_launch(library, &(k_tensors){&y}, (k_shape){1}, 0, 0, 0, 0); return y != 64; }\n");
    expect_status(run_program("cc", user, "-lm", "-o", sandbox("use")), 0);
    expect_status(run_program(sandbox("use")), 0);
}

TEST(a_long_log_is_cut_at_lines_and_keeps_its_first_error) {
    need_nvrtc();
    AUTO_TEXT Text source = {0};
    text_add(&source, "__global__ void k(float *y) {\n");
    for (int i = 0; i < 60; i++)
        text_printf(&source, "{ int unused_%d; }\n", i);
    for (int i = 0; i < 60; i++)
        text_printf(&source, "y[0] = missing_%d;\n", i);
    text_add(&source, "}\n");
    Run run = tiletune("compile", spec_with(source.bytes, "{}"), "--arch=sm_80");
    expect_refusal(run, 1, "k.cu(62): error: identifier \"missing_0\" is undefined");
    assert_int_equal(occurrences(run.err, " lines left out]\n"), 2);
    assert_true(strlen(run.err) < LONGEST_MESSAGE);
}

TEST(a_launch_is_checked_against_the_architecture_and_the_binary) {
    need_nvrtc();
    const char *source = "__global__ void __launch_bounds__(512) k(float *y) {\n"
                         "    __shared__ float s[256];\n"
                         "    s[threadIdx.x] = *y; __syncthreads(); *y = s[7];\n}\n";
    static const char *const cases[][3] = {
        {"sm_80", "{`block`: [64, 32]}", "the block has 2048 threads; the GPU allows 1024"},
        {"sm_80", "{`block`: [1, 1, 128]}", "128 threads in z; the GPU allows 64"},
        {"sm_80", "{`grid`: [1, 65536]}", "65536 blocks in y; the GPU allows 65535"},
        {"sm_80", "{`block`: [513]}", "or its launch bounds, allow 512"},
        {"sm_80", "{`grid`: [2], `cluster`: [2]}", "the cluster has 2 blocks; the GPU allows 1"},
        {"sm_86", "{`shared`: `98 * 1024 + 1`}",
         "101377 bytes of shared memory; the GPU allows 101376"},
        {"sm_90a", "{`shared`: `226 * 1024 + 1`}", "232449 bytes of shared memory"},
        {"sm_90a", "{`shared`: `226 * 1024`, `block`: [512], `grid`: [2], `cluster`: [2]}", NULL},
        {"sm_100", "{`shared`: `226 * 1024`}", NULL},
        {"sm_86", "{`shared`: `98 * 1024`}", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Run run = tiletune("compile", launched_with(source, cases[i][1]), "--arch", cases[i][0]);
        if (cases[i][2])
            expect_refusal(run, 1, cases[i][2]);
        else
            expect_status(run, 0);
    }
    expect_text(
        succeed("compile", launched_with(source, "{`arguments`: [`y`, `y`]}"), "--arch=sm_80").out,
        "it takes 1 arguments, but the spec gives 2");
    expect_text(
        succeed("compile", launched_with(source, "{`arguments`: [{`i32`: 1}]}"), "--arch=sm_80")
            .out,
        "argument 1 takes 8 bytes, but the spec gives 4");
    const char *greedy = "__global__ void k(volatile float *y) { float r[100];\n"
                         "#pragma unroll\nfor (int i = 0; i < 100; i++) r[i] = y[i];\n"
                         "#pragma unroll\nfor (int i = 0; i < 100; i++) y[i] = r[99 - i]; }\n";
    expect_refusal(tiletune("compile", launched_with(greedy, "{`block`: [1024]}"), "--arch=sm_80"),
                   1, "registers a thread, or its launch bounds, allow 512");
}

TEST(sm_90_takes_the_variant_for_sm_90a) {
    need_nvrtc();
    const char *spec =
        spec_with("__global__ void k(float *y) { asm volatile(\"wgmma.fence.sync.aligned;\"); }\n",
                  "{`architectures`: {`sm_90a`: {}}}");
    expect_text(succeed("compile", spec, "--arch=sm_90").out, "for sm_90a");
}

RUN_TESTS(T(a_parameter_replaces_a_constant_however_it_is_declared),
          T(a_replaced_constant_reaches_the_kernel_and_its_library_but_not_the_reference),
          T(a_long_log_is_cut_at_lines_and_keeps_its_first_error),
          T(a_launch_is_checked_against_the_architecture_and_the_binary),
          T(sm_90_takes_the_variant_for_sm_90a))
