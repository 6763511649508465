// From a source or a T1 file to a spec that tunes.
#include "tests/support/drafts.h"
#include "tests/support/needs.h"

static json_t *drafted(const char *name, const char *source) {
    return output_json(succeed("init", write_file(name, source), "-o", "-"));
}

TEST(a_c_source_tunes_once_its_one_gap_is_filled) {
    const char *source =
        write_file("my kernel é/scale.c",
                   "\xef\xbb\xbf#include <stddef.h>\r\n#ifndef STEP\r\n#define STEP 4\r\n#endif\r\n"
                   "_Static_assert(STEP < 16, \"\");\r\n"
                   "typedef struct { double gain; size_t count; } Job;\r\n"
                   "static double twice(double x) { return 2 * x; }\r\n"
                   "void scale(double *out, double *in, const Job *job) {\r\n"
                   "    for (size_t first = 0; first < job->count; first += STEP)\r\n"
                   "        for (size_t i = first; i < first + STEP && i < job->count; i++)\r\n"
                   "            out[i] = twice(in[i]) * job->gain;\r\n}\r\n");
    const char *spec = sandbox("my kernel é/kernel.json");
    expect_text(succeed("init", source).err, "has 1 place left to fill in");
    expect_draft(
        parse(read_file(spec)),
        "{`source`: `scale.c`, `parameters`: {`STEP`: [1, 2, 4, 8, 16]}, `default`: {`STEP`: 4},"
        " `constraints`: [`STEP < 16`], `max_error`: 1e-10,"
        " `tensors`: {`out`: {`role`: `output`, `shape`: [`count`]}, `in`: {`role`: `input`}}}");
    expect_refusal(tiletune("tune", spec), 2, "shapes[0].count: the value of count");
    fill_in(spec, "{`shapes`: [{`count`: 1001}]}");
    expect_refusal(tiletune("init", source), 2, "exists; remove it");
    expect_text(read_file(spec), "1001");
    succeed("tune", spec, "--name", "scale");
    json_t *rows = results_of("scale");
    assert_int_equal(json_array_size(rows), 4);
    assert_string_equal(json_string_value(detail(row_with(rows, "{`STEP`: 8}"), "checked_against")),
                        "default");
}

TEST(a_template_with_a_struct_and_a_constant_compiles_from_another_folder) {
    const char *spec = sandbox("smooth.json");
    succeed("init", "tests/fixtures/cpp/smooth.cu", "--function", "smooth",
            "-Itests/fixtures/cpp/include", "-D", "UNUSED=1", "-o", spec);
    expect_draft(
        parse(read_file(spec)),
        "{`flags`: [`-DUNUSED=1`], `parameters`: {`TILE`: `?`, `DOUBLED`: [false, true]},"
        " `tensors`: {`x`: {`type`: `f32`, `role`: `input`}, `taps`: {`shape`: [16]}},"
        " `launches`: [{`function`: `filters::smooth`, `template`: [`'float'`, `TILE`, `DOUBLED`],"
        "  `constants`: {`filters::taps`: `taps`}, `grid`: `?`, `arguments`: [{`struct`: [{`f32`: "
        "0.71875},"
        "  `x`, {`struct`: [{`u8`: `taps`}, {`i32`: `length`}]}, {`i16`: `unused`}]}, `y`]}]}");
    json_t *launches = json_object_get(parse(read_file(spec)), "launches");
    merge_patch(json_array_get(launches, 0), parse("{`grid`: [1], `block`: [`TILE`]}"));
    fill_in(
        spec,
        format("{`shapes`: [{`taps`: 3, `length`: 9, `unused`: 0}], `parameters`: {`TILE`: [64]},"
               " `default`: {`TILE`: 64}, `tensors`: {`x`: {`shape`: [12]}, `y`: {`shape`: [9]}},"
               " `launches`: %s}",
               keep(json_to_line(launches))));
    cuda_include();
    succeed("compile", spec, "--arch", "sm_80");
}

