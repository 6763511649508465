// CUDA files with host code are tuned as they are, from the spec that `init` drafts.
#include "tests/support/fleet.h"
#include "tests/support/needs.h"

static const char *draft(const char *name, const char *function) {
    need_nvcc();
    const char *spec = sandbox(format("%s.json", name));
    succeed("init", format("tests/fixtures/sources/%s.cu", name), "--function", function, "-o",
            spec);
    return spec;
}

// Every configuration that runs must agree with the default.
static void expect_valid_rows(const char *name, size_t fewest) {
    size_t valid = 0, index;
    json_t *row;
    json_array_foreach (results_of(name), index, row) {
        const char *status = json_text_at(row, "status");
        expect(names_find(NAMES("ok", "compile_error"), status) >= 0, "%s",
               keep(json_to_line(row)));
        valid += string_equal(status, "ok");
    }
    assert_true(valid >= fewest);
}

static void tune_draft(const char *name, size_t fewest) {
    succeed("tune", draft(name, name), "--name", name, "--trials=8");
    expect_valid_rows(name, fewest);
}

TEST(a_transpose_with_fixed_tiles_runs_through_its_library) {
    const char *include = cuda_include();
    need_program("cc");
    tune_draft("transpose", 4);
    succeed("export", "transpose", "--format=library", "-o", sandbox("transpose_tuned.h"));
    succeed("check", sandbox("transpose_tuned.h"), sandbox("transpose.json"));
    expect_status(run_program("cc", "-I", include, "-I", sandbox(""),
                              "tests/fixtures/sources/use_transpose.c",
                              sandbox("transpose_tuned.c"), cuda_stubs_option(), "-lcuda", "-lm",
                              "-o", sandbox("use")),
                  0);
    expect_status(run_program(sandbox("use"), "1024", "768"), 0);
    expect_status(run_program(sandbox("use"), "1001", "333"), 0);
}

TEST(a_template_beside_cublas) {
    tune_draft("sgemm", 4);
}

TEST(a_stencil_with_constexpr_and_constant_memory) {
    tune_draft("stencil", 5);
}

TEST(a_fleet_compiles_the_file_from_its_own_copy) {
    const char *spec = draft("gelu", "gelu_kernel1");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "w", NO_OPTIONS);
    succeed("submit", spec, "--name=gelu", "--trials=4", "--wait");
    expect_valid_rows("gelu", 4);
    stop_server(server);
}

RUN_TESTS(T(a_fleet_compiles_the_file_from_its_own_copy),
          T(a_transpose_with_fixed_tiles_runs_through_its_library), T(a_template_beside_cublas),
          T(a_stencil_with_constexpr_and_constant_memory))
