#include "db/campaigns.h"
#include "db/measurements.h"
#include "tests/support/result_files.h"

static Database *database;
static Campaign campaign;
static Target target;
static int64_t epoch;
static Error error;

static void open_campaign(const char *name) {
    expect_done(database = database_open(NULL, &error));
    campaign = (Campaign){.name = string_copy(name),
                          .package = package_load("examples/saxpy/kernel.json", &error),
                          .shapes = json_array(),
                          .strategy = string_copy("auto"),
                          .seed = INT64_MAX,
                          .max_error = 0.1};
    target = (Target){.shape = json_pack("{si}", "n", 1), .device = {.name = "device"}};
    expect_done(campaigns_claim(database, &campaign, &epoch, &error) &&
                campaigns_add_target(database, &campaign, &target, &error));
}

static void close_campaign(void) {
    target_free(&target);
    campaign_free(&campaign);
    database_close(database);
}

static bool store(int tile, Stage stage, int round, double ms, double trial_error) {
    Trial trial = trial_make();
    trial.ms = ms;
    trial.error = trial_error;
    if (isnan(trial_error))
        trial_fail(&trial, STATUS_WRONG, "it's \"wrong\"; --");
    AUTO_BATCH MeasurementBatch batch = {0};
    measurements_add(&batch, target.id, parse(format("{`TILE`: %d, `UNROLL`: 1}", tile)), stage,
                     round, &trial);
    trial_free(&trial);
    return measurements_commit(database, campaign.id, epoch, &batch, &error);
}

static const Row *reload(void) {
    int round;
    expect_done(measurements_load_target(database, &target, &round, &error));
    return target.rows;
}

TEST(a_row_has_the_latest_status_and_time_and_the_worst_error) {
    open_campaign("merging");
    expect_done(store(1, STAGE_SEARCH, 0, 0.1 + 0.2, 0.01) && store(2, STAGE_SEARCH, 0, 2, 0.01) &&
                store(3, STAGE_SEARCH, 0, 3, 0));
    expect_done(store(1, STAGE_CHECK, 0, NAN, 0.2) && store(3, STAGE_CHECK, 0, NAN, NAN));
    const Row *rows = reload();
    assert_true(rows[0].trial.ms == 0.1 + 0.2 && rows[0].trial.status == STATUS_INACCURATE &&
                target.searched_since_final);
    assert_true(rows[2].trial.status == STATUS_WRONG && isnan(rows[2].trial.ms));
    assert_string_equal(rows[2].trial.message, "it's \"wrong\"; --");

    expect_done(store(1, STAGE_FINAL, 1, 5, 0.01) && store(2, STAGE_FINAL, 1, 6, 0.01) &&
                store(2, STAGE_FINAL, 2, 7, 0.01));
    campaign.max_error = 0.5;
    expect_done(campaigns_claim(database, &campaign, &epoch, &error));
    rows = reload();
    assert_true(rows[0].trial.status == STATUS_OK && rows[0].trial.error == 0.2 &&
                !rows[0].finalist);
    assert_true(rows[1].trial.ms == 7 && rows[1].finalist && !target.searched_since_final);
    close_campaign();
}

TEST(a_repeat_is_skipped_and_a_former_owner_is_fenced_off) {
    open_campaign("fencing");
    expect_done(store(1, STAGE_SEARCH, 0, 1, 0) && store(1, STAGE_SEARCH, 0, 9, 0));
    assert_false(store(2, STAGE_SEARCH, 0, 0, 0)); // the schema, too, refuses a time of zero
    int64_t next_epoch;
    expect_done(campaigns_claim(database, &campaign, &next_epoch, &error));
    assert_false(store(3, STAGE_SEARCH, 0, 1, 0));
    expect_text(error.message, "another coordinator");
    assert_true(reload()[0].trial.ms == 1 && target.row_count == 1);

    Campaign found;
    expect_done(campaigns_find(database, "fencing", &found, &error));
    assert_true(found.seed == INT64_MAX &&
                !package_describe_change(found.package, campaign.package));
    campaign_free(&found);
    close_campaign();
}

