// The examples that take a Hugging Face model, on a small random one.
#include "tests/support/harness.h"
#include "tests/support/needs.h"

#define python(...) run_program("python3", "-B", __VA_ARGS__)
#define capture(calibration, tokens)                                                               \
    python("examples/capture_attention.py", tiny_model(), "--text", sandbox("model/a.txt"),        \
           "--calibration-text", sandbox(calibration), "--tokens", tokens, "-o",                   \
           sandbox("model/qkv.safetensors"))

static const char *tiny_model(void) {
    const char *folder = sandbox("model");
    if (is_folder(folder))
        return folder;
    need_modules("torch, transformers");
    expect_status(python("tests/fixtures/tiny_model.py", folder), 0);
    return folder;
}

TEST(a_capture_holds_what_enters_attention_and_can_be_tuned_on) {
    expect_refusal(capture("model/a.txt", "96"), 1, "calibrate on another");
    expect_refusal(capture("model/b.txt", "201"), 1, "has 200 tokens");
    expect_text(expect_status(capture("model/b.txt", "96"), 0).out,
                "heads=8,kv_heads=4,length=96,head_dim=128,dtype=f16");
    expect_text(
        expect_status(python("tests/fixtures/tiny_model.py", tiny_model(), "verify"), 0).out,
        "the capture is right");
    Run run = succeed("tune", "attention_cpu", "--inputs", sandbox("model/qkv.safetensors"),
                      "--shape=heads=16,kv_heads=8,length=96", "--trials=2");
    expect_text(run.err, "qkv.safetensors: q, k, v");
}

static double first_figure(const char *report, const char *label) {
    const char *cell = format("| %s | ", label);
    expect_text(report, cell);
    return strtod(strstr(report, cell) + strlen(cell), NULL);
}

static const char *operators(void) {
    set_variable("PYTHONPATH", "python");
    const char *file = sandbox("tuned.tiletune");
    if (!is_file(file)) {
        succeed("tune", "attention_cpu", "--name=small", "--trials=1", "--shape=length=100");
        succeed("export", "small", "--format=operators", "-o", file);
    }
    return file;
}

TEST(a_model_keeps_its_perplexity_on_an_operator) {
    const char *model = tiny_model();
    Run run = expect_status(python("examples/pytorch/model_report.py", model, operators(), "--text",
                                   sandbox("model/a.txt"), "--tokens=150"),
                            0);
    assert_true(fabs(first_figure(run.out, "tuned") / first_figure(run.out, "PyTorch") - 1) < 1e-4);
}

#define activation_report(...) python("examples/pytorch/activation_report.py", __VA_ARGS__)

TEST(the_activation_report_tells_low_precision_from_full) {
    const char *file = sandbox("model/qkv.safetensors"), *low = sandbox("low.tiletune");
    expect_status(capture("model/b.txt", "150"), 0);
    // As an approximate row, it would not serve the capture's shape.
    const char *kernel = variant_of(
        "kernels/attention_cpu",
        format("{`include_dirs`: [`%s`], `approximate`: null, `default`: {`LOW`: `int8`}}",
               keep(realpath("kernels/include", NULL))));
    succeed("tune", kernel, "--name=low", "--trials=1", "--shape=length=100", "--max-error=0.1");
    succeed("export", "low", "--format=operators", "-o", low);
    Run run = expect_status(activation_report(file, operators(), low, "--batch=2"), 0);
    assert_true(first_figure(run.out, "PyTorch") < 1e-5);
    assert_true(first_figure(run.out, "tuned") > 0 && first_figure(run.out, "tuned") < 1e-5);
    assert_true(first_figure(run.out, "low") > 1e-3 && first_figure(run.out, "low") < 0.1);

    expect_refusal(activation_report(file, low, "--max-error=1e-9"), 1, "has no row");
    expect_refusal(activation_report(sandbox("model/a.txt"), low), 1, "could not read");
    expect_refusal(activation_report(sandbox("model/model.safetensors"), low), 1, "lacks q, k");
}

RUN_TESTS(T(the_activation_report_tells_low_precision_from_full),
          T(a_capture_holds_what_enters_attention_and_can_be_tuned_on),
          T(a_model_keeps_its_perplexity_on_an_operator))
