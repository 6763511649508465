#include "tests/support/lookups.h"

const char *ask_exports(const char *source, const char *queries, const char *option) {
    const char *path = write_file("queries.txt", queries);
    succeed("export", source, "-o", sandbox("grid.h"), option);
    succeed("export", source, "-o", sandbox("grid_table.py"), "--format", "python", option);
    expect_status(run_program("cc", "-std=c99", "-O1", "-fsanitize=undefined",
                              "-fno-sanitize-recover=all", "-I", sandbox(""),
                              "tests/fixtures/export/ask.c", "-o", sandbox("ask")),
                  0);
    const char *answers = expect_status(run_program(sandbox("ask"), path), 0).out;
    set_variable("PYTHONPATH", sandbox(""));
    const char *from_python =
        expect_status(run_program("python3", "-B", "tests/fixtures/export/ask.py", path), 0).out;
    size_t same = 0, line = 1;
    for (; answers[same] && answers[same] == from_python[same]; same++)
        line += answers[same] == '\n';
    expect(answers[same] == from_python[same], "query %zu: C says %.60s, and Python %.60s", line,
           answers + same, from_python + same);
    return answers;
}

void expect_answers(const char *source, const char *option, const char *const (*cases)[2],
                    size_t count) {
    AUTO_TEXT Text queries = {0};
    for (size_t i = 0; i < count; i++)
        text_printf(&queries, "%s\n", cases[i][0]);
    AUTO_FREE char *answers = string_copy(ask_exports(source, queries.bytes, option));
    char *rest = answers;
    for (size_t i = 0; i < count; i++) {
        const char *answer = strsep(&rest, "\n");
        expect(string_equal(answer, cases[i][1]), "%s gave \"%s\"", cases[i][0], answer);
    }
}
