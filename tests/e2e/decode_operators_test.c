// With no GPU: the decoding operators find their shapes from the tensors that servers have.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"

static void store_rows(const char *kernel, const char *wide, const char *narrow,
                       const char *routing) {
    const char *const shapes[] = {
        wide, format("%s,cache=fp8,scale_by=head", narrow),
        format("%s,cache=int4,rotation=64,head_stride=1024,token_stride=64,%s", narrow, routing)};
    made_start(format("kernels/%s", kernel), format("server/%s", kernel));
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        made_row(
            made_target("A100", 80, 108, format("heads=8,kv_heads=2,head_dim=64,%s", shapes[i])),
            "", 1, 0);
    made_store();
}

TEST(pools_tables_and_layouts_need_not_be_the_tuned_ones) {
    need_nvrtc();
    need_modules("torch");
    use_lasting_compile_cache();
    store_rows("decode_attention", "length=200", "length=900", "recent_pages=2");
    store_rows("cache_append", "tokens=9", "tokens=9", "routed=1");
    set_variable("PYTHONPATH", "python");
    Run run =
        run_program("python3", "-B", "tests/fixtures/decode_attention/find_shapes.py", "server");
    expect_text(expect_status(run, 0).out, "The shapes are found");
    expect_text(run.out, "of v has the stride");
}

RUN_TESTS(T(pools_tables_and_layouts_need_not_be_the_tuned_ones))
