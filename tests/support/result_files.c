#include "tests/support/result_files.h"

#include <zlib.h>

const char *cache_text(const char *rest) {
    return with_quotes(
        format("{`device_name`: `A100`, `kernel_name`: `mul<2>`, `problem_size`: [8, 4],\n"
               "`tune_params_keys`: [`a`, `b`], `tune_params`: {`a`: [1, 2, 3], `b`: [`x`, `y`]},\n"
               "`cache`: {\n%s",
               rest));
}

const char *t4_text(const char *metadata, const char *rest) {
    return with_quotes(format("{`metadata`: %s,\n`results`: [\n%s", metadata, rest));
}

const char *write_gzip(const char *name, const char *text, size_t repeats) {
    const char *path = sandbox(name);
    gzFile file = gzopen(path, "wb");
    while (repeats--)
        assert_true(gzputs(file, text) >= 0);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}
