// Exported libraries, and the gate, on a GPU.
#include "tests/support/gpu_kernels.h"
#include "tests/support/harness.h"
#include "tests/support/needs.h"

static void tune_once(void) {
    if (is_file(sandbox("attention_tuned.h")))
        return;
    succeed("tune", "attention", "--name=small", "--trials=8", "--shape=length=2048");
    succeed("export", "small", "--format=library", "-o", sandbox("attention_tuned.h"));
}

TEST(the_example_runs_directly_and_in_a_graph) {
    const char *include = cuda_include();
    need_program("cc");
    tune_once();
    expect_status(run_program("cc", "-O2", "-I", include, "-I", sandbox(""),
                              "examples/attention_library/gpu.c", sandbox("attention_tuned.c"),
                              cuda_stubs_option(), "-lcuda", "-lm", "-o", sandbox("attend")),
                  0);
    expect_text(expect_status(run_program(sandbox("attend"), "2048"), 0).out, "exact");
    expect_text(expect_status(run_program(sandbox("attend"), "1531"), 0).out, "nearest shape");
}

TEST(a_misaligned_tensor_is_refused_and_the_context_lives_on) {
    const char *include = cuda_include();
    need_program("cc");
    tune_once();
    expect_status(run_program("cc", "-I", include, "-I", sandbox(""),
                              "tests/fixtures/export/misaligned.c", sandbox("attention_tuned.c"),
                              cuda_stubs_option(), "-lcuda", "-lm", "-o", sandbox("misaligned")),
                  0);
    expect_status(run_program(sandbox("misaligned")), 0);
}

TEST(a_fresh_table_passes_when_it_is_measured_again) {
    tune_once();
    Run run = succeed("check", sandbox("attention_tuned.h"), "attention", "--measure", "--json",
                      "--tolerance=50");
    json_t *row = json_array_get(json_object_get(output_json(run), "rows"), 0);
    assert_string_equal(json_text_at(row, "verdict"), "ok");
    assert_true(json_number_at(json_object_get(row, "now"), "ms") > 0);
}

TEST(one_configuration_is_measured_on_every_shape_and_kept) {
    // A routed configuration would seldom meet the budget, and so be no finalist.
    const char *exact = built_in_where("attention", "not routed", "", "{}");
    // With one seed, both shapes would try the same configurations.
    succeed("tune", exact, "--name=short", "--trials=6", "--strategy=random", "--seed=1",
            "--shape=length=256");
    succeed("tune", exact, "--name=long", "--trials=6", "--strategy=random", "--seed=2",
            "--shape=length=2048,causal=0");
    size_t trials = json_array_size(results_of("short"));
    Run run =
        succeed("export", "short", "long", "--max-configs=1", "--max-error=1e-2", "--format=json");
    expect_text(run.err, "more pair");
    expect_text(run.err, "configurations lose");
    assert_true(json_array_size(results_of("short")) > trials);
    json_t *rows = json_object_get(output_json(run), "rows");
    assert_int_equal(json_array_size(rows), 2);
    assert_true(json_equal(json_object_get(json_array_get(rows, 0), "config"),
                           json_object_get(json_array_get(rows, 1), "config")));
}

TEST(each_built_ins_library_serves_a_shape_that_was_not_tuned) {
    need_modules("torch");
    set_variable("PYTHONPATH", "bench");
    const struct {
        const char *kernel, *tuned, *other, *unread;
    } cases[] = {
        {"gemm", "m=256,n=512,k=512,bias=1", "m=333,n=1000,k=776",
         "residuals,group_starts,a_scales,b_scales,b8,norm_weight"},
        {"rmsnorm", "rows=64,columns=1024,residual=1,fp8_output=1", "rows=7,columns=50257", ""},
        {"swiglu", "rows=64,columns=1024,packed=1", "rows=7,columns=50257", ""},
        {"rope", "tokens=64", "tokens=7,heads=5,head_dim=80,rotary_dim=20", ""},
        {"cross_entropy", "rows=64,classes=1024,gradient=1", "rows=7,classes=128257", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *kernel = cases[i].kernel, *header = sandbox(format("%s_tuned.h", kernel));
        succeed("tune", kernel, "--name", kernel, "--trials=1", "--shape", cases[i].tuned);
        succeed("export", kernel, "--format=library", "-o", header);
        Run run = run_program("python3", "-B", "tests/fixtures/export/torch_built_in.py", kernel,
                              header, cases[i].other, cases[i].unread);
        expect_text(expect_status(run, 0).out, "The library agrees");
    }
}

RUN_TESTS(T(each_built_ins_library_serves_a_shape_that_was_not_tuned),
          T(one_configuration_is_measured_on_every_shape_and_kept),
          T(the_example_runs_directly_and_in_a_graph),
          T(a_misaligned_tensor_is_refused_and_the_context_lives_on),
          T(a_fresh_table_passes_when_it_is_measured_again))
