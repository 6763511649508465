// The suite of tensors' kinds on the CUDA back end, and their operators.
#include "tests/support/gpu_kernels.h"
#include "tests/support/kinds_suite.h"
#include "tests/support/needs.h"

__attribute__((constructor)) static void choose_the_gpu(void) {
    suite_on_gpu = true;
}

// It loads the campaigns of the suite.
TEST(their_operators_agree_with_pytorch) {
    need_modules("torch");
    set_variable("PYTHONPATH", "python");
    Run run = run_program("python3", "-B", "tests/fixtures/kinds/use_operators.py", "cuda");
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

RUN_TESTS(KINDS_SUITE T(their_operators_agree_with_pytorch))
