#include "core/package/file_store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"

enum { KEPT_SECONDS = 30 * 86400 };

struct Download {
    char *digest, *partial_path;
    int descriptor; // of the partial file, locked
    Hasher *hasher;
};

size_t file_piece_count(int64_t bytes) {
    return bytes > 0 ? (size_t)(bytes - 1) / PIECE_BYTES + 1 : 1;
}

bool is_digest(const char *text) {
    size_t length = strspn(text, "0123456789abcdef");
    return length == sizeof(Digest) - 1 && !text[length];
}

char *file_store_path(const char *digest) {
    AUTO_FREE char *relative = string_printf("files/%s", is_digest(digest) ? digest : "unknown");
    return home_path(relative);
}

bool file_store_has(const char *digest) {
    AUTO_FREE char *path = file_store_path(digest);
    utimensat(AT_FDCWD, path, NULL, 0);
    return is_file(path);
}

void file_store_trim(void) {
    AUTO_FREE char *folder = home_path("files");
    json_auto_t *names = folder_list(folder);
    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO_FREE char *path = path_join(folder, json_string_value(json_array_get(names, i)));
        struct stat status;
        if (stat(path, &status) == 0 && time(NULL) - status.st_mtime > KEPT_SECONDS)
            unlink(path);
    }
}

// The last holder of the lock may have renamed or removed the file.
static bool lock_in_place(int descriptor, const char *path) {
    struct stat opened, named;
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &opened) == 0 &&
           stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

bool download_open(const char *digest, Download **download, Error *error) {
    *download = NULL;
    AUTO_FREE char *folder = home_make_files_folder(error);
    AUTO_FREE char *path = file_store_path(digest);
    AUTO_FREE char *partial = string_printf("%s.partial", path);
    if (!folder)
        return false;
    int descriptor = open(partial, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (descriptor < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", partial);
    if (!lock_in_place(descriptor, partial) || ftruncate(descriptor, 0) != 0) {
        close(descriptor);
        return true;
    }
    *download = allocate(1, sizeof **download);
    **download = (Download){string_copy(digest), string_copy(partial), descriptor, hasher_new()};
    return true;
}

bool download_append(Download *download, const Text *piece, Error *error) {
    hasher_add(download->hasher, text_string(piece), piece->length);
    return write_all(download->descriptor, text_string(piece), piece->length) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", download->partial_path);
}

bool download_finish(Download *download, Error *error) {
    Digest found = hasher_digest(download->hasher);
    if (!string_equal(found.hex, download->digest))
        return fail(error, ERROR_ENVIRONMENT, "file %s arrived damaged", download->digest);
    AUTO_FREE char *path = file_store_path(download->digest);
    if (fsync(download->descriptor) != 0 || rename(download->partial_path, path) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", path);
    free(download->partial_path);
    download->partial_path = NULL;
    return true;
}

void download_close(Download *download) {
    if (!download)
        return;
    if (download->partial_path)
        unlink(download->partial_path);
    close(download->descriptor);
    free(download->hasher);
    free(download->partial_path);
    free(download->digest);
    free(download);
}
