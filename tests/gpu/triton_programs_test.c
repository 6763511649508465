// Capturing, tuning and applying on unmodified Triton programs, on a GPU.
#include "tests/support/gpu_kernels.h"
#include "tests/support/needs.h"

// Returns what the program printed with the table.
static json_t *capture_tune_and_run(const char *name, const char *trials, const char *skipped) {
    need_modules("torch, triton");
    const char *script = format("tests/fixtures/triton_program/%s.py", name);
    const char *calls = sandbox(name), *table = sandbox(format("%s.json", name));
    expect_text(succeed("capture", "-o", calls, "--", "python3", "-B", script).err, skipped);
    succeed("tune", calls, "--name", name, "--trials", trials);
    assert_string_equal(succeed("export", name, "--format=triton", "-o", table).err, "");
    succeed("check", table);
    return output_json(succeed("run", "--strict", "--table", table, "--", "python3", "-B", script));
}

TEST(hooks_heuristics_descriptors_and_subclasses_need_no_search) {
    json_t *report = capture_tune_and_run("features", "1", "Not captured: __main__.indirect");
    assert_true(json_equal(report, parse("{`timed`: 0}")));
}

TEST(poor_options_and_lists_are_improved_where_that_is_safe) {
    json_t *report = capture_tune_and_run("on_gpu", "30", "only_compiled (torch.compile");
    assert_true(json_integer_at(report, "warps") > 1);
    assert_int_equal(json_integer_at(report, "block"), 64);
    assert_in_range(json_integer_at(report, "other_block"), 16, 32);
}

RUN_TESTS(T(hooks_heuristics_descriptors_and_subclasses_need_no_search),
          T(poor_options_and_lists_are_improved_where_that_is_safe))
