#include "tests/support/own_kernels.h"
#include "tests/support/needs.h"

const char *cutlass_example(const char *changes) {
    static const char find[] =
        "import importlib.util, os, sys\n"
        "sys.path.insert(0, os.path.abspath('examples/cutlass_gemm/nvidia'))\n"
        "print(importlib.util.find_spec('cutlass_library').origin, end='')";
    need_nvcc();
    Run found = run_program("python3", "-c", find);
    if (found.status != 0)
        skip_test("the package nvidia-cutlass is not installed");
    const char *headers =
        format("{`include_dirs`: [`%s/source/include`]}", keep(path_folder(found.out)));
    return variant_of(variant_of("examples/cutlass_gemm", headers), changes);
}

json_t *expect_way(const json_t *rows, const char *way, const char *status, const char *cause) {
    json_t *row = row_with(rows, format("{`WAY`: `%s`}", way));
    expect(string_equal(json_text_at(row, "status"), status) &&
               strstr(json_text_at(row, "message"), cause),
           "%s is not %s with \"%s\", but %s: %s", way, status, cause, json_text_at(row, "status"),
           json_text_at(row, "message"));
    return row;
}
