// `latest` names the newest release, in every place that takes one.
#include <sys/stat.h>

#include "tests/support/fleet_campaigns.h"
#include "tests/support/home_database.h"

static const char *kernel;

// Releases s1 and s2 of saxpy, and then p1 of another kernel.
static void release_three(void) {
    if (kernel)
        return;
    kernel = variant_of("examples/saxpy", "{`shapes`: [{`n`: 100}]}");
    succeed("tune", kernel, "--name", "saxpy", "--trials", "1");
    expect_refusal(tiletune("export", "--release", "latest"), 2, "there is no release yet");
    succeed("tune", made_kernel(1, false, "(void)X"), "--name", "paced");
    succeed("release", "s1", "saxpy");
    succeed("release", "s2", "saxpy");
    succeed("release", "p1", "paced");
}

static const char *baseline_of(const char *name) {
    return json_text_at(json_object_get(campaign_status(name), "orders"), "baseline");
}

static void expect_commands_find_it(const char *name) {
    Run newest = succeed("export", "--release", "latest");
    assert_string_equal(newest.out, succeed("export", "--release", "p1").out);
    expect_text(newest.err, "The latest release is \"p1\", of paced");
    assert_string_equal(succeed("export", "--release", "latest:saxpy").out,
                        succeed("export", "--release", "s2").out);
    expect_refusal(tiletune("export", "--release", "latest:gemm"), 2, "no release of gemm yet");
    assert_string_equal(succeed("diff", "s1", "latest").out, succeed("diff", "s1", "s2").out);
    assert_string_equal(succeed("diff", "latest", "s1").out, succeed("diff", "s2", "s1").out);
    succeed("submit", kernel, "--name", name, "--baseline", "latest");
    assert_string_equal(baseline_of(name), "s2");
    expect_refusal(tiletune("release", "latest", "saxpy"), 2, "stands for the newest");
    expect_refusal(tiletune("release", "latest:saxpy", "saxpy"), 2, "stands for the newest");
}

static json_t *get(Server server, const char *path) {
    const char *header =
        write_file("header", format("Authorization: Bearer %s", getenv("TILETUNE_TOKEN")));
    return output_json(run_program("curl", "-fsS", "--noproxy", "*", "-H", format("@%s", header),
                                   format("%s/api/v1/%s", server.url, path)));
}

TEST(commands_and_routes_take_the_newest_of_the_kernel_at_hand) {
    release_three();
    expect_commands_find_it("direct");
    const char *token = succeed("grant", "write", "nightly").out;
    Server server = start_server(NO_OPTIONS);
    set_variable("TILETUNE_TOKEN", format("%.*s", (int)strcspn(token, "\n"), token));
    set_variable("TILETUNE_SERVER", server.url);
    expect_commands_find_it("remote");
    assert_string_equal(json_text_at(get(server, "releases/latest/export?format=json"), "release"),
                        "p1");
    json_t *comparison = get(server, "compare?a=release:latest&b=campaign:saxpy");
    assert_string_equal(json_text_at(json_object_get(comparison, "a"), "name"), "s2");
    json_t *made = output_json(succeed("release", "s3", "saxpy", "--base", "latest", "--json"));
    assert_string_equal(json_text_at(made, "base"), "s2");

    start_worker(server, "w", "--device", "cpu");
    wait_for_trials("remote", 1);
    succeed("submit", kernel, "--name", "remote", "--baseline", "latest");
    assert_string_equal(baseline_of("remote"), "s2"); // it keeps the one that it began with
    stop_server(server);
}

static struct timespec build_and_date(const char *path) {
    struct stat status;
    expect_status(run_program("cmake", "--build", sandbox("built")), 0);
    assert_int_equal(stat(path, &status), 0);
    return status.st_mtim;
}

TEST(cmake_fetches_it_again_and_an_old_release_of_that_name_keeps_it) {
    release_three();
    set_variable("MAKEFLAGS", "");
    write_file("app/main.c", "#include \"tuned.h\"\nint main(void) {\n    return 0;\n}\n");
    write_file("app/CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.20)\nproject(app C)\n"
               "find_package(tiletune REQUIRED)\nadd_executable(app main.c)\n"
               "tiletune_fetch(app RELEASE latest:saxpy OUTPUT tuned.h LIBRARY)\n");
    expect_status(
        run_program("cmake", "-S", sandbox("app"), "-B", sandbox("built"),
                    format("-DCMAKE_PREFIX_PATH=%s", keep(path_folder(tiletune_program())))),
        0);
    struct timespec first = build_and_date(sandbox("built/app")),
                    second = build_and_date(sandbox("built/app"));
    assert_memory_equal(&first, &second, sizeof first);
    succeed("release", "newer-still", "saxpy");
    second = build_and_date(sandbox("built/app"));
    assert_memory_not_equal(&first, &second, sizeof first);
    expect_text(read_file(sandbox("built/tuned.h")), "newer-still");

    run_sql("INSERT INTO releases (name, kernel, row_count, manifest)"
            " SELECT 'latest', kernel, row_count, manifest FROM releases WHERE name = 's1'");
    succeed("release", "newest", "saxpy");
    assert_string_equal(succeed("export", "--release", "latest").out,
                        succeed("export", "--release", "s1").out);
}

RUN_TESTS(T(commands_and_routes_take_the_newest_of_the_kernel_at_hand),
          T(cmake_fetches_it_again_and_an_old_release_of_that_name_keeps_it))
