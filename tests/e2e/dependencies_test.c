// What is measured is what would be built: files, flags and variables outside the spec's folder.
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/needs.h"

static const char right[] = "#define OP(x) (3 * (x) + 1)\n", wrong[] = "#define OP(x) (x)\n";

// y = OP(x), where `head` must supply OP.
static const char *kernel_with(const char *head, const char *changes) {
    static const char spec[] =
        "{`format`: 1, `name`: `op`, `language`: `c`, `source`: `op.c`, `shapes`: [{`n`: 1003}],"
        " `parameters`: {`TILE`: [1, 64]}, `default`: {`TILE`: 1}, `max_error`: 1e-5,"
        " `tensors`: {`x`: {`type`: `f32`, `shape`: [`n`], `role`: `input`},"
        "             `y`: {`type`: `f32`, `shape`: [`n`], `role`: `output`}},"
        " `launches`: [{`function`: `op`, `arguments`: [`y`, `x`, {`i32`: `n`}]}],"
        " `reference`: {`source`: `exact.c`,"
        "               `launches`: [{`function`: `op`, `arguments`: [`y`, `x`, {`i32`: `n`}]}]}}";
    static const char body[] = "void op(float *y, float *x, int n) {\n"
                               "    for (int i = 0; i < n; i++) y[i] = OP(x[i]);\n}\n";
    write_file("base/kernel.json", with_quotes(spec));
    write_file("base/exact.c", format("%s%s", right, body));
    write_file("base/op.c", format("%s\n%s", head, body));
    return variant_of(sandbox("base"), changes);
}

static const char *script(const char *name, const char *text) {
    const char *path = write_file(name, format("#!/bin/sh\n%s\n", text));
    assert_int_equal(chmod(path, 0755), 0);
    return path;
}

static const char *tune_and_check(const char *kernel, const char *name) {
    const char *table = sandbox(format("%s_table.h", name));
    succeed("tune", kernel, "--name", name, "-o", table);
    succeed("check", table, kernel, "--strict");
    return table;
}

// The kernel has become wrong since it was tuned under that name.
static void expect_stale(const char *kernel, const char *name, const char *cause) {
    const char *table = sandbox(format("%s_table.h", name));
    expect_refusal(tiletune("check", table, kernel), 1, cause);
    expect_refusal(tiletune("tune", kernel, "--name", name), 2, cause);
    expect_status(tiletune("tune", kernel, "--name", format("%s-again", name)), 1);
}

