#include "db/backup/backup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/version.h"
#include "db/backup/backup_file.h"

const char *const backed_up_tables[] = {"campaigns",
                                        "targets",
                                        "measurements",
                                        "set_aside_measurements",
                                        "local_runs",
                                        "recordings",
                                        "releases",
                                        "submissions",
                                        "files",
                                        "file_pieces",
                                        "submission_files",
                                        "credentials",
                                        "server_key",
                                        "endings",
                                        NULL};

typedef struct {
    gzFile file;
    json_int_t rows;
} Dump;

static bool add_row(void *context, Text *row, Error *error) {
    Dump *dump = context;
    dump->rows++;
    return backup_add(dump->file, row->bytes, row->length, error);
}

static bool add_table(Database *database, const char *table, gzFile file, json_t *counts,
                      Error *error) {
    json_auto_t *columns = database_query(
        database,
        "SELECT to_json(attname) FROM pg_attribute WHERE attrelid = to_regclass($1 #>> '{}')"
        " AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
        json_string(table), error);
    if (!json_array_size(columns)) // an older schema lacks the table
        return columns;
    AUTO_FREE char *statement = backup_copy_statement(table, columns, "TO STDOUT");
    if (!statement)
        return fail(error, ERROR_ENVIRONMENT, "table \"%s\" has a column that is not tiletune's",
                    table);
    Dump dump = {file, 0};
    return backup_add_object(file, json_pack("{ss sO}", "table", table, "columns", columns),
                             error) &&
           database_copy_out(database, statement, add_row, &dump, error) &&
           backup_add(file, END_OF_ROWS, sizeof END_OF_ROWS - 1, error) &&
           json_object_set_new(counts, table, json_integer(dump.rows)) == 0;
}

static bool add_tables(Database *database, gzFile file, json_t *counts, Error *error) {
    size_t schema;
    if (!database_begin_snapshot(database, error) ||
        !database_script(database, "SET LOCAL datestyle = ISO", error) ||
        !database_read_schema(database, &schema, error))
        return false;
    if (!schema)
        return fail(error, ERROR_INPUT, "the database holds nothing of tiletune's");
    if (!backup_add_object(file,
                           json_pack("{si sI ss}", BACKUP_MARK, BACKUP_FORMAT, "schema",
                                     (json_int_t)schema, "version", TILETUNE_VERSION),
                           error))
        return false;
    for (const char *const *table = backed_up_tables; *table; table++)
        if (!add_table(database, *table, file, counts, error))
            return false;
    return backup_add_object(file, json_pack("{sO}", "rows", counts), error) &&
           database_end_transaction(database, true, error);
}

// A file may come with a wider mode: from a shell's redirection, or from the backup that it
// replaces.
static void close_to_others(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(descriptor, 0600); // fails on another user's file, whose mode is theirs to choose
}

json_t *backup_write(Database *database, int descriptor, Error *error) {
    close_to_others(descriptor);
    json_auto_t *counts = json_object();
    gzFile file = gzdopen(dup(descriptor), "wb1"); // much of it is tensors, which hardly compress
    bool added = file && add_tables(database, file, counts, error);
    if (gzclose(file) == Z_OK)
        return added ? json_incref(counts) : NULL;
    if (added || !file)
        error_from_errno(error, ERROR_ENVIRONMENT, "could not write the backup");
    return NULL;
}

static bool may_be_replaced(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    gzFile file = S_ISREG(status.st_mode) ? gzopen(path, "rbe") : NULL;
    Error ignored;
    json_auto_t *header = file ? backup_read_header(file, &ignored) : NULL;
    gzclose(file);
    return header || (S_ISREG(status.st_mode) && status.st_size == 0);
}

json_t *backup_save(Database *database, const char *path, Error *error) {
    if (!may_be_replaced(path)) {
        error_set(error, ERROR_INPUT, "\"%s\" exists and is not a backup, so it is left alone",
                  path);
        return NULL;
    }
    // It holds the server's secret key, so nobody else may open even the empty draft.
    mode_t mask = umask(077);
    Draft draft;
    bool good = draft_write(&draft, path, "", 0, error);
    umask(mask);
    AUTO_CLOSE int file = good ? open(draft.temporary, O_WRONLY | O_CLOEXEC) : -1;
    good =
        good && (file >= 0 || fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", path));
    json_auto_t *counts = good ? backup_write(database, file, error) : NULL;
    good = counts && (fsync(file) == 0 ||
                      fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", path));
    return draft_finish(&draft, good, error) ? json_incref(counts) : NULL;
}
