// The Python package's operators, on a GPU.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

static void need_package(void) {
    need_modules("torch, triton");
    set_variable("PYTHONPATH", "python:examples/pytorch");
}

static void expect_agreement(const char *script, const char *argument) {
    Run run = run_program("python3", "-B", format("tests/fixtures/operators/%s", script), argument);
    expect_text(expect_status(run, 0).out, "PyTorch agrees");
}

TEST(attention_runs_on_the_current_stream_in_a_graph_and_compiled) {
    need_package();
    succeed("tune", built_in_where("attention", "not routed", "", "{}"), "--name=attention",
            "--trials=4", "--shape=batch=2,heads=8,kv_heads=2,length=512");
    expect_agreement("on_gpu.py", "attention");
    succeed("export", "attention", "--format=operators", "-o", sandbox("attention.tiletune"));
    expect_agreement("attention_example.py", sandbox("attention.tiletune"));
}

TEST(other_built_ins_serve_shapes_that_were_not_tuned) {
    need_package();
    succeed("tune", "rmsnorm", "--name=rmsnorm", "--trials=1",
            "--shape=rows=64,columns=512,residual=1");
    succeed("tune", "swiglu", "--name=swiglu", "--trials=1", "--shape=rows=64,columns=1024");
    succeed("tune", "gemm", "--name=gemm", "--trials=1", "--shape=m=256,n=512,k=512");
    expect_agreement("on_gpu.py", "row_kernels_and_gemm");
}

TEST(a_triton_function_is_tuned_and_called) {
    need_package();
    expect_agreement("on_gpu.py", "triton_function");
}

TEST(host_code_runs_on_the_current_stream_and_in_a_graph) {
    need_package();
    need_nvcc();
    expect_agreement("host_code_on_gpu.py", "");
}

RUN_TESTS(T(host_code_runs_on_the_current_stream_and_in_a_graph),
          T(attention_runs_on_the_current_stream_in_a_graph_and_compiled),
          T(other_built_ins_serve_shapes_that_were_not_tuned),
          T(a_triton_function_is_tuned_and_called))