TEST(the_manuals_first_kernel_has_the_two_gaps_that_it_says) {
    const char *start = strstr(read_file("docs/first-kernel.md"), "#ifndef");
    const char *source = format("%.*s", (int)(strstr(start, "```") - start), start);
    const char *spec = sandbox("first/kernel.json");
    expect_text(succeed("init", write_file("first/scale.cu", source)).err, "has 2 places left");
    json_t *launches = json_object_get(parse(read_file(spec)), "launches");
    merge_patch(json_array_get(launches, 0),
                parse("{`grid`: [`ceil_div(n, THREADS * PER_THREAD)`]}"));
    fill_in(spec,
            format("{`shapes`: [{`n`: 16777216}], `launches`: %s}", keep(json_to_line(launches))));
    cuda_include();
    succeed("compile", spec, "--arch", "sm_90a");
}

TEST(macros_are_found_in_both_branches_and_not_in_host_code) {
    need_nvrtc();
    Run run = succeed(
        "init",
        write_file("k.cu",
                   "namespace long_name {}\nnamespace alias = long_name;\n"
                   "#define SIDE 64\nconstexpr int WARP = 32;\n"
                   "static_assert(block_size_x % WARP == 0 && !(MODE & 1 == 1));\n"
                   "__global__ void k(float *y) {\n"
                   "    int by_two = 2, LOCAL = SIDE;\n"
                   "#if MODE == 3\n#elif use_shared\n    y[PAD] = 0;\n#endif\n"
                   "#ifdef DEBUG\n#endif\n#if CUDART_VERSION\n#endif\n#pragma unroll UNROLL\n"
                   "    for (int a_b = 0; a_b < LOCAL; a_b++) atomicAdd(y, by_two);\n}\n"
                   "__global__ void k_naive(float *y) {\n#if VERBOSE\n#endif\n}\n"),
        "-o", "-");
    json_t *draft = output_json(run);
    expect_draft(draft,
                 "{`kernel_tuner_macros`: true, `build`: null, `unordered_sums`: true,"
                 " `parameters`: {`MODE`: [0, 1, 3], `use_shared`: [0, 1], `UNROLL`: [1, 2, 4, 8],"
                 "  `block_size_x`: [32, 64, 128, 256, 512], `PAD`: `?`},"
                 " `constraints`: [`block_size_x % 32 == 0 and (not (MODE & 1))`],"
                 " `launches`: [{`function`: `k`, `block`: [`block_size_x`]}]}");
    assert_int_equal(json_object_size(json_object_get(draft, "parameters")), 5);
    expect_text(run.err, "fixes SIDE");
    expect_text(run.err, "DEBUG is only tested");
}

TEST(without_a_compiler_nothing_is_taken_for_an_open_macro) {
    set_variable("TILETUNE_NVRTC", "/absent");
    set_variable("TILETUNE_NVCC", "/absent");
    Run run = succeed("init", "-o", "-",
                      write_file("k.cu", "#include <stdio.h>\n#include \"lost.h\"\n"
                                         "__global__ void k(float *y) { y[FROM_LOST] = 0; }\n"));
    expect_draft(
        output_json(run),
        "{`build`: `nvcc-cubin`, `include_dirs`: [`?`], `parameters`: {`FROM_LOST`: null}}");
    expect_text(run.err, "No compiler could check the draft");
    expect_text(run.err, "lost.h, which k.cu:2 includes");
}

