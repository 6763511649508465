// Capturing, tuning and applying on unmodified Triton programs, on a GPU.
#include "tests/support/needs.h"

#define PYTHON(name) "python3", "-B", format("tests/fixtures/triton_program/%s.py", name)

TEST(hooks_heuristics_descriptors_and_subclasses_are_captured_and_replayed) {
    need_python("torch, triton");
    Run run = succeed("capture", "-o", sandbox("features"), "--", PYTHON("features"));
    assert_true(json_equal(output_json(run), parse("{`timed`: 0}")));
    expect_text(run.err, "Captured 7 kernels");
    expect_status(run_program(PYTHON("replay"), sandbox("features")), 0);
}

static void narrow_search(const char *kernel, const char *parameters) {
    const char *name = format("calls/%s/kernel.json", kernel);
    json_t *spec = parse(read_file(sandbox(name)));
    merge_patch(json_object_get(spec, "parameters"), parse(parameters));
    write_file(name, keep(json_to_line(spec)));
}

TEST(poor_options_and_lists_are_improved_where_that_is_safe) {
    need_python("torch, triton");
    const char *calls = sandbox("calls"), *table = sandbox("tuned.json");
    succeed("capture", "-o", calls, "--", PYTHON("on_gpu"), "launches", "graph");
    narrow_search("one_warp", "{`num_warps`: [1, 8], `num_stages`: [3], `maxnreg`: [null]}");
    narrow_search("small_blocks", "{`BLOCK`: [16, 32, 64], `num_warps`: [4], `maxnreg`: [null]}");
    expect_no_text(succeed("tune", calls, "--name=mine", "--trials=3").err, "not compiled ahead");
    assert_string_equal(succeed("export", "mine", "--format=triton", "-o", table).err, "");
    succeed("check", table);
    json_t *report = output_json(succeed("run", "--strict", "--table", table, "--",
                                         PYTHON("on_gpu"), "launches", "other_size", "graph"));
    assert_true(json_equal(report, parse("{`warps`: 8, `block`: 64, `other_block`: 32}")));
}

TEST(torch_compile_runs_and_its_own_launches_are_listed) {
    need_python("torch, triton");
    set_variable("TORCHINDUCTOR_COMPILE_THREADS", "1");
    Run run = succeed("capture", "-o", sandbox("compiled"), "--", PYTHON("on_gpu"), "compiled");
    expect_text(run.err, "Not captured: __main__.only_compiled (torch.compile launches it)");
    expect_text(read_file(sandbox("compiled/small_blocks/kernel.json")), "shortlist");
}

RUN_TESTS(T(poor_options_and_lists_are_improved_where_that_is_safe),
          T(hooks_heuristics_descriptors_and_subclasses_are_captured_and_replayed),
          T(torch_compile_runs_and_its_own_launches_are_listed))
