// The examples that take a Hugging Face model, on a small random one.
#include "tests/support/harness.h"

#define python(...) run_program("python3", "-B", __VA_ARGS__)
#define capture(calibration, tokens)                                                               \
    python("examples/capture_attention.py", tiny_model(), "--text", sandbox("model/a.txt"),        \
           "--calibration-text", sandbox(calibration), "--tokens", tokens, "-o",                   \
           sandbox("model/qkv.safetensors"))

static const char *tiny_model(void) {
    const char *folder = sandbox("model");
    if (is_folder(folder))
        return folder;
    if (python("-c", "import torch, transformers").status != 0)
        skip_test("PyTorch or transformers is not installed");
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

static double perplexity(const char *report, const char *label) {
    const char *cell = format("| %s | ", label);
    expect_text(report, cell);
    return strtod(strstr(report, cell) + strlen(cell), NULL);
}

TEST(a_model_keeps_its_perplexity_on_an_exported_library) {
    const char *model = tiny_model();
    succeed("tune", "attention_cpu", "--name=small", "--trials=1", "--shape=length=100");
    succeed("export", "small", "--format=library", "-o", sandbox("tuned.h"));
    Run run = expect_status(python("examples/pytorch/model_report.py", model, sandbox("tuned.h"),
                                   "--text", sandbox("model/a.txt"), "--tokens=150"),
                            0);
    assert_true(fabs(perplexity(run.out, "tuned") / perplexity(run.out, "PyTorch") - 1) < 1e-4);
}

RUN_TESTS(T(a_capture_holds_what_enters_attention_and_can_be_tuned_on),
          T(a_model_keeps_its_perplexity_on_an_exported_library))
