// CUDA files as real projects write them go from `init` to a compiled kernel, with no edit.
#include "tests/support/drafts.h"
#include "tests/support/needs.h"

static const char *draft_and_compile(const char *name, const char *wanted, const char *gaps) {
    need_nvcc();
    need_nvrtc();
    const char *spec = sandbox(format("%s.json", name));
    const char *source = format("tests/fixtures/sources/%s.cu", name);
    if (string_equal(name, "transpose"))
        succeed("init", source, "-o", spec, "--function", name);
    else
        succeed("init", source, "-o", spec);
    expect_draft(parse(read_file(spec)), wanted);
    expect_draft(parse(read_file(spec)), "{`build`: `nvcc-cubin`}");
    fill_in(spec, gaps);
    Run run = succeed("compile", spec, "--arch=sm_90a");
    expect_text(run.out, "with nvcc ");
    expect_no_text(run.out, "warning");
    return spec;
}

TEST(a_first_program) {
    use_lasting_compile_cache();
    draft_and_compile(
        "vector_add",
        "{`shapes`: [{`count`: 1048576}], `default`: {`THREADS`: 256},"
        " `tensors`: {`a`: {`role`: `input`}, `sum`: {`shape`: [`count`], `role`: `output`}},"
        " `launches`: [{`grid`: [`ceil_div(count, THREADS)`], `block`: [`THREADS`]}]}",
        "{}");
}

TEST(several_kernels_with_fixed_tiles) {
    use_lasting_compile_cache();
    const char *spec = draft_and_compile(
        "transpose",
        "{`shapes`: [{`width`: 1024, `height`: 768}], `default`: {`TILE_DIM`: 32, `BLOCK_ROWS`: 8, "
        "`REPEATS`: null},"
        " `constraints`: [`TILE_DIM % BLOCK_ROWS == 0`, `TILE_DIM * BLOCK_ROWS <= 1024`], "
        "`unordered_sums`: null,"
        " `tensors`: {`in`: {`shape`: [`height`, `width`], `role`: `input`}},"
        " `launches`: [{`grid`: [`ceil_div(width, TILE_DIM)`, `ceil_div(height, TILE_DIM)`],"
        "  `block`: [`TILE_DIM`, `BLOCK_ROWS`], `shared`: null}]}",
        "{}");
    expect_refusal(tiletune("compile", spec, "--arch=sm_80", "--config=TILE_DIM=128"), 1,
                   "uses too much shared data (0x10200 bytes");
}

TEST(a_template_beside_cublas) {
    use_lasting_compile_cache();
    draft_and_compile(
        "sgemm",
        "{`shapes`: [{`M`: 512, `N`: 384, `K`: 256}], `default`: {`SIDE`: 16},"
        " `tensors`: {`A`: {`shape`: [`M`, `K`]}, `C`: {`role`: `output`}},"
        " `launches`: [{`function`: `blas::sgemm`, `template`: [`'float'`, `SIDE`],"
        "  `grid`: [`ceil_div(N, SIDE)`, `ceil_div(M, SIDE)`], `block`: [`SIDE * SIDE`]}]}",
        "{}");
}

TEST(launchers_that_call_each_other) {
    use_lasting_compile_cache();
    draft_and_compile("gelu",
                      "{`shapes`: [{`B`: 8, `T`: 128, `C`: 768}], `parameters`: {`VERBOSE`: null},"
                      " `tensors`: {`out`: {`type`: `f32`, `shape`: [`B`, `T`, `C`]}},"
                      " `launches`: [{`grid`: [`ceil_div(B * T * C, THREADS)`],"
                      "  `arguments`: [`out`, `inp`, {`i32`: `B * T * C`}]}]}",
                      "{}");
}

TEST(cooperative_groups_with_dynamic_shared_memory) {
    use_lasting_compile_cache();
    draft_and_compile(
        "row_sums",
        "{`shapes`: [{`rows`: 300, `columns`: 5000}], `parameters`: {`cooperative_groups`: null},"
        " `tensors`: {`matrix`: {`type`: `f64`, `shape`: [`rows`, `columns`]}},"
        " `launches`: [{`template`: [`'double'`], `grid`: [`rows`], `shared`: `THREADS * 8`}]}",
        "{}");
}

TEST(constexpr_and_constant_memory) {
    use_lasting_compile_cache();
    draft_and_compile(
        "stencil",
        "{`shapes`: [{`length`: 1000000}], `default`: {`kBlockSize`: 128, `RADIUS`: null},"
        " `tensors`: {`in`: {`shape`: [`length + 6`]}, `weights`: {`shape`: [7]}, `unused`: null},"
        " `launches`: [{`grid`: [`ceil_div(length, kBlockSize)`]}]}",
        "{}");
}

