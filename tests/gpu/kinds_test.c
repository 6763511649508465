// The suite of tensors' kinds on the CUDA back end, and their operators.
#include "tests/support/gpu_kernels.h"
#include "tests/support/kinds_suite.h"
#include "tests/support/needs.h"

__attribute__((constructor)) static void choose_the_gpu(void) {
    suite_on_gpu = true;
}

static void expect_agreement(const char *script) {
    need_python("torch");
    set_variable("PYTHONPATH", "python");
    Run run = run_program("python3", "-B", format("tests/fixtures/kinds/%s", script), "cuda");
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

// This and the next use the campaigns of the suite.
TEST(their_operators_agree_with_pytorch) {
    expect_agreement("use_operators.py");
}

TEST(their_libraries_serve_them) {
    const char *include = cuda_include();
    need_program("cc");
    for (const char *const *name = NAMES("row_sums", "stored", "weigh"); *name; name++)
        succeed("export", *name, "--format=library", "-o", sandbox(format("%s.h", *name)));
    expect_status(run_program("cc", "-DON_GPU", "-I", include, "-I", sandbox(""),
                              "tests/fixtures/kinds/use_libraries.c", sandbox("row_sums.c"),
                              sandbox("stored.c"), sandbox("weigh.c"), cuda_stubs_option(),
                              "-lcuda", "-lm", "-o", sandbox("use")),
                  0);
    expect_status(run_program(sandbox("use")), 0);
}

TEST(python_kernels_get_tables_and_prepared_tensors) {
    expect_agreement("python_kernels.py");
}

RUN_TESTS(KINDS_SUITE T(their_operators_agree_with_pytorch), T(their_libraries_serve_them),
          T(python_kernels_get_tables_and_prepared_tensors))
