// From tensors to a shape, on the specs of the built-ins.
#include "runtime/inference.h"
#include "tests/support/made_results.h"

// `shapes` ends with NULL.
static const Kernel *tuned_on(const char *folder, const char *const *shapes) {
    static Kernel *kernels[32]; // none is ever closed
    static size_t count;
    made_start(folder, "made");
    while (*shapes)
        made_row(made_target("H100", 90, 132, *shapes++), "", 1, 1e-9);
    Selection selection;
    Error error;
    expect_done(
        selection_choose(&selection, &made, 1, &(Policy){.budgets = parse("[0.1]")}, &error));
    results_free(&made);
    expect_done(kernels[count] = kernel_open(&selection, &error));
    return kernels[count++];
}

// Each tensor is written as "name type size size...". Gives the shape and outputs, or the error.
static const char *inferred(const Kernel *kernel, const char *keys, const char *const *tensors) {
    json_t *call = keep_json(json_pack("{sO s{}}", "keys", parse(keys), "tensors"));
    for (; *tensors; tensors++) {
        json_t *words = keep_json(json_split(*tensors, " ")), *sizes = json_array();
        for (size_t i = 2; i < json_array_size(words); i++)
            json_array_append_new(
                sizes,
                json_integer(strtoll(json_string_value(json_array_get(words, i)), NULL, 10)));
        json_object_set_new(json_object_get(call, "tensors"),
                            json_string_value(json_array_get(words, 0)),
                            json_pack("{sO so}", "type", json_array_get(words, 1), "shape", sizes));
    }
    Error error;
    json_auto_t *answer = infer_shape(kernel, call, &error);
    return answer ? format("%s %s", keep(settings_to_text(json_object_get(answer, "shape"))),
                           keep(json_to_line(json_object_get(answer, "outputs"))))
                  : format("%s", error.message);
}

#define expect_inferred(kernel, keys, wanted, ...)                                                 \
    expect_text(inferred(kernel, keys, NAMES(__VA_ARGS__)), with_quotes(wanted))

TEST(attention_reads_its_keys_from_sizes_types_and_optional_tensors) {
    const Kernel *kernel = tuned_on("kernels/attention", NAMES("", "sequences=4,length=512"));
    expect_inferred(kernel, "{}",
                    "batch=2 heads=6 kv_heads=3 length=70 causal=1 head_dim=64 dtype=bf16 "
                    "kv_length=0 sequences=1",
                    "q bf16 2 6 70 64", "k bf16 2 3 70 64");
    expect_inferred(kernel, "{}", "kv_length=900 ", "q f16 1 6 70 64", "k f16 1 3 900 64");
    expect_inferred(kernel, "{}", "sequences=7 ", "q f16 1 6 70 64", "query_starts i32 1 8",
                    "key_starts i32 1 8");
    expect_inferred(kernel, "{}", "kv_length=0 sequences=1 window=0 int8_cache=1",
                    "q f16 1 6 70 64", "k_cache i8 1 3 70 64", "v_cache i8 1 3 70 64",
                    "k_cache_scales f32 1 3 70", "v_cache_scales f32 1 3 70");
    expect_inferred(kernel, "{}", "k has the type bf16, but the kernel takes dtype = f16",
                    "q f16 1 6 70 64", "k bf16 1 3 70 64");
    expect_inferred(kernel, "{}", "of k has the size", "q f16 2 6 70 64", "k f16 1 4 70 64");
    expect_inferred(kernel, "{`mask_mod`: 1}", "mask_mod must be a string", "q f16 2 6 70 64");
}

TEST(a_key_is_solved_for_through_derived_names) {
    const Kernel *gemm = tuned_on("kernels/gemm", NAMES("", "bias=1,activation=gelu"));
    expect_inferred(gemm, "{}", "m=15 n=264 k=512 dtype=f16 bias=0 activation=none",
                    "a f16 3 5 512", "b f16 264 512", "group_starts i32 2");
    expect_inferred(gemm, "{}", "n=66 k=512 dtype=bf16 bias=1 activation=gelu residual=0 groups=4",
                    "a bf16 9 512", "b bf16 264 512", "biases bf16 264", "group_starts i32 5");
    gemm = tuned_on("kernels/gemm", NAMES("", "n=264,activation=gelu"));
    expect_inferred(gemm, "{}", "pass activation=", "a bf16 9 512", "b bf16 264 512",
                    "group_starts i32 2");
    gemm = tuned_on("kernels/gemm", NAMES("", "norm=1,epsilon=1e-5"));
    expect_inferred(gemm, "{}", "norm=0 epsilon=0.0", "a bf16 1 512", "b bf16 264 512",
                    "group_starts i32 2");
    expect_inferred(gemm, "{}", "norm=1 epsilon=1e-05", "a bf16 1 512", "b bf16 264 512",
                    "norm_weight bf16 512", "group_starts i32 2");
    const Kernel *swiglu = tuned_on("kernels/swiglu", NAMES(""));
    expect_inferred(swiglu, "{}", "columns=50 dtype=f16 packed=1", "gate f16 7 100");
    expect_inferred(swiglu, "{}", "columns=100 dtype=f16 packed=0", "gate f16 7 100",
                    "up f16 7 100");
    const Kernel *rope = tuned_on("kernels/rope", NAMES(""));
    expect_inferred(rope, "{}", "rotary_dim=20", "q f16 7 5 80", "k f16 7 1 80",
                    "cos_sin f32 7 20");
    expect_inferred(rope, "{}",
                    "tokens=7 heads=5 kv_heads=1 head_dim=80 rotary_dim=0 interleaved=0 dtype=f16 "
                    "max_positions=900",
                    "q f16 7 5 80", "k f16 7 1 80", "cos_sin f32 900 80");
    const Kernel *rmsnorm = tuned_on("kernels/rmsnorm", NAMES("", "epsilon=0.001"));
    expect_inferred(rmsnorm, "{}", "pass epsilon=", "x bf16 7 64");
    expect_inferred(rmsnorm, "{`epsilon`: 0.5}", "`type`: `f8e4m3`", "x f16 7 64", "scales f32 7");
}

TEST(a_size_that_several_values_give_is_not_guessed) {
    const Kernel *kernel = tuned_on(
        variant_of("tests/fixtures/cpp", "{`tensors`: {`x`: {`shape`: [`ceil_div(n, 8)`]}}}"),
        NAMES(""));
    expect_inferred(kernel, "{}", "pass n=", "x f32 10", "weights f32 5");
    expect_inferred(kernel, "{`n`: 75}", "`shape`: [75]", "x f32 10", "weights f32 5");
}

RUN_TESTS(T(attention_reads_its_keys_from_sizes_types_and_optional_tensors),
          T(a_key_is_solved_for_through_derived_names),
          T(a_size_that_several_values_give_is_not_guessed))
