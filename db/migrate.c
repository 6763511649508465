// A released migration never changes; a change to the schema is the next number.
#include "core/base/embed.h"
#include "db/database.h"

EMBED_TEXT(migration_001, "db/migrations/001_campaigns.sql");
EMBED_TEXT(migration_002, "db/migrations/002_releases.sql");
EMBED_TEXT(migration_003, "db/migrations/003_fleet.sql");
EMBED_TEXT(migration_004, "db/migrations/004_dashboard.sql");
EMBED_TEXT(migration_005, "db/migrations/005_imports.sql");
EMBED_TEXT(migration_006, "db/migrations/006_budgets.sql");

static const char *const migrations[] = {migration_001, migration_002, migration_003,
                                         migration_004, migration_005, migration_006};

const size_t newest_schema = COUNT_OF(migrations);

bool database_read_schema(Database *database, size_t *version, Error *error) {
    json_auto_t *exists = database_query(
        database, "SELECT to_json(to_regclass('tiletune_migrations') IS NOT NULL)", NULL, error);
    *version = 0;
    if (!exists || !json_is_true(json_array_get(exists, 0)))
        return exists;
    json_auto_t *rows = database_query(
        database, "SELECT to_json(coalesce(max(version), 0)) FROM tiletune_migrations", NULL,
        error);
    *version = (size_t)json_integer_value(json_array_get(rows, 0));
    return rows &&
           (*version <= COUNT_OF(migrations) ||
            fail(error, ERROR_ENVIRONMENT,
                 "the database has schema %zu, and this tiletune knows up to %zu; use a newer one",
                 *version, COUNT_OF(migrations)));
}

bool database_migrate_to(Database *database, size_t wanted, Error *error) {
    size_t version;
    // The lock makes processes that start together take turns.
    if (!database_script(database,
                         "SELECT pg_advisory_xact_lock(hashtext('tiletune migrations'), 0);"
                         "CREATE TABLE IF NOT EXISTS tiletune_migrations ("
                         "    version integer PRIMARY KEY,"
                         "    applied_at timestamptz NOT NULL DEFAULT now())",
                         error) ||
        !database_read_schema(database, &version, error))
        return false;
    for (; version < wanted; version++)
        if (!database_script(database, migrations[version], error) ||
            !database_execute(database,
                              "INSERT INTO tiletune_migrations VALUES ($1::text::integer)",
                              json_integer((json_int_t)version + 1), error))
            return fail_within(error, "could not apply migration %zu", version + 1);
    return true;
}

bool database_migrate(Database *database, Error *error) {
    size_t version;
    if (!database_read_schema(database, &version, error))
        return false;
    return version == COUNT_OF(migrations) || // so reading needs no right to write
           (database_script(database, "BEGIN", error) &&
            database_end_transaction(database, database_migrate_to(database, newest_schema, error),
                                     error));
}
