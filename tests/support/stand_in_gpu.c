#include "tests/support/stand_in_gpu.h"

#include <errno.h>
#include <unistd.h>

#include "tests/support/needs.h"
#include "workers/backends/cuda/driver.h"

#define AS_WEAK_STUB(name, symbol, parameters)                                                     \
    "__attribute__((weak)) int " #symbol "(void) { return 0; }\n"

void use_stand_in_gpu(void) {
    const char *include = cuda_include(), *driver_path = sandbox("libcuda.so.1");
    use_lasting_compile_cache();
    if (!is_file(driver_path)) {
        const char *exported = write_file("exported", "{global: cu*; nvml*; local: *;};");
        expect_status(run_program("cc", "-D_GNU_SOURCE", "-O1", "-shared", "-fPIC", "-I.", "-I",
                                  include, STAND_IN_KERNEL "/driver.c", STAND_IN_KERNEL "/nvml.c",
                                  "workers/backends/cpu/memory.c",
                                  write_file("stubs.c", DRIVER_FUNCTIONS(AS_WEAK_STUB)),
                                  "-ffunction-sections",
                                  format("-Wl,--gc-sections,--version-script=%s", exported), "-lm",
                                  "-o", driver_path),
                      0);
        assert_int_equal(symlink(driver_path, sandbox("libnvidia-ml.so.1")), 0);
    }
    const char *path = getenv("LD_LIBRARY_PATH");
    set_variable("LD_LIBRARY_PATH",
                 format("%s%s%s", sandbox(""), path ? ":" : "", path ? path : ""));
    set_variable("STAND_IN_UUID", program_invocation_short_name);
}
