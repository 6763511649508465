// A C kernel's library computes what was measured, or does not build.
#include "tests/support/made_results.h"
#include "tests/support/needs.h"

static const char caller[] =
    "#include <stdio.h>\n#include \"tuned.h\"\n"
    "int main(void) {\n"
    "    static _Alignas(256) float x[64], y[64];\n"
    "    saxpy_library *library;\n"
    "    saxpy_open(&library);\n"
    "    for (int n = 1; n <= 2; n++) {\n"
    "        saxpy_tensors tensors = {x, y};\n"
    "        saxpy_launch(library, &tensors, (saxpy_shape){n}, 1, 0, 0, 0);\n"
    "        printf(\"%g \", y[0]);\n"
    "    }\n"
    "}\n";

static const char *kernel_with(const char *flags, const char *before, const char *body) {
    const char *kernel =
        variant_of("examples/saxpy",
                   format("{`flags`: [%s], `source`: `own.c`, `shapes`: [{`n`: 99}]}", flags));
    write_file(format("%s/own.c", strrchr(kernel, '/') + 1),
               format("%s\nvoid saxpy(float *y, const float *x, float a, int n) {\n"
                      "(void)TILE; %s;\n}\n",
                      before, body));
    return kernel;
}

// Two configurations, for n=1 and n=2.
static Run export_pair(const char *name, const char *flags, const char *before, const char *body) {
    made_start(kernel_with(flags, before, body), name);
    made_row(made_target("CPU", 0, 1, "n=1"), "TILE=256", 1, 0);
    made_row(made_target("CPU", 0, 1, "n=2"), "TILE=1024", 1, 0);
    made_store();
    return tiletune("export", name, "--format=library", "-o", sandbox("tuned.h"));
}

#define build(...)                                                                                 \
    run_program(__VA_ARGS__, "-O2", write_file("caller.c", caller), sandbox("tuned.c"), "-o",      \
                sandbox("caller"))

static void expect_results(Run built, const char *results) {
    expect_status(built, 0);
    assert_string_equal(run_program(sandbox("caller")).out, results);
}

static void expect_stopped(Run built, const char *cause) {
    expect_text(expect_status(built, 1).err, cause);
}

TEST(a_variable_that_a_macro_defines_is_each_configurations_own) {
    expect_status(export_pair("hidden", "",
                              "#define COUNTER(name) static int name##_count;\nCOUNTER(call)\n"
                              "#define STATE int plain; static int set = 1;\nSTATE",
                              "y[0] = ++call_count + 10 * ++plain + 100 * set++"),
                  0);
    expect_results(build("cc"), "111 111 ");
    expect_refusal(export_pair("both", "", "static int calls;\n#define calls calls", "calls++"), 1,
                   "would share \"calls\"");
}

TEST(a_type_whose_name_is_pasted_is_each_configurations_own) {
    expect_status(
        export_pair("pasted", "",
                    "#define TYPE(name) typedef struct { char v[TILE / 256]; } name##_t;\n"
                    "TYPE(tile)\n#define VECTOR(name) typedef float name##_v "
                    "__attribute__((vector_size(TILE / 64)));\nVECTOR(tile)",
                    "y[0] = 100 * sizeof(tile_t) + sizeof(tile_v)"),
        0);
    expect_results(build("cc"), "104 416 ");
}

TEST(threads_take_turns_only_with_static_variables) {
    const char *threaded = write_file(
        "threaded.c",
        "#include <pthread.h>\n#include \"tuned.h\"\n"
        "static saxpy_library *library;\n"
        "static _Alignas(256) float y[2][128] = {{1, [64] = 1}, {2, [64] = 2}};\n"
        "static void *call(void *own) {\n"
        "    saxpy_launch(library, &(saxpy_tensors){(float *)own + 64, own}, (saxpy_shape){1}, 1, "
        "0, 0, 0);\n"
        "    return 0;\n}\n"
        "int main(void) {\n    pthread_t other;\n    saxpy_open(&library);\n"
        "    pthread_create(&other, 0, call, y[0]);\n    call(y[1]);\n    pthread_join(other, 0);\n"
        "    return y[0][0] != 2 || y[1][0] != 4;\n}\n");
    expect_status(
        export_pair("scratch", "", "#include <unistd.h>",
                    "static volatile float kept; kept = x[0]; usleep(200000); y[0] += kept"),
        0);
    expect_status(
        run_program("cc", "-pthread", threaded, sandbox("tuned.c"), "-o", sandbox("threaded")), 0);
    expect_status(run_program(sandbox("threaded")), 0);
    expect_status(export_pair("pure", "", "static const float one[] = {1};", "y[0] = one[0]"), 0);
    expect_no_text(read_file(sandbox("tuned.c")), "pthread");
}

