// The gate, and the builds that run it.
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/fleet.h"
#include "tests/support/needs.h"

static const char paced[] = "tests/fixtures/paced";

static const char *paced_header(void) {
    if (!is_file(sandbox("paced.h"))) {
        succeed("tune", paced, "--name", "paced");
        succeed("export", "paced", "-o", sandbox("paced.h"));
    }
    return sandbox("paced.h");
}

static void append(const char *folder, const char *name, const char *more) {
    const char *path = format("%s/%s", folder, name), *text = format("%s%s", read_file(path), more);
    Error error;
    expect(file_write(path, text, strlen(text), &error), "%s", error.message);
}

static const char *replaced(const char *text, const char *old, const char *new) {
    Text result = {0};
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        text_printf(&result, "%.*s%s", (int)(found - text), text, new);
    text_add(&result, text);
    return keep(text_take(&result));
}

TEST(the_gate_names_what_changed_and_needs_no_database) {
    const char *header = paced_header();
    use_new_home("absent");
    set_variable("TILETUNE_POSTGRES", sandbox("absent"));
    expect_text(succeed("check", header, paced).out, "is true of");
    succeed("check", header,
            variant_of(paced, "{`description`: `new`, `max_error`: 1, `shapes`: [{`n`: 9}]}"));
    const char *copy = variant_of(paced, "{}");
    append(copy, "pace.h", "\n");
    expect_refusal(tiletune("check", header, copy), 1, "include \"pace.h\" has changed");
    append(copy, "paced.c", "\n");
    json_t *report = output_json(expect_status(tiletune("check", header, copy, "--json"), 1));
    assert_true(json_equal(report, parse("{`ok`: false, `warnings`: [], `rows`: null, `changes`:"
                                         " [`source \\`paced.c\\` has changed`,"
                                         "  `include \\`pace.h\\` has changed`]}")));
    expect_refusal(tiletune("check", header, variant_of(paced, "{`flags`: [`-ffast-math`]}")), 1,
                   "flag \"-fno-math-errno\" is gone\n  flag \"-ffast-math\" is new");
    expect_refusal(tiletune("check", header, variant_of(paced, "{`constraints`: [`n < 9`]}")), 1,
                   "the spec's \"constraints\" is new");
    expect_refusal(tiletune("check", header, "examples/saxpy"), 1, "not of \"saxpy\"");

    const char *newer = write_file("newer-cc", "#!/bin/sh\necho 'cc (GCC) 99.1.0'\n");
    chmod(newer, 0755);
    expect_text(succeed("check", header, paced, "--compiler", newer).err,
                "the build's is \"cc (GCC) 99.1.0\"");
    set_variable("CC", newer);
    expect_refusal(tiletune("check", header, paced), 1, "is now \"cc (GCC) 99.1.0\"");
    assert_false(is_folder(sandbox("absent/cluster")));
}

TEST(a_header_may_travel_but_not_be_edited) {
    need_quiet_machine();
    const char *text = read_file(paced_header());
    succeed("check", write_file("dos.h", format("\xef\xbb\xbf%s", replaced(text, "\n", "\r\n"))),
            paced);
    expect_refusal(
        tiletune("check", write_file("edited.h", replaced(text, "{2}, {2}", "{2}, {1}")), paced), 1,
        "was edited");
    expect_refusal(
        tiletune("check", write_file("cut.h", format("%.*s", (int)strlen(text) - 99, text)), paced),
        2, "is damaged");
    expect_refusal(tiletune("check",
                            write_file("bent.h", replaced(text, "\"target\": 1", "\"target\": 7")),
                            paced),
                   2, "damaged in \"rows\"");
    expect_refusal(tiletune("check",
                            write_file("later.h", replaced(text, "_table\": 1", "_table\": 2")),
                            paced),
                   2, "a newer tiletune");
    expect_refusal(tiletune("check", "README.md", paced), 2, "holds no record");
}