TEST(a_pointer_that_any_branch_or_reference_may_write_is_no_input) {
    set_variable("TILETUNE_NVCC", "/absent");
    expect_draft(
        drafted("k.cu",
                "__device__ void set(float &x) { x = 1; }\n__device__ float get(float x) { return "
                "x; }\n"
                "__global__ void k(float *out, float *debug, float *bound, float *passed, float "
                "*cast,\n"
                "                  float *bracketed, short *shifted, float *read, int i) {\n"
                "#if LAYOUT == 1\n out[i] = 1;\n#elif LAYOUT == 2\n out[-i] = 1;\n#endif\n"
                "#ifdef DEBUG\n debug[i] = 0;\n#endif\n"
                " float &r = bound[i]; set(passed[i]); reinterpret_cast<int &>(cast[i]) = 0;\n"
                " (bracketed[i]) = get(read[i]) + expf(read[0]); shifted[i] >>= 1; r = "
                "(read[1]);\n}\n"),
        "{`parameters`: {`LAYOUT`: [1, 2]}, `default`: {`LAYOUT`: 1}, `tensors`: {"
        " `out`: {`role`: `output`}, `debug`: {`role`: `inout`}, `bound`: {`role`: `inout`},"
        " `passed`: {`role`: `inout`}, `cast`: {`role`: `inout`}, `bracketed`: {`role`: `output`},"
        " `shifted`: {`role`: `inout`}, `read`: {`role`: `input`}}}");
}

// Drafts a spec of a source with no launch, fills in its two gaps, and compiles it.
static json_t *compiled_draft(const char *name, const char *source, const char *function) {
    const char *spec = sandbox(format("%s/kernel.json", name));
    Run run = succeed("init", write_file(format("%s/k.cu", name), source), "--function", function);
    expect_text(run.err, "has 2 places left");
    json_t *draft = parse(read_file(spec)), *launches = json_object_get(draft, "launches");
    merge_patch(json_array_get(launches, 0), parse("{`grid`: [`ceil_div(n, 32)`]}"));
    fill_in(spec,
            format("{`shapes`: [{`n`: 4096}], `launches`: %s}", keep(json_to_line(launches))));
    succeed("compile", spec, "--arch", "sm_90a");
    return draft;
}

#define SCALE                                                                                      \
    "__global__ void scale(float *y, const float *x, int n) {\n"                                   \
    "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n    if (i < n) y[i] = 2 * x[i];\n}\n"

TEST(host_headers_and_a_main_need_no_edit) {
    need_nvrtc();
    need_nvcc();
    for (const char *const *source =
             NAMES("#include <stdio.h>\n#include <stdlib.h>\n" SCALE
                   "int main() { printf(\"done\\n\"); return EXIT_SUCCESS; }\n",
                   "#include <stdio.h>\n#include <cooperative_groups.h>\nstatic FILE *log_file;\n"
                   "__global__ void other(float *y) {\n    namespace cg = cooperative_groups;\n"
                   "    y[cg::this_thread_block().thread_rank()] = 0;\n}\n" SCALE
                   "int main() { fclose(log_file); }\n");
         *source; source++) {
        json_t *draft = compiled_draft(format("host%zu", strlen(*source)), *source, "scale");
        expect_draft(draft, "{`build`: `nvcc-cubin`, `default`: {`THREADS`: 128}}");
        assert_int_equal(json_object_size(json_object_get(draft, "parameters")), 1);
    }
}

TEST(a_namespace_is_no_parameter) {
    cuda_include();
    json_t *draft =
        compiled_draft("groups",
                       "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"
                       "__global__ void twice(float *y, const float *x, int n) {\n"
                       "    cg::thread_block block = cg::this_thread_block();\n"
                       "    int i = block.group_index().x * blockDim.x + block.thread_rank();\n"
                       "    if (i < n) y[i] = 2 * x[i];\n}\n",
                       "twice");
    expect_draft(draft, "{`build`: null, `default`: {`THREADS`: 128}}");
    assert_int_equal(json_object_size(json_object_get(draft, "parameters")), 1);
}