TEST(a_newer_schema_is_left_alone) {
    use_new_home("newer");
    open_campaign("any");
    expect_done(database_script(database, "INSERT INTO tiletune_migrations VALUES (999)", &error));
    expect_refusal(tiletune("results", "any"), 3, "the database has schema 999");
    close_campaign();
}

// Leaves the campaigns and their trials in the tables that the first `version` migrations make.
static void return_to_schema(int version) {
    expect_done(database_script(
        database, "ALTER SCHEMA public RENAME TO later; CREATE SCHEMA public", &error));
    static const char *const migrations[] = {"001_campaigns", "002_releases", "003_fleet",
                                             "004_dashboard"};
    for (int i = 0; i < version; i++)
        expect_done(database_script(
            database, read_file(format("db/migrations/%s.sql", migrations[i])), &error));
    for (const char *const *table = NAMES("campaigns", "targets", "measurements"); *table;
         table++) {
        json_t *listed = keep_json(database_query(
            database,
            "SELECT to_json(string_agg(column_name, ',')) FROM information_schema.columns"
            " WHERE table_schema = 'public' AND table_name = $1 #>> '{}' AND is_generated = "
            "'NEVER'",
            json_string(*table), &error));
        expect_done(database_script(
            database,
            format("INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM later.%1$s;"
                   "SELECT setval(pg_get_serial_sequence('%1$s', 'id'), max(id)) FROM %1$s",
                   *table, json_string_value(json_array_get(listed, 0))),
            &error));
    }
    expect_done(database_script(
        database,
        format("ALTER TABLE later.tiletune_migrations SET SCHEMA public;"
               "DELETE FROM tiletune_migrations WHERE version > %d; DROP SCHEMA later CASCADE",
               version),
        &error));
}

TEST(a_database_of_the_first_schema_opens_whole_and_no_release_can_change) {
    use_new_home("older");
    open_campaign("kept");
    expect_done(store(64, STAGE_SEARCH, 0, 2, 0) && store(64, STAGE_FINAL, 1, 1, 0));
    json_t *rows = results_of("kept");
    return_to_schema(1);
    assert_true(json_equal(results_of("kept"), rows));
    assert_int_equal(json_integer_at(output_json(succeed("status", "kept", "--json")), "trials"),
                     1);
    succeed("release", "v1", "kept");
    for (const char *const *change =
             NAMES("UPDATE releases SET name = 'v2'", "DELETE FROM releases", "TRUNCATE releases");
         *change; change++) {
        assert_false(database_script(database, *change, &error));
        expect_text(error.message, "a release never changes");
    }
    const char *before = succeed("export", "--release", "v1").out;
    expect_done(database_script(database, "DELETE FROM campaigns", &error));
    assert_string_equal(succeed("export", "--release", "v1").out, before);
    close_campaign();
}

TEST(a_database_from_before_imports_knows_its_origins_and_takes_one) {
    use_new_home("before imports");
    open_campaign("measured");
    expect_done(store(64, STAGE_SEARCH, 0, 2, 0));
    const char *path =
        write_file("imported.json", cache_text("`1,x`: {`a`: 1, `b`: `x`, `time`: 2}}}"));
    succeed("tune", path, "--name", "replayed");
    json_t *measured = results_of("measured"), *replayed = results_of("replayed");
    return_to_schema(4);
    assert_true(json_equal(results_of("measured"), measured) &&
                json_equal(results_of("replayed"), replayed));
    succeed("import", path);
    succeed("tune", path, "--name", "replayed");
    for (const char *const *name = NAMES("measured", "replayed", "imported"); *name; name++)
        assert_string_equal(json_text_at(output_json(succeed("status", *name, "--json")), "origin"),
                            *name);
    close_campaign();
}

RUN_TESTS(T(a_database_from_before_imports_knows_its_origins_and_takes_one),
          T(a_database_of_the_first_schema_opens_whole_and_no_release_can_change),
          T(a_row_has_the_latest_status_and_time_and_the_worst_error),
          T(a_repeat_is_skipped_and_a_former_owner_is_fenced_off), T(a_newer_schema_is_left_alone))