TEST(a_builds_own_flags_and_includes_are_compared) {
    const char *header = paced_header();
    const char *same =
        "-O1 -O3 -march=native -fno-math-errno -g -Wall -fPIC -DOTHER -I tests/fixtures/paced";
    assert_string_equal(
        succeed("check", header, paced, "--strict", "--compiler=cc", "--flags", same).err, "");
    write_file("my includes/pace.h", "enum { STEP_US = 1 };\n");
    const char *flags = write_file(
        "flags.txt", format("-O2 \r\n \r\n\t-DSTEP_US=2\r\n-I%s\r\n", sandbox("my includes")));
    const char *warnings = succeed("check", header, paced, "--flags-file", flags).err;
    expect_text(warnings, "lacks the flag \"-O3\"");
    expect_text(warnings, "lacks the flag \"-fno-math-errno\"");
    expect_text(warnings, "has the flag \"-DSTEP_US=2\"");
    expect_text(warnings, "my includes/pace.h\", which differs");
    expect_refusal(tiletune("check", header, paced, "--flags-file", flags, "--strict"), 1,
                   "\"-O2\"");
    expect_refusal(tiletune("check", header, paced, "--compiler=absent-cc"), 2, "--compiler");
}

static const char *verdicts(Run run, int status) {
    json_t *rows = json_object_get(output_json(expect_status(run, status)), "rows");
    return format("%s %s", json_text_at(json_array_get(rows, 0), "verdict"),
                  json_text_at(json_array_get(rows, 1), "verdict"));
}

#define measure(tolerance)                                                                         \
    tiletune("check", header, paced, "--measure", "--json", "--tolerance", tolerance)

TEST(measuring_again_finds_a_slowdown_and_a_broken_budget) {
    need_quiet_machine();
    const char *header = paced_header();
    assert_string_equal(verdicts(measure("60%"), 0), "ok ok");
    set_variable("PACED", "slow");
    assert_string_equal(verdicts(measure("60"), 1), "ok slower");
    assert_string_equal(verdicts(measure("2000"), 0), "ok ok");
    set_variable("PACED", "inaccurate");
    Run run = measure("60");
    assert_string_equal(verdicts(run, 1), "inaccurate inaccurate");
    expect_text(run.err, "BEST_FOR=2 for n=2 on ");
    expect_text(run.err, "over the budget of 0.001");
    set_variable("PACED", "unwritten");
    assert_string_equal(verdicts(measure("60"), 1), "failed failed");

    json_t *table = output_json(succeed("export", "paced", "--format=json"));
    json_object_set_new(json_array_get(json_object_get(table, "devices"), 0), "name",
                        json_string("Far"));
    expect_refusal(tiletune("check",
                            write_file("far.json", keep(json_dumps(table, JSON_SORT_KEYS))), paced,
                            "--measure"),
                   3, "such as Far");
}

// A copy of saxpy, tuned and released as "saxpy-1" in a home of its own.
static const char *released_saxpy(const char *home) {
    use_new_home(home);
    const char *kernel = variant_of("examples/saxpy", "{}");
    succeed("tune", kernel, "--name", "first", "--trials", "3");
    succeed("release", "saxpy-1", "first");
    return kernel;
}

TEST(the_make_project_builds_until_its_kernel_changes) {
    const char *kernel = released_saxpy("make-home");
    set_variable("MAKEFLAGS", "");
    const char *const *make =
        NAMES("make", "-C", "examples/make_project", format("TILETUNE=%s", tiletune_program()),
              format("KERNEL=%s", kernel), format("OUT=%s", sandbox("made")), "N=5000",
              "CFLAGS=-O3 -march=native");
    Run run = expect_status(finish(start_command(make, NULL)), 0);
    expect_text(run.out, "saxpy is right with TILE=");
    expect_text(run.err, "Match for n=5000: nearest shape");
    expect_no_text(run.err, "warning");
    append(kernel, "saxpy.c", "\n");
    expect_text(expect_status(finish(start_command(make, NULL)), 2).err, "\"saxpy.c\" has changed");
}

static Run build_with_cmake(const char *source, const char *kernel, const char *flags) {
    const char *folder = format("%s-build", kernel);
    set_variable("MAKEFLAGS", "");
    expect_status(
        run_program("cmake", "-S", source, "-B", folder,
                    format("-DCMAKE_PREFIX_PATH=%s", keep(path_folder(tiletune_program()))),
                    format("-DKERNEL=%s", kernel), format("-DCMAKE_CXX_FLAGS=%s", flags),
                    "-DCMAKE_BUILD_TYPE=RelWithDebInfo"),
        0);
    return run_program("cmake", "--build", folder, "-j2");
}

