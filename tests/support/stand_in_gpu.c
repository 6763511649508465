#include "tests/support/stand_in_gpu.h"

#include <errno.h>

#include "tests/support/needs.h"

void use_stand_in_gpu(void) {
    const char *include = cuda_include(), *script = STAND_IN_KERNEL "/build.sh";
    use_lasting_compile_cache();
    if (!is_file(sandbox("libcuda.so.1")))
        expect_status(run_program("sh", script, sandbox(""), include), 0);
    const char *path = getenv("LD_LIBRARY_PATH");
    set_variable("LD_LIBRARY_PATH",
                 format("%s%s%s", sandbox(""), path ? ":" : "", path ? path : ""));
    set_variable("STAND_IN_UUID", program_invocation_short_name);
}
