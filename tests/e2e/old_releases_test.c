// What each release stored opens whole. tests/fixtures/releases/record.py makes the archives.
#include <glob.h>

#include "db/database.h"
#include "tests/support/fleet.h"

static Error error;
static const char *folder; // of the unpacked archive

static Run run_there(const char *const *arguments) {
    json_t *words = keep_json(
        json_pack("[ssss]", "env", "-C", folder, keep(realpath(tiletune_program(), NULL))));
    while (*arguments)
        json_array_append_new(words, json_string(*arguments++));
    AUTO_FREE const char **command = json_names(words);
    return finish(start_command(command, NULL));
}
#define succeed_there(...) expect_status(run_there(NAMES(__VA_ARGS__)), 0)

static const char *saved(const char *name) {
    return format("%s/%s", folder, name);
}

static json_t *saved_json(const char *name) {
    json_t *json = keep_json(json_load_file(saved(name), 0, NULL));
    expect(json_array_size(json), "%s is no list, or is empty", name);
    return json;
}

// Gives the place of the first old value that is lost or changed, or NULL. Members may be added.
static const char *first_loss(const json_t *old, const json_t *new, const char *place) {
    const char *key, *loss = NULL;
    json_t *value;
    if (json_is_object(old) && json_is_object(new)) {
        json_object_foreach ((json_t *)old, key, value)
            if (!loss && !string_equal(key, "version")) // of the program that is writing
                loss = first_loss(value, json_object_get(new, key), format("%s.%s", place, key));
        return loss;
    }
    if (json_is_array(old) && json_is_array(new) && json_array_size(old) == json_array_size(new)) {
        for (size_t i = 0; !loss && i < json_array_size(old); i++)
            loss = first_loss(json_array_get(old, i), json_array_get(new, i),
                              format("%s[%zu]", place, i));
        return loss;
    }
    return json_equal(old, new) ? NULL
                                : format("%s was %s, and is %s", place, keep(json_to_line(old)),
                                         new ? keep(json_to_line(new)) : "gone");
}

TEST(a_loss_is_noticed) {
    json_t *old = parse("{`rows`: [{`ms`: 1.5, `why`: null}]}");
    assert_null(first_loss(old, parse("{`rows`: [{`ms`: 1.5, `why`: null, `more`: 1}]}"), ""));
    for (const char *const *new = NAMES("{}", "{`rows`: []}", "{`rows`: [{`ms`: 1.5}]}",
                                        "{`rows`: [{`ms`: 1.5000001, `why`: null}]}");
         *new; new ++)
        assert_non_null(first_loss(old, parse(*new), ""));
}

static void expect_same_values(void) {
    Database *database = database_open(NULL, &error); // and it stays up meanwhile
    expect_done(database);
    json_t *view = keep_json(
        database_query(database, "SELECT to_json(results) FROM results ORDER BY id", NULL, &error));
    const char *loss = first_loss(saved_json("view.json"), view, "the view results");
    AUTO_TEXT Text losses = {0};
    if (loss)
        text_printf(&losses, "%s\n", loss);
    size_t index;
    json_t *printed = saved_json("printed.json"), *item;
    json_array_foreach (printed, index, item) {
        json_t *arguments = json_object_get(item, "arguments");
        AUTO_FREE const char **words = json_names(arguments);
        Run run = run_there(words);
        const char *command = keep(json_to_line(arguments));
        loss = run.status ? format("%s failed: %s", command, run.err)
                          : first_loss(json_object_get(item, "output"), output_json(run), command);
        if (loss)
            text_printf(&losses, "%s\n", loss);
    }
    database_close(database);
    expect(!losses.length, "%s:\n%s", folder, losses.bytes);
}

static void load_dump(void) {
    Database *database = database_open_unmigrated(NULL, &error);
    bool loaded = database && database_script(database, read_file(saved("database.sql")), &error);
    database_close(database);
    expect_done(loaded);
}

static void for_each_release(const char *purpose, void test(void)) {
    glob_t found;
    assert_int_equal(glob("tests/fixtures/releases/*.tar.gz", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = format("%s-%s", purpose, strrchr(found.gl_pathv[i], '/') + 1);
        folder = sandbox(name);
        expect_done(folder_make(folder, &error));
        expect_status(run_program("tar", "-xzf", found.gl_pathv[i], "-C", folder), 0);
        use_new_home(format("%s-home", name));
        test();
    }
    globfree(&found);
}

static void open_database(void) {
    load_dump();
    expect_same_values();
}

TEST(a_database_gives_every_value_that_its_release_printed) {
    for_each_release("database", open_database);
}

static void restore_twice(void) {
    succeed_there("restore", "backup.gz");
    expect_same_values();
    succeed_there("backup", "again.gz");
    succeed_there("restore", "again.gz", "--replace");
    expect_same_values();
}

TEST(so_does_a_backup_and_a_new_backup_of_it) {
    for_each_release("backup", restore_twice);
}

static void use_tables(void) {
    succeed_there("restore", "backup.gz");
    for (const char *const *kernel = NAMES("graded", "gather", "lengths"); *kernel; kernel++) {
        for (const char *const *ending = NAMES("h", "json", "py"); *ending; ending++)
            succeed_there("check", format("tables/%s.%s", *kernel, *ending),
                          format("kernels/%s", *kernel));
        const char *release = format("%s-1", *kernel);
        succeed_there("export", "--release", release, "--format=library", "-o", "library.h");
        expect_status(run_program("cc", "-w", "-c", saved("library.c"), "-o", saved("library.o")),
                      0);
        // A header of then and one of now may meet in one translation unit.
        succeed_there("export", "--release", release, "--prefix=now", "-o", "now.h");
        expect_clean_program(
            write_file("both.c", format("#include \"%s/tables/%s.h\"\n#include \"%s/now.h\"\n"
                                        "int main(void) {\n"
                                        "    return %s_rows[0].ms != now_rows[0].ms;\n}\n",
                                        folder, *kernel, folder, *kernel)));
    }
}

TEST(its_tables_pass_the_check_and_its_releases_compile) {
    for_each_release("tables", use_tables);
}

static void go_on_working(void) {
    load_dump();
    Server server = start_server(NO_OPTIONS);
    for (const char *const *name = NAMES("graded", "gather", "lengths", "own-inputs"); *name;
         name++) {
        json_t *winner = json_array_get(results_of(*name), 0);
        succeed_there("rerun", *name, format("%lld", json_integer_at(winner, "id")), "--server",
                      server.url, "--token-file=reader.token");
    }
    start_worker(server, "node", "--device", "cpu", "--key", saved("pool.key"));
    succeed("resume", "paused");
    succeed("status", "paused", "--wait");
    assert_int_equal(json_array_size(results_of("paused")), 3);
    stop_server(server);
}

TEST(its_credentials_work_its_trials_repeat_and_its_queue_goes_on) {
    for_each_release("work", go_on_working);
}

RUN_TESTS(T(a_loss_is_noticed), T(a_database_gives_every_value_that_its_release_printed),
          T(so_does_a_backup_and_a_new_backup_of_it),
          T(its_tables_pass_the_check_and_its_releases_compile),
          T(its_credentials_work_its_trials_repeat_and_its_queue_goes_on))
