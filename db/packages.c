#include "db/packages.h"

json_t *packages_column(const Package *package) {
    json_t *column = package_to_json(package);
    if (json_object_get(column, "recording"))
        json_object_set_new(column, "recording", json_null());
    return column;
}

const char *packages_recording(const Package *package) {
    return package->spec->traits->runs_kernels ? "" : package->spec->text;
}

bool packages_complete(Database *database, int64_t campaign, json_t *column, Error *error) {
    if (!json_is_null(json_object_get(column, "recording")))
        return true;
    AUTO_TEXT Text text = {0};
    bool found;
    if (!database_read_bytes(database,
                             "SELECT content FROM recordings WHERE campaign_id = $1::text::bigint",
                             json_integer(campaign), &text, &found, error))
        return false;
    if (!found)
        return fail(error, ERROR_INPUT, "the campaign was deleted while it was being read");
    json_object_set_new(column, "recording", json_stringn_nocheck(text_string(&text), text.length));
    return true;
}
