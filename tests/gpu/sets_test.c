// A folder of Triton kernels that share the GPU, with no reference but their shortlists.
#include "tests/support/kernel_folders.h"
#include "tests/support/needs.h"

// Its module asks about the GPU at import, and GROUP=16 is wrong.
static void add_matmul(const char *name) {
    json_t *spec = parse(read_file("examples/triton_matmul/kernel.json"));
    merge_patch(
        spec,
        parse(format(
            "{`name`: `%s`, `reference`: `shortlist`, `max_error`: 2e-3, `check_shapes`: null,"
            " `shapes`: [{`m`: 512, `n`: 512, `k`: 512}, {`m`: 300, `n`: 512, `k`: 512}],"
            " `tuning_key`: `k`, `calls`: `m`, `stateless`: true,"
            " `shortlist`: [{`GROUP`: 16}, {}, {`BLOCK_M`: 64}]}",
            name)));
    write_file(format("calls/%s/kernel.json", name), keep(json_to_line(spec)));
    write_file(format("calls/%s/matmul.py", name),
               format("%s\nassert torch.cuda.get_device_name(0).startswith('NVIDIA')\n"
                      "right = matmul\n"
                      "def matmul(c, a, b, **config):\n"
                      "    right(c, a, b, **config)\n"
                      "    if config['GROUP'] == 16: c.mul_(2)\n",
                      read_file("examples/triton_matmul/matmul.py")));
}

TEST(triton_kernels_are_compiled_ahead_voted_on_and_tuned_side_by_side) {
    need_python("torch, triton");
    add_matmul("one");
    add_matmul("two");
    Run run =
        succeed("tune", sandbox("calls"), "--name=both", "--trials=1", "--at-once=2", "--json");
    expect_no_text(run.err, "not compiled ahead");
    for (const char *const *name = NAMES("one", "two"); *name; name++) {
        json_t *kernel = summary_of_kernel(output_json(run), *name);
        json_t *keys = json_object_get(kernel, "keys");
        assert_int_equal(json_array_size(json_object_get(kernel, "disagreeing")), 2);
        assert_int_equal(json_array_size(keys), 1);
        assert_int_equal(
            json_integer_at(json_object_get(json_array_get(keys, 0), "config"), "GROUP"), 4);
    }
}

RUN_TESTS(T(triton_kernels_are_compiled_ahead_voted_on_and_tuned_side_by_side))