TEST(so_does_the_cmake_project) {
    const char *kernel = released_saxpy("cmake-home"), *source = "examples/cmake_project";
    expect_no_text(expect_status(build_with_cmake(source, kernel, "-Wall"), 0).err, "warning");
    const char *output = expect_status(run_program(format("%s-build/saxpy", kernel)), 0).out;
    expect_text(output, "n=1000000: exact");
    expect_text(output, "n=5000: nearest shape");
    expect_text(expect_status(build_with_cmake(source, kernel, "-ffast-math"), 0).err,
                "warning: the build has the flag \"-ffast-math\"");
    append(kernel, "saxpy.c", "\n");
    expect_text(expect_status(build_with_cmake(source, kernel, ""), 2).err,
                "\"saxpy.c\" has changed");
}

TEST(cmake_fetches_a_library_and_sees_options_that_a_target_inherits) {
    const char *kernel = released_saxpy("library-home");
    write_file("strict/main.c", "#include \"tuned.h\"\nint main(void) {\n"
                                "    axpy_library *library;\n    return axpy_open(&library);\n}\n");
    write_file(
        "strict/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(strict C CXX)\n"
        "find_package(tiletune REQUIRED)\nadd_library(fast INTERFACE)\n"
        "target_compile_options(fast INTERFACE -O3 $<$<COMPILE_LANGUAGE:C>:-march=native>\n"
        "                       $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app fast)\n"
        "tiletune_fetch(app RELEASE saxpy-1 OUTPUT tuned.h LIBRARY PREFIX axpy MAX_ERROR 1)\n"
        "tiletune_check(app HEADER ${CMAKE_BINARY_DIR}/tuned.h KERNEL ${KERNEL} STRICT)\n");
    expect_status(build_with_cmake(sandbox("strict"), kernel, ""), 0);
    expect_status(run_program(format("%s-build/app", kernel)), 0);
    append(sandbox("strict"), "CMakeLists.txt",
           "target_compile_definitions(fast INTERFACE TILE=3)\n");
    expect_text(expect_status(build_with_cmake(sandbox("strict"), kernel, ""), 2).err,
                "\"-DTILE=3\"");
}

TEST(cmake_fetches_from_a_server) {
    const char *kernel = released_saxpy("served-home");
    const char *expected = succeed("export", "--release=saxpy-1").out;
    Server server = start_server(NO_OPTIONS);
    const char *token_file = read_token_file();
    use_new_home("empty-home");
    write_file("remote/main.c", "#include \"tuned.h\"\nint main(void) {\n    return 0;\n}\n");
    write_file(
        "remote/CMakeLists.txt",
        format("cmake_minimum_required(VERSION 3.20)\nproject(remote C)\n"
               "find_package(tiletune REQUIRED)\nadd_executable(app main.c)\n"
               "tiletune_fetch(app RELEASE saxpy-1 OUTPUT tuned.h SERVER %s TOKEN_FILE \"%s\")\n",
               server.url, token_file));
    expect_status(build_with_cmake(sandbox("remote"), kernel, ""), 0);
    const char *header = format("%s-build/tuned.h", kernel);
    assert_string_equal(read_file(header), expected);
    stop_server(server);
    assert_int_equal(remove(header), 0);
    expect_text(expect_status(build_with_cmake(sandbox("remote"), kernel, ""), 2).err, server.url);
}

RUN_TESTS(T(cmake_fetches_from_a_server), T(the_gate_names_what_changed_and_needs_no_database),
          T(a_header_may_travel_but_not_be_edited), T(a_builds_own_flags_and_includes_are_compared),
          T(measuring_again_finds_a_slowdown_and_a_broken_budget),
          T(the_make_project_builds_until_its_kernel_changes), T(so_does_the_cmake_project),
          T(cmake_fetches_a_library_and_sees_options_that_a_target_inherits))
