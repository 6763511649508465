#include "tests/support/needs.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workers/backends/cuda/nvrtc.h"
#include "workers/toolchains/host/build.h"

void need_program(const char *name) {
    if (run_program("sh", "-c", "command -v \"$0\"", name).status != 0)
        skip_test(format("%s is not in PATH", name));
}

void need_modules(const char *modules) {
    const char *check = format("import importlib.util, sys\n"
                               "sys.exit(not all(map(importlib.util.find_spec, '%s'.split(', '))))",
                               modules);
    if (run_program("python3", "-c", check).status != 0)
        skip_test(format("Python lacks one of %s", modules));
    set_variable("OMP_NUM_THREADS", "1"); // NumPy's and PyTorch's idle threads spin
}

void need_python(const char *modules) {
    need_modules(modules);
    set_variable("LSAN_OPTIONS", "detect_leaks=0"); // an interpreter frees little at its end
}

void need_quiet_machine(void) {
    if (getenv("TILETUNE_TEST_CROWDED")) {
        print_message("[ LATER    ] when nothing else runs\n");
        skip();
    }
}

void need_nvcc(void) {
    Error error;
    AUTO_FREE char *nvcc = nvcc_find(&error);
    if (!nvcc)
        skip_test("nvcc is not installed");
}

void need_nvrtc(void) {
    Error error;
    if (!cuda_describe_toolchain(&(Device){0}, &error))
        skip_test("NVRTC is not installed");
}

void use_lasting_compile_cache(void) {
    const char *cache = getenv("TILETUNE_TEST_COMPILE_CACHE"), *link = sandbox("lasting/cache");
    Error error;
    use_new_home("lasting");
    if (cache && !is_folder(link))
        expect(folder_make(cache, &error) && folder_make(sandbox("lasting"), &error) &&
                   symlink(cache, link) == 0,
               "could not link to %s", cache);
}

void need_root(void) {
    if (geteuid() != 0 || !getpwnam("nobody"))
        skip_test("only root can run code as the user nobody");
    assert_int_equal(chmod(sandbox(""), 0755), 0);
}

const char *cuda_include(void) {
    const char *folder =
        format("%s/include", getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda");
    if (!is_file(format("%s/cuda.h", folder)))
        skip_test("cuda.h is not installed");
    need_nvrtc();
    return folder;
}

const char *cuda_stubs_option(void) {
    // Not through "include/..", since that folder is often a link.
    return format("-L%s/lib64/stubs", keep(path_folder(cuda_include())));
}

const char *outside_data(const char *name) {
    const char *folder =
        getenv("TILETUNE_TEST_DATA") ? getenv("TILETUNE_TEST_DATA") : "../shared/data";
    if (!is_folder(folder))
        skip_test("the folder of outside data is absent");
    return keep(path_join(folder, name));
}