TEST(a_launch_that_is_not_understood_leaves_gaps) {
    set_variable("TILETUNE_NVCC", "/absent");
    static const char *const cases[][2] = {
        {"int b = n / 64; if (b > 9) b = 9; k<<<b, 64>>>(y, n);", "{`grid`: `?`}"},
        {"int b = 1; occupancy(&b); k<<<b, 64>>>(y, n);", "{`grid`: `?`}"},
        {"dim3 g(n); if (n) g.y = 2; k<<<g, 64>>>(y, n);", "{`grid`: `?`}"},
        {"k<<<plan(n), 64, bytes(n)>>>(y, n);", "{`grid`: `?`, `block`: [64], `shared`: `?`}"},
        {"k<<<n * 1.5, 64>>>(y, n);", "{`grid`: `?`}"},
        {"{ int b = 1; } int b = 2; k<< <b, 64 >> >(y, n);", "{`grid`: [2]}"},
        {"int b = 1; b = b + n; k<<<dim3{b, 2}, 64>>>(y, n); b = 0;", "{`grid`: [`1 + n`, 2]}"},
        {"k<<<n >> 6, 64>>>(y, n);", "{`grid`: [`n >> 6`], `shared`: null}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_draft(drafted("k.cu", format("__global__ void k(float *y, int n) { y[n] = 0; }\n"
                                            "void f(float *y, int n) { %s }\n",
                                            cases[i][0])),
                     format("{`launches`: [%s]}", cases[i][1]));
}

TEST(a_template_that_is_chosen_by_the_block_follows_it) {
    set_variable("TILETUNE_NVCC", "/absent");
    for (const char *const *choice =
             NAMES("if (side == 16) { k<16><<<1, block>>>(y); } else { k<8><<<1, block>>>(y); }",
                   "switch (side) { case 16: k<16><<<1, block>>>(y); break; case 8: k<8><<<1, "
                   "block>>>(y); }");
         *choice; choice++)
        expect_draft(
            drafted(
                "k.cu",
                format("template <int S> __global__ void k(float *y) { y[threadIdx.y * S] = 0; }\n"
                       "void run(float *y, int side) { dim3 block(side, side); %s }\n"
                       "int main() { run(0, 8); }\n",
                       *choice)),
            "{`default`: {`S`: 8}, `launches`: [{`template`: [`S`], `block`: [`S`, `S`]}]}");
}

TEST(a_headers_tests_of_the_platform_are_no_parameters) {
    Run run = succeed(
        "init", "-o", "-",
        write_file("k.c", "#if defined(OTHER_SDK) && OTHER_SDK < 5\n#error too old\n#endif\n"
                          "#if HIP_VERSION > 5\n#endif\n#ifdef ON_WINDOWS\n#endif\n"
                          "void k(float *y) {\n#if defined(FAST) && FAST\n *y = 1;\n#endif\n}\n"));
    assert_true(
        json_equal(json_object_get(output_json(run), "parameters"), parse("{`FAST`: [0, 1]}")));
    expect_no_text(run.err, "ON_WINDOWS");
    expect_no_text(run.err, "No compiler");
}

TEST(a_default_argument_is_no_constant) {
    set_variable("TILETUNE_NVCC", "/absent");
    expect_draft(
        drafted("k.cu",
                "template <const int tile = 4, class T = int> __device__ T f() { return tile; }\n"
                "__global__ void k(float *y) { const int unroll = 2; *y = f() * unroll; }\n"),
        "{`default`: {`tile`: null, `unroll`: 2}}");
}

TEST(a_size_of_one_is_no_switch) {
    expect_draft(
        drafted("k.c",
                "#ifndef SPAN\n#define SPAN 1\n#endif\n#ifndef FAST\n#define FAST 1\n#endif\n"
                "void k(float *y) {\n#if FAST && 64 % SPAN == 0\n y[2 * SPAN] = 0;\n#endif\n}\n"),
        "{`parameters`: {`SPAN`: [1, 2, 4, 8], `FAST`: [0, 1]}}");
}

TEST(a_constant_is_tuned_on_request) {
    const char *source = write_file("k.c", "#define SPAN 16\nvoid k(float *y) { *y = SPAN; }\n");
    expect_draft(output_json(succeed("init", source, "--tune=SPAN", "-o", "-")),
                 "{`parameters`: {`SPAN`: [4, 8, 16, 32, 64]}}");
    expect_refusal(tiletune("init", source, "--tune=SPAM", "-o", "-"), 2, "has no \"SPAM\"");
}

