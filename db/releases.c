#include "db/releases.h"

#include "core/campaign/names.h"

#define DESCRIBED                                                                                  \
    "SELECT json_build_object('name', name, 'kernel', kernel, 'rows', row_count,"                  \
    "    'created_at', created_at) FROM releases"

json_t *releases_list(Database *database, Error *error) {
    return database_query(database, DESCRIBED " ORDER BY id", NULL, error);
}

json_t *releases_describe(Database *database, const char *name, Error *error) {
    json_auto_t *rows =
        database_query(database, DESCRIBED " WHERE name = $1 #>> '{}'", json_string(name), error);
    return json_incref(json_array_get(rows, 0));
}

static json_t *load_latest(Database *database, const char *kernel, Error *error) {
    json_auto_t *rows =
        database_query(database,
                       "SELECT manifest FROM releases"
                       " WHERE $1 #>> '{}' IN ('', kernel) ORDER BY id DESC LIMIT 1",
                       json_printable(kernel), error);
    if (rows && !json_array_size(rows))
        error_set(error, ERROR_INPUT, "there is no release%s%s yet", *kernel ? " of " : "", kernel);
    return json_incref(json_array_get(rows, 0));
}

// A release that was stored as "latest", before that name was taken, keeps it.
json_t *releases_load(Database *database, const char *name, const char *kernel, Error *error) {
    json_auto_t *rows =
        database_query(database, "SELECT manifest FROM releases WHERE name = $1 #>> '{}'",
                       json_printable(name), error);
    if (!rows || json_array_size(rows))
        return json_incref(json_array_get(rows, 0));
    const char *named_kernel = name_latest_kernel(name);
    if (named_kernel)
        return load_latest(database, *named_kernel || !kernel ? named_kernel : kernel, error);
    json_auto_t *stored =
        database_query(database, "SELECT to_json(name) FROM releases ORDER BY id", NULL, error);
    AUTO_FREE const char **names = json_names(stored);
    if (stored)
        error_unknown_name(error, "release", name, names);
    return NULL;
}

bool releases_refuse_name(const char *name, Error *error) {
    return fail(error, ERROR_INPUT, "release \"%s\" exists and never changes; choose another name",
                name);
}

bool releases_add(Database *database, json_t *manifest, Error *error) {
    json_auto_t *added = database_query(
        database,
        "INSERT INTO releases (name, kernel, row_count, manifest)"
        " VALUES ($1 ->> 'release', $1 ->> 'kernel', json_array_length($1 -> 'rows'), $1)"
        " ON CONFLICT (name) DO NOTHING RETURNING to_json(id)",
        json_incref(manifest), error);
    return added && (json_array_size(added) ||
                     releases_refuse_name(json_text_at(manifest, "release"), error));
}