TEST(types_of_system_headers) {
    use_lasting_compile_cache();
    draft_and_compile(
        "histogram",
        "{`default`: {`THREADS_PER_BLOCK`: 512, `BINS`: null}, `unordered_sums`: true,"
        " `tensors`: {`counts`: {`type`: `u32`, `shape`: [256], `fill`: `zeros`}, `bytes`: "
        "{`type`: `u8`}},"
        " `launches`: [{`grid`: [`min(ceil_div(size, THREADS_PER_BLOCK), 1024)`]}]}",
        "{}");
}

TEST(a_dim3_set_member_by_member) {
    use_lasting_compile_cache();
    const char *spec = draft_and_compile(
        "brighten", "{`tensors`: {`image`: {`shape`: [`h`, `w`, 4], `role`: `inout`}}}", "{}");
    expect_draft(output_json(succeed("compile", spec, "--arch=sm_90a", "--json", "--shape=w=65",
                                     "--config=THREADS_X=32")),
                 "{`launches`: [{`grid`: [3, 30, 1], `block`: [32, 16, 1]}]}");
}

TEST(a_block_that_sizes_the_output_stays_fixed) {
    use_lasting_compile_cache();
    draft_and_compile("dot",
                      "{`default`: {`UNROLL`: 4, `threadsPerBlock`: null}, `tensors`: {`partial`: "
                      "{`shape`: [256]}},"
                      " `launches`: [{`grid`: [256], `block`: [256]}]}",
                      "{}");
}

TEST(an_extension_without_a_main) {
    use_lasting_compile_cache();
    draft_and_compile(
        "clamp",
        "{`shapes`: [{`count`: `?`}], `default`: {`ITEMS_PER_THREAD`: 4, `FLT_MIN`: null},"
        " `launches`: [{`template`: [`'float'`, `'Side::High'`, `ITEMS_PER_THREAD`],"
        "  `grid`: [`ceil_div(count, THREADS * ITEMS_PER_THREAD)`]}]}",
        "{`shapes`: [{`count`: 1000}]}");
}

// The header is not copied, so only the record of the build can tell that it changed.
TEST(a_cached_build_follows_its_outside_headers_and_nvccs_variables) {
    need_nvcc();
    need_nvrtc();
    use_new_home("a home, with 'odd' $characters");
    write_file("outside/limit.h", "#define LIMIT 4\n");
    write_file("my kernel/k.cu", "#include <limit.h>\nstatic_assert(STEP <= LIMIT && !STRICT);\n"
                                 "__global__ void k(float *y) {\n#pragma unroll STEP\n"
                                 "    for (int i = 0; i < *y; i++) y[i] = 0;\n}\n");
    const char *spec = write_file(
        "my kernel/kernel.json",
        with_quotes(format(
            "{`format`: 1, `name`: `k`, `language`: `cuda`, `source`: `k.cu`, `build`: "
            "`nvcc-cubin`,"
            " `flags`: [`-I%s`, `-DSTRICT=0`], `shapes`: [{}], `parameters`: {`STEP`: [4]}, "
            "`default`: {`STEP`: 4},"
            " `tensors`: {`y`: {`type`: `f32`, `shape`: [1], `role`: `output`}}, `reference`: "
            "`default`, `max_error`: 0,"
            " `launches`: [{`function`: `k`, `grid`: [1], `block`: [1], `arguments`: [`y`]}]}",
            sandbox("outside"))));
    succeed("compile", spec, "--arch=sm_80");
    set_variable("NVCC_APPEND_FLAGS", "--no-such-flag");
    expect_refusal(tiletune("compile", spec, "--arch=sm_80"), 1, "no-such-flag");
    set_variable("NVCC_APPEND_FLAGS", "");
    write_file("outside/limit.h", "#define LIMIT 2\n");
    expect_refusal(tiletune("compile", spec, "--arch=sm_80"), 1, "\nk.cu(2): error: static assert");
    set_variable("TILETUNE_NVCC", "/absent");
    expect_refusal(tiletune("compile", spec, "--arch=sm_80"), 3, "/absent");
}

RUN_TESTS(T(a_first_program), T(several_kernels_with_fixed_tiles), T(a_template_beside_cublas),
          T(launchers_that_call_each_other), T(cooperative_groups_with_dynamic_shared_memory),
          T(constexpr_and_constant_memory), T(types_of_system_headers),
          T(a_dim3_set_member_by_member), T(a_block_that_sizes_the_output_stays_fixed),
          T(an_extension_without_a_main),
          T(a_cached_build_follows_its_outside_headers_and_nvccs_variables))