TEST(roles_follow_from_use_and_what_is_unsure_is_a_gap) {
    set_variable("TILETUNE_NVCC", "/absent"); // it is slow, and would refuse the source too
    expect_draft(
        drafted("k.cu",
                "union Either { int a; float b; };\n"
                "__global__ void k(half *set, float4 *added, float *read, float *passed,\n"
                "                  const int *index, Either either, float **lists, int in) {\n"
                "    extern __shared__ float room[];\n"
                "    int i = threadIdx.x + blockDim.x * threadIdx.y;\n"
                "    set[i] = read[index[i]]; added[i].x += 1; use(passed + i);\n}\n"),
        "{`shapes`: [{`in_2`: `?`}], `parameters`: {`set`: null, `half`: null}, `max_error`: 0.01, "
        "`tensors`: {"
        " `set`: {`type`: `f16`, `role`: `output`, `shape`: [`in_2`]},"
        " `added`: {`role`: `inout`, `shape`: [`in_2`, 4]}, `read`: {`role`: `input`, `shape`: "
        "`?`},"
        " `passed`: {`role`: `inout`, `shape`: `?`}, `index`: {`fill`: `?`}},"
        " `launches`: [{`block`: `?`, `shared`: `?`, `arguments`: [`set`, `added`, `read`, "
        "`passed`,"
        "  `index`, {`struct`: `?`}, `?`, {`i32`: `in_2`}]}]}");
    expect_draft(drafted("k.cu",
                         "__global__ void k(float *c, int n) {\n"
                         "    int at = blockIdx.x * n + threadIdx.x % blockDim.x; c[at] = 0; }"),
                 "{`tensors`: {`c`: {`shape`: `?`}}, `launches`: [{`block`: [`THREADS`]}]}");
}

