// Triton's kernels are compiled with no GPU, by each supported Triton and from real libraries.
#include "tests/support/needs.h"

static const char example[] = "examples/triton_matmul";

// `modules` is searched before the installed ones. Returns the compiler's description.
static const char *compile_and_find(const char *modules) {
    const char *binary = sandbox("matmul.bin");
    set_variable("PYTHONPATH", modules);
    Run compiled = succeed("compile", example, "--arch=sm_90a", "--shape=m=256,n=512,k=99",
                           "--config=num_stages=4", "--json", "-o", binary);
    expect_text(read_file(binary), "matmul_kernel.cubin");
    const char *compiler = json_text_at(output_json(compiled), "compiler");
    set_variable("PYTHONPATH", format("workers/toolchains/python:%s", modules));
    set_variable("TRITON_CACHE_DIR", sandbox(format("cache of %s", compiler)));
    Run run = run_program("python3", "-B", "tests/fixtures/python/launch_shipped.py", example,
                          binary, compiled.out);
    assert_string_equal(expect_status(run, 0).out, "found\n");
    return compiler;
}

TEST(a_kernel_compiles_with_no_gpu_and_another_process_finds_it) {
    need_python("torch, triton");
    expect_text(compile_and_find(sandbox("no modules")), ", triton ");
}

TEST(the_oldest_supported_triton_does_the_same) {
    need_python("torch, triton");
    const char *oldest = getenv("TILETUNE_TEST_OLDEST_TRITON");
    if (!oldest)
        skip_test("$TILETUNE_TEST_OLDEST_TRITON does not name a folder with Triton 3.2");
    expect_text(compile_and_find(oldest), ", triton 3.2.");
}

static const char *with_library(const char *library, const char *ending) {
    write_file("site/library.py", library);
    set_variable("PYTHONPATH", sandbox("site"));
    const char *kernel = variant_of(example, "{}"), *path = format("%s/matmul.py", kernel);
    write_file(path, format("%s\nimport library\n%s\n", read_file(path), ending));
    return kernel;
}

TEST(a_library_may_ask_for_the_gpu_as_it_is_imported) {
    need_python("torch, triton");
    const char *kernel =
        with_library("import torch, triton\n"
                     "assert torch.cuda.is_available() and torch.cuda.get_device_name(0)\n"
                     "assert torch.cuda.get_device_capability() == (8, 0)\n"
                     "assert torch.cuda.get_device_properties(0).multi_processor_count > 0\n"
                     "driver = triton.runtime.driver.active\n"
                     "assert driver.get_current_target().backend == 'cuda'\n"
                     "assert driver.utils.get_device_properties(0)['max_shared_mem'] > 100000\n"
                     "TABLE = torch.zeros(8, device='cuda')\n",
                     "plain = matmul\n"
                     "def matmul(c, a, b, **config):\n"
                     "    assert a.is_cuda\n"
                     "    with torch.cuda.device(a.device.index):\n"
                     "        plain(c, a.to('cuda'), b, **config)");
    succeed("compile", kernel, "--arch=sm_80", "-o", sandbox("asked.bin"));
    expect_text(read_file(sandbox("asked.bin")), "matmul_kernel.cubin");
}

TEST(a_kernel_that_needs_too_much_shared_memory_does_not_reach_the_runner) {
    need_python("torch, triton");
    expect_refusal(
        tiletune(
            "compile",
            variant_of(example, "{`constraints`: null, `parameters`: {`num_stages`: [3, 16]}}"),
            "--arch=sm_80", "--config=num_stages=16"),
        1, "out of resource: shared memory");
}

TEST(a_triton_that_is_too_old_is_named) {
    need_python("torch, triton");
    const char *kernel = with_library("import triton\ntriton.__version__ = '3.1.0'", "");
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80"), 1,
                   "needs Triton 3.2 or later, not 3.1.0");
}

RUN_TESTS(T(a_kernel_compiles_with_no_gpu_and_another_process_finds_it),
          T(the_oldest_supported_triton_does_the_same),
          T(a_library_may_ask_for_the_gpu_as_it_is_imported), T(a_triton_that_is_too_old_is_named),
          T(a_kernel_that_needs_too_much_shared_memory_does_not_reach_the_runner))
