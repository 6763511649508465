// backup, restore and upgrade, through their commands.
#include "db/backup/backup.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "db/cluster/cluster.h"
#include "db/cluster/postgres_programs.h"
#include "tests/support/harness.h"
#include "tests/support/held_cluster.h"
#include "tests/support/home_database.h"

#define QUICK "--trials", "2", "--shape", "n=100"

static Error error;

static Run shell(const char *command) {
    return run_program("sh", "-c", command, tiletune_program(), sandbox(""));
}

// A row in every table, with text that COPY must escape and a row longer than any buffer.
static void fill_home(const char *name) {
    use_new_home(name);
    succeed("tune", "examples/saxpy", QUICK, "--name", "it's \\. \xc3\xa9");
    succeed("release", "v1", "it's \\. \xc3\xa9");
    succeed("submit", "examples/saxpy", "--name", "queued");
    succeed("grant", "worker", "node");
    run_sql("INSERT INTO endings VALUES (99, now(), 'deleted', '{}');"
            "INSERT INTO recordings SELECT min(id), E'{\"a\\\\b\":\\n1}' FROM campaigns;"
            "UPDATE measurements SET message = E'a\\tb\\n\\\\.\\n', ms_low = 0.1::float8 + 0.2;"
            "INSERT INTO set_aside_measurements SELECT id, 'w', repeat('\\.', 99999), '{}' FROM "
            "targets");
}

static const char *everything(void) {
    Database *database = database_open(NULL, &error);
    expect(database, "%s", error.message);
    Text text = {0};
    for (const char *const *table = backed_up_tables; *table; table++) {
        json_t *rows = keep_json(database_query(
            database, format("SELECT to_json(r::text) FROM %s AS r ORDER BY r::text", *table), NULL,
            &error));
        expect(json_array_size(rows), "%s is empty", *table);
        text_add_json(&text, rows, 0);
    }
    database_close(database);
    return keep(text.bytes);
}

TEST(every_table_is_backed_up_but_those_that_mend_themselves) {
    Database *database = database_open(NULL, &error);
    json_t *tables = keep_json(database_query(
        database, "SELECT to_json(tablename) FROM pg_tables WHERE schemaname = 'public'", NULL,
        &error));
    database_close(database);
    AUTO_FREE const char **names = json_names(tables);
    assert_non_null(*names);
    for (const char **name = names; *name; name++)
        expect(names_find(backed_up_tables, *name) >= 0 ||
                   names_find(NAMES("tiletune_migrations", "coordinators"), *name) >= 0,
               "%s would be lost", *name);
}

TEST(a_restored_home_has_every_row_and_goes_on) {
    fill_home("first");
    const char *before = everything(), *path = sandbox("all.gz");
    expect_text(succeed("backup", path).err, "Saved 2 campaigns");
    struct stat status;
    assert_true(stat(path, &status) == 0 && (status.st_mode & 077) == 0);
    use_new_home("second");
    succeed("doctor");
    json_t *rows = json_object_get(output_json(succeed("restore", path, "--json")), "rows");
    assert_int_equal(json_integer_at(rows, "releases"), 1);
    assert_string_equal(everything(), before);
    succeed("tune", "examples/saxpy", "--name", "it's \\. \xc3\xa9", "--trials", "4");
    succeed("tune", "examples/saxpy", QUICK, "--name", "later");
    succeed("release", "v2", "later");

    expect_refusal(tiletune("restore", path), 2, "is not empty");
    succeed("results", "later");
    expect_status(shell("TILETUNE_HOME=$1/first \"$0\" backup - | \"$0\" restore - --replace"), 0);
    assert_string_equal(everything(), before);
}