TEST(a_source_that_cannot_be_read_is_refused_with_its_place) {
    static const char *const cases[][2] = {
        {"int f();\n", "k.cu: it defines no __global__ function"},
        {"__global__ void a() {}\n__global__ void b() {}\n", "with --function: a, b"},
        {"\n__global__ void a() {\n", "k.cu:2: this \"{\" is never closed"},
        {"#if A\n", "k.cu:1: this #if has no #endif"},
        {"#include \"k.cu\"\n", "grow too large or too deep"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("init", write_file("bad/k.cu", cases[i][0])), 2, cases[i][1]);
    assert_false(is_file(sandbox("bad/kernel.json")));
    expect_refusal(tiletune("init", "README.md"), 2, "is not a .cu");
    expect_refusal(tiletune("init", "examples/saxpy/kernel.json", "-o", "-"), 2, "as it is");
    expect_refusal(tiletune("init", "tests/fixtures/t1/shift.json", "-DN=1", "-o", "-"), 2,
                   "--define is for a source");
    expect_refusal(tiletune("init", "examples/saxpy/saxpy.c", "-o", "-", "--function", "saxby"), 2,
                   "unknown function \"saxby\"");
}

TEST(t1_files_compile_as_they_are_and_as_specs) {
    cuda_include();
    for (const char *const *name = NAMES("stencil", "shift"); *name; name++) {
        const char *t1 = format("tests/fixtures/t1/%s.json", *name), *spec = sandbox(*name);
        succeed("compile", t1, "--arch", "sm_80");
        succeed("init", t1, "-o", spec);
        succeed("compile", spec, "--arch", "sm_80");
    }
    succeed("compile", "tests/fixtures/t1/stencil.json", "--arch", "sm_80", "--config",
            "tile_size=4,loop_unroll_factor_tile=2");
}

// With C in place of CUDA, the rest of a translation can run with no GPU.
TEST(a_translation_without_shape_keys_is_judged_by_its_values_and_exports) {
    const char *spec = sandbox("shift.json");
    succeed("init", "tests/fixtures/t1/shift.json", "-o", spec);
    write_file("shift.c",
               "void shift(const float *a, float *sum, const float *offset) {\n"
               "    for (int i = 0; i < 1024; i++) sum[i] = 2 * a[i] + *offset * STEP / 2;\n}\n");
    fill_in(spec, "{`language`: `c`, `source`: `shift.c`,"
                  " `launches`: [{`function`: `shift`, `arguments`: [`a`, `sum`, `offset`]}]}");
    json_t *winner =
        first_winner(succeed("tune", spec, "--name", "shift", "--json", "-o", sandbox("shift.h")));
    assert_int_equal(json_integer_at(json_object_get(winner, "config"), "STEP"), 2);
    expect_text(succeed("results", "shift").out, "the only shape on ");
    expect_clean_program(write_file(
        "use.c", format("#include \"%s\"\nint main(void) { static shift_config config; "
                        "static shift_shape shape;\n"
                        "shift_lookup(0, shape, 1e-6, &config); return config.step != 2; }\n",
                        sandbox("shift.h"))));
}

TEST(only_expressions_of_integers_become_sizes_and_constraints) {
    set_variable("TILETUNE_NVCC", "/absent"); // it is slow, and would refuse the source too
    const char *source = write_file(
        "sums.cu", "#ifndef TILE\n#define TILE 64\n#endif\n"
                   "constexpr int WIDE = static_cast<int>(sizeof(float2)) << (true ? 2 : 9);\n"
                   "constexpr int TALL = int(WIDE >> 3) + (short)-~1;\n"
                   "template <int N> struct Twice { static constexpr int WIDE = 2 * N; };\n"
                   "static_assert(TILE % 8 == 0 && !(TILE > 512));\n"
                   "static_assert(TILE >= Twice<4>::WIDE);\nstatic_assert(WIDE(TILE) > 1);\n"
                   "static_assert(TILE * 0.5 > 1);\nstatic_assert(TILE > table[1].size);\n"
                   "__constant__ float weights[WIDE][TALL];\n"
                   "__global__ void sums(float *y) { y[TILE] = weights[0][0]; }\n");
    json_t *draft = output_json(succeed("init", source, "-o", "-"));
    expect_draft(draft, "{`tensors`: {`weights`: {`shape`: [32, 6]}}}");
    assert_string_equal(keep(json_to_line(json_object_get(draft, "constraints"))),
                        "[\"TILE % 8 == 0 and (not (TILE > 512))\"]");
}

TEST(each_result_is_held_to_its_own_type) {
    const char *source =
        write_file("two.c", "void two(float *y, double *z, const int *at, int n) {\n"
                            "    for (int i = 0; i < n; i++)\n"
                            "        y[i] = z[i] = at[i];\n}\n");
    expect_draft(
        output_json(succeed("init", source, "-o", "-")),
        "{`max_error`: 1e-4, `tensors`: {`z`: {`max_error`: 1e-10}, `at`: {`fill`: `?`}}}");
}

RUN_TESTS(T(without_a_compiler_nothing_is_taken_for_an_open_macro),
          T(a_pointer_that_any_branch_or_reference_may_write_is_no_input),
          T(a_launch_that_is_not_understood_leaves_gaps), T(host_headers_and_a_main_need_no_edit),
          T(a_namespace_is_no_parameter), T(a_constant_is_tuned_on_request),
          T(a_size_of_one_is_no_switch), T(a_default_argument_is_no_constant),
          T(a_template_that_is_chosen_by_the_block_follows_it),
          T(a_headers_tests_of_the_platform_are_no_parameters),
          T(each_result_is_held_to_its_own_type),
          T(only_expressions_of_integers_become_sizes_and_constraints),
          T(a_c_source_tunes_once_its_one_gap_is_filled),
          T(a_template_with_a_struct_and_a_constant_compiles_from_another_folder),
          T(the_manuals_first_kernel_has_the_two_gaps_that_it_says),
          T(macros_are_found_in_both_branches_and_not_in_host_code),
          T(roles_follow_from_use_and_what_is_unsure_is_a_gap),
          T(a_source_that_cannot_be_read_is_refused_with_its_place),
          T(t1_files_compile_as_they_are_and_as_specs),
          T(a_translation_without_shape_keys_is_judged_by_its_values_and_exports))