TEST(flags_that_change_results_are_applied_or_asked_for) {
    need_program("gcc");
    need_program("clang");
    expect_status(export_pair("wraps", "`-fwrapv`, `-fno-strict-aliasing`",
                              "static volatile int most = 2147483647;\n"
                              "__attribute__((noipa)) int pun(int *i, float *f) {"
                              " *i = 1; *f = 0; return *i; }",
                              "int i = most, j; y[0] = (i + 1 > i) + 2 * pun(&j, (float *)&j)"),
                  0);
    expect_results(build("gcc"), "0 0 ");
    expect_stopped(build("clang"), "-DTILETUNE_HAS_FWRAPV");
    expect_results(build("clang", "-fwrapv", "-fno-strict-aliasing", "-DTILETUNE_HAS_FWRAPV",
                         "-DTILETUNE_HAS_FNO_STRICT_ALIASING"),
                   "0 0 ");
    expect_stopped(build("gcc", "-ffast-math"), "tuned without -ffast-math");

    expect_status(export_pair("chars", "`-funsigned-char`, `-fshort-enums`, `-Ofast`",
                              "#include <math.h>\nenum e { E };",
                              "y[0] = fabsf((char)200) + sizeof(enum e)"),
                  0);
    expect_stopped(build("gcc", "-fsigned-char"), "compile with -funsigned-char");
    expect_stopped(build("gcc", "-funsigned-char"), "-DTILETUNE_HAS_FSHORT_ENUMS");
    expect_results(build("gcc", "-funsigned-char", "-fshort-enums", "-DTILETUNE_HAS_FSHORT_ENUMS"),
                   "201 201 ");
}

TEST(macros_are_those_of_tuning) {
    const char *forced = write_file("forced.h", "#define FORCED 100\n");
    expect_status(
        export_pair("macros",
                    format("`-DGONE`, `-UGONE`, `-Wp,-DTEN=10`, `-include`, `%s`", forced),
                    "#if defined(GONE) || defined(USERS)\n#define ONE 2\n"
                    "#else\n#define ONE 1\n#endif",
                    "y[0] = ONE + TEN + FORCED"),
        0);
    expect_results(build("cc", "-DUSERS"), "111 111 ");
}

TEST(the_flags_in_cc_and_the_instruction_set_count_too) {
    const char *kernel = kernel_with("", "#if defined(__AVX__) || defined(__ARM_NEON)\n#endif",
                                     "for (int i = 0; i < n; i++) y[i] += SCALE * x[i]");
    set_variable("CC", "cc -DSCALE=2");
    succeed("tune", kernel, "--name", "cc", "--trials", "2");
    succeed("export", "cc", "--format=library", "-o", sandbox("tuned.h"));
    set_variable("CC", NULL);
    expect_results(build("cc", "-march=native"), "0 0 ");
    expect_stopped(build("cc", "-march=native", "-U__AVX__", "-U__ARM_NEON"), "was tuned with it");
    expect_refusal(tiletune("export", "cc", "--format=library", "-o", sandbox("tuned.h")), 3,
                   "another CC");
}

RUN_TESTS(T(a_type_whose_name_is_pasted_is_each_configurations_own),
          T(threads_take_turns_only_with_static_variables),
          T(a_variable_that_a_macro_defines_is_each_configurations_own),
          T(flags_that_change_results_are_applied_or_asked_for), T(macros_are_those_of_tuning),
          T(the_flags_in_cc_and_the_instruction_set_count_too))
