// The private cluster, through the commands that use it.
#include "db/cluster/cluster.h"
#include "db/database.h"

#include <pwd.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "tests/support/held_cluster.h"
#include "tests/support/home_database.h"

#define QUICK "--trials", "2", "--shape", "n=100"

static Run start_endless(const char *name) {
    const char *kernel =
        variant_of("examples/saxpy", "{`parameters`: {`TILE`: `range(64, 64000, 8)`}}");
    Run run = start_tiletune("tune", kernel, "--name", name, "--shape", "n=100");
    wait_for_rows(name, 2);
    return run;
}

TEST(several_commands_at_once_share_a_new_home) {
    need_untouched_clusters();
    use_new_home("together");
    Run runs[] = {start_tiletune("tune", "examples/saxpy", QUICK, "--json"),
                  start_tiletune("tune", "examples/saxpy", QUICK, "--json"),
                  start_tiletune("doctor")};
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        runs[i] = expect_status(finish(runs[i]), 0);
    assert_int_equal(database_process(), 0); // the last to leave stopped it
    const char *first = json_text_at(output_json(runs[0]), "campaign"),
               *second = json_text_at(output_json(runs[1]), "campaign");
    assert_string_not_equal(first, second);
    assert_int_equal(json_array_size(results_of(first)) + json_array_size(results_of(second)), 4);
}

TEST(a_deep_private_home_with_an_odd_name_works) {
    need_untouched_clusters();
    use_new_home(format("it's a \"home\", $(really) \xc3\xa9/%0120d", 0));
    set_variable("PGPORT", "1");
    set_variable("PGHOSTADDR", "127.0.0.1");
    set_variable("PGOPTIONS", "-c nonsense=1");
    succeed("tune", "examples/saxpy", QUICK);
    struct stat folder;
    assert_int_equal(stat(format("%s/cluster", getenv("TILETUNE_HOME")), &folder), 0);
    assert_true(folder.st_uid != 0 && (folder.st_mode & 077) == 0);
}

TEST(a_server_that_was_left_running_is_adopted_and_stopped) {
    need_untouched_clusters();
    Run run = start_endless("orphan");
    kill(run.process, SIGKILL);
    finish(run);
    signal_database(0);
    assert_true(json_array_size(results_of("orphan")) >= 2);
    assert_int_equal(database_process(), 0);
}

TEST(a_killed_server_loses_nothing) {
    need_untouched_clusters();
    Run run = start_endless("crash");
    size_t seen = json_array_size(results_of("crash"));
    signal_database(SIGKILL);
    expect_text(expect_status(finish(run), 3).err, "the database failed");
    assert_true(json_array_size(results_of("crash")) >= seen);
}

TEST(an_outside_database_is_used_when_named) {
    need_untouched_clusters();
    // Another home's cluster, reached through this process's view of it, stands in for one.
    use_new_home("host");
    Error error;
    Cluster *cluster = cluster_join(&error);
    expect(cluster, "%s", error.message);
    const char *address = format("host=/proc/%d%s", getpid(),
                                 cluster_connection_string(cluster) + strlen("host=/proc/self"));
    use_new_home("guest");
    succeed("tune", "examples/saxpy", QUICK, "--name", "outside", "--db", address);
    expect_refusal(tiletune("results", "outside"), 2, "holds none yet");
    set_variable("TILETUNE_DB", address);
    assert_int_equal(json_array_size(results_of("outside")), 2);
    succeed("release", "v1", "outside");
    Database *database = database_open(address, &error);
    expect(database && database_script(database,
                                       "CREATE ROLE builder;"
                                       "GRANT SELECT ON releases, tiletune_migrations TO builder",
                                       &error),
           "%s", error.message);
    database_close(database);
    const char *as_builder = format("--db=%s options=-crole=builder", address);
    expect_text(succeed("export", "--release=v1", as_builder).out, "Release:       \"v1\"");
    expect_refusal(tiletune("export", "outside", as_builder), 3, "permission denied");
    assert_false(is_folder(sandbox("guest/cluster")));
    use_new_home("host");
    cluster_leave(cluster);
    expect_refusal(tiletune("results", "outside"), 3, "could not connect to the database");
}

TEST(a_missing_server_is_explained) {
    need_untouched_clusters();
    use_new_home("no server");
    set_variable("TILETUNE_POSTGRES", sandbox("nowhere"));
    expect_refusal(tiletune("tune", "examples/saxpy"), 3, "install the package \"postgresql\"");
    expect_text(expect_status(tiletune("doctor"), 3).out, "missing  database");
}

TEST(an_ordinary_user_gets_a_cluster_in_the_data_folder) {
    need_untouched_clusters();
    if (geteuid() != 0)
        skip_test("every other test already runs as an ordinary user");
    const struct passwd *nobody = getpwnam("nobody");
    Account account = {nobody->pw_uid, nobody->pw_gid};
    const char *kernel = variant_of("examples/saxpy", "{}");
    expect_status(run_program("install", "-D", tiletune_program(), sandbox("user/bin/tiletune")),
                  0);
    assert_true(chmod(sandbox(""), 0755) == 0 &&
                chown(sandbox("user"), account.uid, account.gid) == 0);
    set_variable("TILETUNE_HOME", NULL);
    set_variable("XDG_DATA_HOME", NULL);
    set_variable("HOME", sandbox("user"));
    expect_status(
        finish(start_command(NAMES(sandbox("user/bin/tiletune"), "tune", kernel, QUICK), &account)),
        0);
    assert_true(is_file(sandbox("user/.local/share/tiletune/cluster/data/PG_VERSION")));
}

RUN_TESTS(T(several_commands_at_once_share_a_new_home),
          T(a_deep_private_home_with_an_odd_name_works),
          T(a_server_that_was_left_running_is_adopted_and_stopped),
          T(a_killed_server_loses_nothing), T(an_outside_database_is_used_when_named),
          T(a_missing_server_is_explained), T(an_ordinary_user_gets_a_cluster_in_the_data_folder))