TEST(a_header_is_watched_however_it_is_found) {
    static const char *const ways[][3] = {
        {"absolute", "#include <op.h>", "{`flags`: [`-I%s`]}"},
        {"system", "#include <op.h>", "{`flags`: [`-isystem`, `%s`, `-MMD`]}"},
        {"forced", "", "{`flags`: [`-include`, `%s/op.h`]}"},
        {"macro", "#define NAME <op.h>\n#include NAME", "{`flags`: [`-Wp,-I%s`]}"},
        {"variable", "#include <op.h>", "{}"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const char *name = ways[i][0], *folder = sandbox(format("%s lib", name));
        const char *header = write_file(format("%s/op.h", folder), right);
        set_variable("CPATH", string_equal(name, "variable") ? folder : "");
        const char *kernel = kernel_with(ways[i][1], format(ways[i][2], folder));
        const char *table = tune_and_check(kernel, name);
        write_file(format("%s/unread.h", folder), wrong);
        succeed("check", table, kernel, "--strict");
        write_file(header, wrong);
        expect_stale(kernel, name, format("\"%s\" has changed", header));
    }
}

TEST(clang_and_a_home_with_a_space_report_headers_too) {
    need_program("clang");
    use_new_home("a home");
    for (const char *const *compiler = NAMES("clang", "gcc"); *compiler; compiler++) {
        const char *header = write_file(format("%s-lib/op.h", *compiler), right);
        set_variable("CC",
                     script(format("%s-wrapper", *compiler),
                            format("exec %s -isystem $(dirname %s) \"$@\"", *compiler, header)));
        const char *kernel = kernel_with("#include <stdint.h>\n#include <op.h>", "{}");
        expect_text(read_file(tune_and_check(kernel, *compiler)), "/usr/include/stdint.h");
        write_file(header, wrong);
        expect_stale(kernel, *compiler, "op.h\" has changed");
    }
}

TEST(a_header_that_appears_earlier_in_the_search_is_a_change) {
    write_file("first/other.h", "");
    write_file("second/op.h", right);
    const char *kernel =
        kernel_with("#include <op.h>",
                    format("{`flags`: [`-I%s`, `-I%s`]}", sandbox("first"), sandbox("second")));
    const char *table = tune_and_check(kernel, "shadowed");
    succeed("tune", kernel, "--name", "cached", "--no-transfer");
    assert_true(json_is_true(detail(json_array_get(results_of("cached"), 0), "cached")));
    write_file("first/op.h", wrong);
    expect_stale(kernel, "shadowed", "first/op.h\" is new");
    expect_text(expect_status(tiletune("check", table, kernel, "--measure"), 1).err, "TILE=");
}

TEST(the_compiler_command_and_its_libraries_are_watched) {
    const char *kernel =
        kernel_with("#ifndef ONE\n#define ONE 1\n#endif\n#define OP(x) (3 * x + ONE)", "{}");
    set_variable("CC", "cc");
    const char *table = tune_and_check(kernel, "command");
    set_variable("CC", "gcc");
    succeed("check", table, kernel, "--strict");
    set_variable("CC", "cc -DONE=2");
    expect_stale(kernel, "command", "\"CC\", has changed");

    set_variable("CC", "cc");
    const char *source = write_file("one/one.c", "float one(void) { return 1; }");
    const char *archive =
        script("archive", "cd \"$1\" && cc -fPIC -c one.c && ar r libone.a one.o");
    expect_status(run_program(archive, sandbox("one")), 0);
    kernel = kernel_with("float one(void);\n#define OP(x) (3 * x + one())",
                         format("{`flags`: [`-L%s`, `-lone`]}", sandbox("one")));
    tune_and_check(kernel, "linked");
    write_file(source, "float one(void) { return 2; }");
    expect_status(run_program(archive, sandbox("one")), 0);
    expect_stale(kernel, "linked", "libone.a\" has changed");
}

static void expect_only_tile_one_is_right(const char *kernel, const char *name) {
    succeed("tune", kernel, "--name", name);
    json_t *rows = results_of(name);
    assert_string_equal(json_text_at(row_with(rows, "{`TILE`: 1}"), "status"), "ok");
    const char *other = json_text_at(row_with(rows, "{`TILE`: 64}"), "status");
    expect(string_equal(other, "wrong") || string_equal(other, "inaccurate"), "%s: %s", name,
           other);
}

TEST(a_parameter_is_passed_to_whatever_reads_it) {
    write_file("tiled/op.h",
               "#ifndef TILE\n#define TILE 1\n#endif\n#define OP(x) (3 * x + TILE)\n");
    const char *outside =
        kernel_with("#include <op.h>", format("{`flags`: [`-I%s`]}", sandbox("tiled")));
    expect_only_tile_one_is_right(outside, "outside");
    expect_refusal(tiletune("export", "outside", "--format=library", "-o", sandbox("l.h")), 1,
                   "op.h\" uses a parameter");
    expect_only_tile_one_is_right(
        kernel_with("#define OP(x) (3 * x + ONE)", "{`flags`: [`-DONE=TILE`, `-DTILE=1`]}"),
        "flag");
    expect_only_tile_one_is_right(
        kernel_with("#define JOIN(a, b) a##b\n#define OP(x) (3 * x + JOIN(TI, LE))", "{}"),
        "pasted");
    set_variable("CC", script("adds-folder", format("exec cc -I%s \"$@\"", sandbox("tiled"))));
    expect_text(expect_status(tiletune("tune", kernel_with("#include <op.h>", "{}")), 2).err,
                "op.h\" reads the parameter TILE");
}

TEST(flags_act_as_in_the_users_build) {
    write_file("ahead/op.h", right);
    const char *kernel = kernel_with(
        "#include <op.h>",
        format("{`flags`: [`-I%s`, `-Iown`, `-Werror`, `-Wconversion`]}", sandbox("ahead")));
    write_file(format("%s/own/op.h", kernel), wrong);
    succeed("tune", kernel);

    kernel = kernel_with("#ifndef OP\n#define OP(x) 0\n#endif",
                         "{`flags`: [`-include`, `first.h`, `-isystem`, `own`]}");
    write_file(format("%s/first.h", kernel), "#include <op.h>\n");
    const char *header = write_file(format("%s/own/op.h", kernel), right);
    tune_and_check(kernel, "relative");
    succeed("export", "relative", "--format=library", "-o", sandbox("relative.h"));
    expect_text(read_file(sandbox("relative.c")), right);
    write_file(header, wrong);
    expect_stale(kernel, "relative", "\"own/op.h\" has changed");
}

TEST(an_include_whose_name_is_a_macro_travels) {
    const char *kernel = kernel_with("#define TEXT(x) #x\n#define NAME(n) TEXT(ops/op_##n.h)\n"
                                     "#define OF(n) NAME(n)\n#include OF(TILE)",
                                     "{}");
    write_file(format("%s/ops/op_1.h", kernel), right);
    write_file(format("%s/ops/op_64.h", kernel), wrong);
    expect_only_tile_one_is_right(kernel, "spelt");
}

TEST(a_build_commands_script_and_variables_are_watched) {
    const char *header = write_file("host/one.h", "#define ONE 1\n");
    const char *build =
        script("build.sh", format("exec cc -shared -fPIC -I%s $MORE \"$@\"", sandbox("host")));
    const char *kernel = kernel_with(
        "", format("{`build`: [`%s`, `{options}`, `{source}`, `-o`, `{output}`]}", build));
    write_file(format("%s/op.c", kernel), "#include <one.h>\nint one = ONE;");
    succeed("compile", kernel);
    assert_true(
        json_is_true(json_object_get(output_json(succeed("compile", kernel, "--json")), "cached")));
    set_variable("MORE", "--no-such-flag");
    expect_refusal(tiletune("compile", kernel), 1, "no-such-flag");
    set_variable("MORE", "");
    write_file(header, "#error edited\n");
    expect_refusal(tiletune("compile", kernel), 1, "edited");
    write_file(header, "#define ONE 1\n");
    script("build.sh", "echo replaced; exit 1");
    expect_refusal(tiletune("compile", kernel), 1, "replaced");
}

static void expect_cuda_header_watched(const char *changes, const char *source) {
    const char *header = write_file("cuda lib/deep.h", "static_assert(TILE == 1, \"passed\");\n");
    write_file("cuda lib/op.h", "#define TEXT(x) #x\n#include TEXT(deep.h)\n");
    const char *kernel = kernel_with("", changes);
    write_file(format("%s/op.cu", kernel), source);
    succeed("compile", kernel, "--arch=sm_80");
    json_t *again = output_json(succeed("compile", kernel, "--arch=sm_80", "--json"));
    assert_true(json_is_true(json_object_get(again, "cached")));
    write_file(header, "#error edited\n");
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80"), 1, "edited");
}

TEST(nvrtc_is_watched) {
    need_nvrtc();
    expect_cuda_header_watched(
        format("{`language`: `cuda`, `source`: `op.cu`, `reference`: `default`,"
               " `flags`: [`-I`, `%s`, `-include`, `op.h`], `launches`: [{`function`: `op`,"
               " `grid`: [1], `block`: [1], `arguments`: [`y`, `x`]}]}",
               sandbox("cuda lib")),
        "extern \"C\" __global__ void op(float *y, float *x) { *y = *x; }");
}

TEST(nvcc_is_watched) {
    need_nvcc();
    set_variable("CPATH", sandbox("cuda lib"));
    expect_cuda_header_watched(
        "{`language`: `cuda`, `source`: `op.cu`, `reference`: `default`, `build`: `nvcc`}",
        "#include <op.h>\n");
}

TEST(a_killed_compiler_is_not_the_configurations_fault) {
    const char *kernel = kernel_with("#define OP(x) (3 * x + 1 + 0 * TILE)", "{}");
    const char *once = write_file("once", ""), *always = write_file("always", "");
    // The first failure is a driver's whose child was killed.
    set_variable("CC", script("dies", format("case \"$*\" in\n"
                                             "*-DTILE=64*) [ -e %s ] && kill -9 $$;;\n"
                                             "*-DTILE=1*) rm %s 2>/dev/null && exit 1;;\n"
                                             "esac\nexec cc \"$@\"",
                                             always, once)));
    succeed("tune", kernel, "--name", "killed");
    assert_string_equal(json_text_at(row_with(results_of("killed"), "{`TILE`: 1}"), "status"),
                        "ok");
    expect_text(json_text_at(row_with(results_of("killed"), "{`TILE`: 64}"), "message"),
                "killed from outside");
    assert_int_equal(unlink(always), 0);
    succeed("tune", kernel, "--name", "killed");
    assert_string_equal(json_text_at(row_with(results_of("killed"), "{`TILE`: 64}"), "status"),
                        "ok");
}

RUN_TESTS(T(a_header_is_watched_however_it_is_found),
          T(clang_and_a_home_with_a_space_report_headers_too),
          T(a_header_that_appears_earlier_in_the_search_is_a_change),
          T(the_compiler_command_and_its_libraries_are_watched),
          T(a_parameter_is_passed_to_whatever_reads_it), T(flags_act_as_in_the_users_build),
          T(an_include_whose_name_is_a_macro_travels),
          T(a_build_commands_script_and_variables_are_watched), T(nvrtc_is_watched),
          T(nvcc_is_watched), T(a_killed_compiler_is_not_the_configurations_fault))
