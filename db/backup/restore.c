// A backup is loaded into the schema that it was taken from, and then migrated like any database.
#include <unistd.h>

#include "core/base/clock.h"
#include "db/backup/backup.h"
#include "db/backup/backup_file.h"

// A process that has just left may stay listed for a moment.
static const double LEAVING_SECONDS = 1, POLL_SECONDS = 0.05;

typedef struct {
    gzFile file;
    bool is_within_row;
    json_int_t rows;
} Load;

static bool is_true(Database *database, const char *statement, bool *truth, Error *error) {
    json_auto_t *rows = database_query(database, statement, NULL, error);
    *truth = json_is_true(json_array_get(rows, 0));
    return rows;
}

static bool check_alone(Database *database, Error *error) {
    bool is_shared = true;
    for (double until = clock_now() + LEAVING_SECONDS; clock_now() < until;
         clock_sleep(POLL_SECONDS)) {
        if (!is_true(database,
                     "SELECT to_json(count(*) > 0) FROM pg_stat_activity"
                     " WHERE datname = current_database() AND application_name = 'tiletune'"
                     " AND pid <> pg_backend_pid()",
                     &is_shared, error))
            return false;
        if (!is_shared)
            return true;
    }
    return fail(error, ERROR_ENVIRONMENT, "another tiletune is using the database; stop it first");
}

// Without CASCADE, so that it fails rather than take a view or a table of someone else's along.
static bool clear(Database *database, bool replaces, Error *error) {
    bool holds_data;
    if (!database_migrate_to(database, newest_schema, error) ||
        !database_script(database, "LOCK campaigns, releases, credentials", error) ||
        !is_true(database,
                 "SELECT to_json(EXISTS (SELECT FROM campaigns) OR EXISTS (SELECT FROM releases)"
                 "               OR EXISTS (SELECT FROM credentials))",
                 &holds_data, error))
        return false;
    if (holds_data && !replaces)
        return fail(error, ERROR_INPUT,
                    "the database is not empty; restore into a new home or database, or give "
                    "--replace to drop all that it holds");
    AUTO_TEXT Text drop = {0};
    text_add(&drop, "DROP VIEW results; DROP TABLE tiletune_migrations, coordinators");
    for (const char *const *table = backed_up_tables; *table; table++)
        text_printf(&drop, ", %s", *table);
    text_add(&drop, "; DROP FUNCTION refuse_to_change_releases");
    return database_script(database, drop.bytes, error);
}

static bool give_part(void *context, Text *part, Error *error) {
    Load *load = context;
    if (!backup_read_part(load->file, part, error))
        return false;
    if (!load->is_within_row && string_equal(part->bytes, END_OF_ROWS)) {
        text_free(part);
        return true;
    }
    load->is_within_row = part->bytes[part->length - 1] != '\n';
    load->rows += !load->is_within_row;
    return true;
}

static bool load_table(Database *database, gzFile file, const json_t *heading, json_t *counts,
                       Error *error) {
    const char *table = json_text_at(heading, "table");
    const json_t *columns = json_object_get(heading, "columns");
    AUTO_FREE char *copy = backup_copy_statement(table, columns, "FROM STDIN");
    if (!copy || names_find(backed_up_tables, table) < 0)
        return fail(error, ERROR_INPUT, "it is damaged");
    Load load = {.file = file};
    if (!database_copy_in(database, copy, give_part, &load, error))
        return fail_within(error, "table %s", table);
    json_object_set_new(counts, table, json_integer(load.rows));
    json_auto_t *id = json_string("id");
    AUTO_FREE char *go_on = string_printf(
        "SELECT setval(pg_get_serial_sequence('%s', 'id'), max(id)) FROM %s", table, table);
    return json_array_find(columns, id) < 0 || database_script(database, go_on, error);
}

static bool load_tables(Database *database, gzFile file, json_t *counts, Error *error) {
    for (;;) {
        json_auto_t *line = backup_read_object(file, error);
        const json_t *written = json_object_get(line, "rows");
        if (written)
            return (json_equal(written, counts) ||
                    fail(error, ERROR_INPUT, "it lacks some rows")) &&
                   backup_read_end(file, error);
        if (!line || !load_table(database, file, line, counts, error))
            return false;
    }
}

// Targets remember the ids of measurements that were since set aside, and new ones must be higher.
static bool skip_used_ids(Database *database, Error *error) {
    return database_script(
        database,
        "SELECT setval(pg_get_serial_sequence('measurements', 'id'), last)"
        " FROM (SELECT max(greatest(last_trial, last_measurement)) AS last FROM targets) AS used"
        " WHERE last > (SELECT coalesce(max(id), 0) FROM measurements)",
        error);
}

static bool restore(Database *database, gzFile file, bool replaces, json_t *counts, Error *error) {
    json_auto_t *header = backup_read_header(file, error);
    size_t schema = (size_t)json_integer_at(header, "schema");
    if (!header)
        return false;
    if (json_integer_at(header, BACKUP_MARK) > BACKUP_FORMAT || schema > newest_schema)
        return fail(error, ERROR_INPUT, "it is from a newer tiletune (%.40s); restore it with that",
                    json_text_at(header, "version"));
    if (!check_alone(database, error) || !database_script(database, "BEGIN", error))
        return false;
    bool good = clear(database, replaces, error) && database_migrate_to(database, schema, error) &&
                load_tables(database, file, counts, error) &&
                database_migrate_to(database, newest_schema, error) &&
                skip_used_ids(database, error) &&
                database_script(database, "ANALYZE campaigns, targets, measurements", error);
    return database_end_transaction(database, good, error);
}

json_t *backup_restore(Database *database, int descriptor, bool replaces, Error *error) {
    json_auto_t *counts = json_object();
    gzFile file = gzdopen(dup(descriptor), "rb");
    bool restored = file ? restore(database, file, replaces, counts, error)
                         : fail_errno(error, ERROR_ENVIRONMENT, "could not read it");
    gzclose(file);
    return restored ? json_incref(counts) : NULL;
}
