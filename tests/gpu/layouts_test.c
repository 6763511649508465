// The layout suite on the CUDA back end.
#include "tests/support/layout_suite.h"

__attribute__((constructor)) static void choose_the_gpu(void) {
    suite_on_gpu = true;
}

RUN_TESTS(LAYOUT_SUITE)
