// What another user of the machine can read.
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fleet.h"
#include "tests/support/needs.h"

static Account account_of(const char *name) {
    const struct passwd *user = getpwnam(name);
    assert_non_null(user);
    return (Account){user->pw_uid, user->pw_gid};
}

// Root lists the files, so one that is only hard to find counts as readable.
static void expect_nothing_readable(const char *home) {
    Account other = account_of("daemon");
    const char *list = write_file(
        "list", expect_status(run_program("find", home, "-type", "f", "-size", "+0"), 0).out);
    expect_text(read_file(list), home);
    assert_int_equal(chmod(list, 0644), 0);
    const char *script =
        "while read -r file; do if [ -r \"$file\" ]; then echo \"$file\"; fi; done <\"$0\"";
    Run run = expect_status(finish(start_command(NAMES("sh", "-c", script, list), &other)), 0);
    assert_string_equal(run.out, "");
}

static void submit_and_look(Server server, const char *name, const char *option) {
    Run worker = start_worker(server, name, "--device", "cpu", option);
    const char *kernel = variant_of(
        "examples/saxpy",
        format("{`tensors`: {`x`: {`fill`: {`file`: `%s`, `raw`: `f32`, `repeat`: true}}}}",
               write_file("x.bin", "aaa?bbb?ccc?")));
    succeed("submit", kernel, "--name", name, "--shape", format("n=%zu", strlen(name)),
            "--trials=1", "--wait");
    expect_nothing_readable(worker_home(name));
    stop_server((Server){worker, NULL, NULL});
}

TEST(another_user_reads_nothing_of_a_servers_or_a_workers_home) {
    need_root();
    mode_t mask = umask(022);
    assert_int_equal(chmod(sandbox(""), 0755), 0);
    use_new_home("served");
    Server server = start_server(NO_OPTIONS);
    submit_and_look(server, "plain", NULL);
    submit_and_look(server, "as-nobody", "--run-as=nobody");
    write_file("served-old/files/fetched-by-a-release", "source");
    submit_and_look(server, "old", NULL);
    expect_nothing_readable(sandbox("served"));
    stop_server(server);
    umask(mask);
}

TEST(a_new_home_is_private_and_one_that_another_user_planted_is_refused) {
    need_root();
    Account user = account_of("nobody"), other = account_of("daemon");
    assert_true(chmod(sandbox(""), 0755) == 0 && mkdir(sandbox("public"), 0) == 0 &&
                chmod(sandbox("public"), 01777) == 0);
    const char *program = sandbox("public/tiletune");
    expect_status(run_program("install", tiletune_program(), program), 0);
    set_variable("TILETUNE_HOME", sandbox("public/own/"));
    expect_status(finish(start_command(NAMES(program, "grant", "read", "r"), &user)), 0);
    struct stat status;
    assert_int_equal(stat(sandbox("public/own"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);

    const char *planted = sandbox("public/planted");
    assert_true(mkdir(planted, 0) == 0 && chmod(planted, 0777) == 0 &&
                chown(planted, other.uid, other.gid) == 0);
    set_variable("TILETUNE_HOME", planted);
    expect_refusal(finish(start_command(NAMES(program, "grant", "read", "r"), &user)), 3,
                   "belongs to another user");
    assert_int_equal(json_array_size(keep_json(folder_list(planted))), 0);
}

TEST(a_backup_is_private_however_its_file_was_made) {
    succeed("grant", "read", "reader");
    const char *replaced = write_file("replaced.gz", ""),
               *redirected = write_file("redirected.gz", "");
    assert_true(chmod(replaced, 0644) == 0 && chmod(redirected, 0644) == 0);
    succeed("backup", replaced);
    expect_status(
        run_program("sh", "-c", "\"$0\" backup - >\"$1\"", tiletune_program(), redirected), 0);
    assert_string_equal(run_program("stat", "-c%a", replaced, redirected).out, "600\n600\n");
}

TEST(passwords_leave_the_command_line) {
    Server own = start_server(NO_OPTIONS);
    AUTO_CLOSE int cluster = open(sandbox("home/cluster"), O_RDONLY | O_CLOEXEC);
    const char *address = format(
        "--db=host=/proc/%d/fd/%d user=tiletune dbname=postgres password=hush", getpid(), cluster);
    Server server = start_server(address, "--webhook", format("%s/hush", own.url));
    const char *line =
        run_program("xargs", "-0a", format("/proc/%d/cmdline", server.run.process)).out;
    expect_text(line, "--webhook xxx");
    expect_no_text(line, "hush");
    stop_server(server);
    stop_server(own);
}

RUN_TESTS(T(a_backup_is_private_however_its_file_was_made), T(passwords_leave_the_command_line),
          T(another_user_reads_nothing_of_a_servers_or_a_workers_home),
          T(a_new_home_is_private_and_one_that_another_user_planted_is_refused))
