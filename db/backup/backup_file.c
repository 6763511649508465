#include "db/backup/backup_file.h"

#include <string.h>

enum { LONGEST_PART = 1 << 16 };

static bool damaged(gzFile file, const char *otherwise, Error *error) {
    int code;
    gzerror(file, &code);
    if (code == Z_ERRNO)
        return fail_errno(error, ERROR_INPUT, "could not read it");
    return fail(error, ERROR_INPUT, "%s",
                code == Z_BUF_ERROR ? "it is cut short"
                : code != Z_OK      ? "it is damaged"
                                    : otherwise);
}

bool backup_read_part(gzFile file, Text *part, Error *error) {
    char bytes[LONGEST_PART];
    if (!gzgets(file, bytes, sizeof bytes))
        return damaged(file, "it is cut short", error);
    text_add(part, bytes);
    return part->length || damaged(file, "it is damaged", error);
}

json_t *backup_read_object(gzFile file, Error *error) {
    AUTO_TEXT Text line = {0};
    if (!backup_read_part(file, &line, error))
        return NULL;
    json_t *object = json_loads(line.bytes, 0, NULL);
    if (!object)
        damaged(file, "it is damaged", error);
    return object;
}

json_t *backup_read_header(gzFile file, Error *error) {
    json_auto_t *header = backup_read_object(file, error);
    if (json_is_integer(json_object_get(header, BACKUP_MARK)))
        return json_incref(header);
    damaged(file, "it is not a backup of tiletune's", error);
    return NULL;
}

bool backup_read_end(gzFile file, Error *error) {
    int code;
    bool has_more = gzgetc(file) >= 0;
    gzerror(file, &code);
    return (!has_more && code == Z_OK) || damaged(file, "something follows its end", error);
}

bool backup_add(gzFile file, const char *bytes, size_t length, Error *error) {
    return gzfwrite(bytes, 1, length, file) == length ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write the backup");
}

bool backup_add_object(gzFile file, json_t *object, Error *error) {
    AUTO_TEXT Text line = {0};
    text_add_json(&line, object, 0);
    text_add(&line, "\n");
    json_decref(object);
    return backup_add(file, line.bytes, line.length, error);
}

char *backup_copy_statement(const char *table, const json_t *columns, const char *direction) {
    AUTO_TEXT Text list = {0};
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *column = json_string_value(json_array_get(columns, i));
        if (!column || !string_is_identifier(column))
            return NULL;
        text_separate(&list, ", ");
        text_printf(&list, "\"%s\"", column);
    }
    return list.length ? string_printf("COPY %s (%s) %s", table, list.bytes, direction) : NULL;
}