TEST(a_faulty_backup_changes_nothing) {
    fill_home("faults");
    const char *before = everything();
    succeed("backup", sandbox("good.gz"));
    static const char *const cases[][2] = {
        {"head -c -4 good.gz", "cut short"},
        {"head -c 900 good.gz", "cut short"},
        {"head -c -8 good.gz; printf 12345678", "damaged"},
        {"cat good.gz good.gz", "something follows its end"},
        {"echo '{}'", "not a backup"},
        {"true", "not a backup"},
        {"zcat good.gz | sed '1s/\"schema\": [0-9]*/\"schema\": 999/'", "newer tiletune"},
        {"zcat good.gz | grep -v '^node'", "lacks some rows"},
        {"zcat good.gz | sed 's/\"table\": \"files\"/\"table\": \"pg_class\"/'", "damaged"},
        {"zcat good.gz | sed 's/\"kernel\", \"row_count\"/\"kernel\\\\\") --\"/'", "damaged"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_status(shell(format("cd \"$1\" && { %s; } >bad.gz", cases[i][0])), 0);
        expect_refusal(tiletune("restore", sandbox("bad.gz"), "--replace"), 2, cases[i][1]);
    }
    run_sql("CREATE VIEW mine AS SELECT * FROM results");
    expect_refusal(tiletune("restore", sandbox("good.gz"), "--replace"), 3, "view mine depends");
    assert_string_equal(everything(), before);
}

TEST(a_backup_replaces_only_a_backup_and_a_restore_disturbs_nobody) {
    use_new_home("busy");
    expect_refusal(tiletune("backup", sandbox("busy.gz")), 2, "holds no database yet");
    Database *held = database_open(NULL, &error);
    succeed("backup", sandbox("busy.gz"));
    succeed("backup", sandbox("busy.gz"));
    expect_refusal(tiletune("backup", write_file("notes.txt", "mine")), 2, "is not a backup");
    assert_string_equal(read_file(sandbox("notes.txt")), "mine");
    expect_refusal(tiletune("restore", sandbox("busy.gz")), 3, "another tiletune is using");
    database_close(held);
}

TEST(an_older_schema_is_saved_as_it_is_and_migrated_when_restored) {
    use_new_home("old");
    Database *old = database_open_unmigrated(NULL, &error);
    expect(
        old && database_migrate_to(old, 1, &error) &&
            database_script(
                old,
                "INSERT INTO campaigns (name, kernel, package, shapes, strategy, seed, timing, "
                "max_error)"
                " VALUES ('c', 'k', '{}', '[]', 'auto', 0, 'warm', 0);"
                "INSERT INTO targets (campaign_id, key, shape, device) VALUES (1, '', '{}', '{}');"
                "INSERT INTO measurements (target_id, config, config_key, stage, round, status, "
                "message, details)"
                " VALUES (1, '{}', '', 'search', 0, 'crash', '', '{}')",
                &error),
        "%s", error.message);
    succeed("backup", sandbox("old.gz"));
    size_t schema;
    assert_true(database_read_schema(old, &schema, &error) && schema == 1);
    database_close(old);
    use_new_home("new");
    succeed("restore", sandbox("old.gz"));
    Database *restored = database_open_unmigrated(NULL, &error);
    json_t *counted =
        keep_json(database_query(restored, "SELECT to_json(failed) FROM targets", NULL, &error));
    database_close(restored);
    assert_true(json_equal(counted, parse("[1]")));
}

TEST(a_private_cluster_moves_to_a_newer_postgresql) {
    need_untouched_clusters();
    const char *newer = getenv("TILETUNE_TEST_NEWER_POSTGRES"),
               *older = keep(postgres_find(0, &error));
    int from = postgres_major_version(older), to = newer ? postgres_major_version(newer) : 0;
    fill_home("moving");
    const char *before = everything();
    expect_text(succeed("upgrade").err, "no newer one was found");
    if (to <= from)
        skip_test("TILETUNE_TEST_NEWER_POSTGRES names no newer PostgreSQL");

    Database *held = database_open(NULL, &error);
    set_variable("TILETUNE_POSTGRES", newer);
    expect_refusal(tiletune("upgrade"), 3, "another tiletune is using");
    database_close(held);
    expect_refusal(tiletune("campaigns"), 3, "`tiletune upgrade --old FOLDER`");
    expect_refusal(tiletune("upgrade", "--old", newer), 2, format("of PostgreSQL %d", from));
    json_t *done = output_json(succeed("upgrade", "--old", older, "--json"));
    assert_int_equal(json_integer_at(done, "to"), to);
    assert_int_equal(cluster_major_version(), to);
    assert_string_equal(everything(), before);
    succeed("tune", "examples/saxpy", QUICK, "--name", "after");

    // What was kept is a whole cluster.
    set_variable("TILETUNE_POSTGRES", older);
    use_new_home("back");
    assert_true(folder_make(sandbox("back"), &error) &&
                rename(json_text_at(done, "kept"), sandbox("back/cluster")) == 0);
    assert_string_equal(everything(), before);
}

TEST(ids_that_were_set_aside_are_not_given_again) {
    use_new_home("doubted");
    succeed("tune", "examples/saxpy", QUICK, "--name", "old");
    run_sql("UPDATE targets SET last_measurement = 1000");
    succeed("backup", sandbox("doubted.gz"));
    use_new_home("undoubted");
    succeed("restore", sandbox("doubted.gz"));
    succeed("tune", "examples/saxpy", QUICK, "--name", "new");
    assert_true(json_integer_at(json_array_get(results_of("new"), 0), "id") > 1000);
}

RUN_TESTS(T(ids_that_were_set_aside_are_not_given_again),
          T(every_table_is_backed_up_but_those_that_mend_themselves),
          T(a_restored_home_has_every_row_and_goes_on), T(a_faulty_backup_changes_nothing),
          T(a_backup_replaces_only_a_backup_and_a_restore_disturbs_nobody),
          T(an_older_schema_is_saved_as_it_is_and_migrated_when_restored),
          T(a_private_cluster_moves_to_a_newer_postgresql))
