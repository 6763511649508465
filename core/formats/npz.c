#include "core/formats/npz.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>

#define SUFFIX ".npy"

// Deflate cannot pack more tightly, so a larger size is a lie.
enum { TIGHTEST_PACKING = 1032, MOST_MEMBERS = 100000 };
static const int64_t LARGEST_ARRAY = INT64_C(4) << 30;

static void close_archive(struct archive **archive) {
    archive_read_free(*archive);
}
#define AUTO_ARCHIVE __attribute__((cleanup(close_archive)))

bool is_zip_archive(const unsigned char *bytes, size_t length) {
    return length >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "PK\5\6", 4) == 0);
}

static bool refuse_damage(struct archive *archive, Error *error) {
    const char *cause = archive_error_string(archive);
    return fail(error, ERROR_INPUT, "its zip archive is damaged or cut short: %s",
                cause ? cause : "the data ends early");
}

static bool open_archive(struct archive *archive, const unsigned char *bytes, size_t length,
                         Error *error) {
    archive_read_support_format_zip_seekable(archive);
    return archive_read_open_memory(archive, bytes, length) == ARCHIVE_OK ||
           refuse_damage(archive, error);
}

// NULL for a member that is no array. The caller frees it.
static char *array_name(struct archive_entry *entry) {
    const char *path = archive_entry_pathname_utf8(entry);
    const char *suffix = path ? strrchr(path, '.') : NULL;
    return suffix && string_equal(suffix, SUFFIX) ? string_copy_part(path, (size_t)(suffix - path))
                                                  : NULL;
}

json_t *npz_list(const unsigned char *bytes, size_t length, Error *error) {
    AUTO_ARCHIVE struct archive *archive = archive_read_new();
    json_auto_t *names = json_object();
    if (!open_archive(archive, bytes, length, error))
        return NULL;
    struct archive_entry *entry;
    int status = ARCHIVE_OK;
    for (int i = 0; i < MOST_MEMBERS && status != ARCHIVE_EOF; i++) {
        status = archive_read_next_header(archive, &entry);
        if (status < ARCHIVE_WARN) {
            refuse_damage(archive, error);
            return NULL;
        }
        AUTO_FREE char *name = status == ARCHIVE_EOF ? NULL : array_name(entry);
        json_object_set_new(names, name, json_true());
    }
    if (status != ARCHIVE_EOF)
        error_set(error, ERROR_INPUT, "it holds more than %d files", MOST_MEMBERS);
    else if (!json_object_size(names))
        error_set(
            error, ERROR_INPUT,
            "it is a zip archive with no .npy file; save the tensors of a .pt file as safetensors");
    return status == ARCHIVE_EOF && json_object_size(names) ? json_incref(names) : NULL;
}

static unsigned char *read_member(struct archive *archive, size_t size, Error *error) {
    unsigned char *bytes = malloc(size + 1);
    if (!bytes) {
        error_set(error, ERROR_INPUT, "there is no memory for its %zu bytes", size);
        return NULL;
    }
    size_t done = 0;
    la_ssize_t count; // the read past the end has the checksum compared
    while ((count = archive_read_data(archive, bytes + done, size + 1 - done)) > 0 &&
           (done += (size_t)count) <= size)
        continue;
    if (count == 0 && done == size)
        return bytes;
    refuse_damage(archive, error);
    free(bytes);
    return NULL;
}

unsigned char *npz_extract(const unsigned char *bytes, size_t length, const char *name,
                           size_t *extracted_length, Error *error) {
    AUTO_ARCHIVE struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    if (!open_archive(archive, bytes, length, error))
        return NULL;
    for (int status; (status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
                     status == ARCHIVE_WARN;) {
        AUTO_FREE char *own = array_name(entry);
        if (!own || !string_equal(own, name))
            continue;
        int64_t size = archive_entry_size(entry);
        *extracted_length = (size_t)size;
        if (size >= 0 && size <= LARGEST_ARRAY && (size_t)size / TIGHTEST_PACKING <= length)
            return read_member(archive, (size_t)size, error);
        error_set(error, ERROR_INPUT,
                  "\"%s\" unpacks to %lld bytes, which is too many; save it as .npy", name,
                  (long long)size);
        return NULL;
    }
    refuse_damage(archive, error);
    return NULL;
}
