#include "core/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void close_descriptor_at(const int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
}

bool file_read(const char *path, const char *what, Text *content, Error *error) {
    return file_read_within(path, what, LARGEST_FILE, content, error);
}

bool file_read_within(const char *path, const char *what, size_t largest, Text *content,
                      Error *error) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_errno(error, ERROR_INPUT, "could not open %s \"%s\"", what, path);
    char block[16384];
    ssize_t length;
    while ((length = read(file, block, sizeof block)) > 0) {
        text_append(content, block, (size_t)length);
        if (content->length > largest)
            return fail(error, ERROR_INPUT, "%s \"%s\" is larger than %zu MiB", what, path,
                        largest >> 20);
    }
    return length == 0 || fail_errno(error, ERROR_INPUT, "could not read %s \"%s\"", what, path);
}

char *file_tail(const char *path, size_t limit) {
    AUTO_FREE char *tail = allocate(limit + 1, 1);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        off_t start = lseek(file, 0, SEEK_END) - (off_t)limit;
        if (pread(file, tail, limit, start > 0 ? start : 0) < 0)
            tail[0] = '\0';
    }
    return string_printable(tail, limit);
}

bool write_all(int descriptor, const void *bytes, size_t length) {
    const char *next = bytes;
    while (length) {
        ssize_t written = write(descriptor, next, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        next += written;
        length -= (size_t)written;
    }
    return true;
}

// A wrong path is an input error. A full or failing disk is an environment error.
static bool fail_to_write(const char *path, Error *error) {
    bool bad_path = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EACCES;
    return fail_errno(error, bad_path ? ERROR_INPUT : ERROR_ENVIRONMENT, "could not write \"%s\"",
                      path);
}

bool file_write(const char *path, const void *bytes, size_t length, Error *error) {
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return (file >= 0 && write_all(file, bytes, length)) || fail_to_write(path, error);
}

bool draft_write(Draft *draft, const char *path, const void *bytes, size_t length, Error *error) {
    *draft = (Draft){0};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) // a pipe or a device cannot be renamed over
        return file_write(path, bytes, length, error);

    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    AUTO_FREE char *folder = path_folder(target);
    AUTO_FREE char *temporary = path_join(folder, ".tiletune-XXXXXX");
    AUTO_CLOSE int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0)
        return fail_to_write(path, error);
    *draft = (Draft){string_copy(temporary), string_copy(target)};
    mode_t mask = umask(0);
    umask(mask);
    return (fchmod(file, exists ? old.st_mode & 0777 : 0666 & ~mask) == 0 &&
            write_all(file, bytes, length) && fsync(file) == 0) ||
           fail_to_write(path, error);
}

bool draft_finish(Draft *draft, bool good, Error *error) {
    if (draft->temporary && good && rename(draft->temporary, draft->target) != 0)
        good = fail_to_write(draft->target, error);
    if (draft->temporary && !good)
        unlink(draft->temporary);
    free(draft->temporary);
    free(draft->target);
    return good;
}

bool file_replace(const char *path, const void *bytes, size_t length, Error *error) {
    Draft draft;
    return draft_finish(&draft, draft_write(&draft, path, bytes, length, error), error);
}

bool print_text(const Text *text, Error *error) {
    return write_all(STDOUT_FILENO, text_string(text), text->length) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write the output");
}

int lock_file_open(const char *path, Error *error) {
    // In a sticky folder O_CREAT is refused on another user's file, so it comes second.
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT) {
        mode_t mask = umask(0);
        file = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
        umask(mask);
    }
    if (file < 0)
        error_from_errno(error, ERROR_ENVIRONMENT, "could not open lock file \"%s\"", path);
    return file;
}

const char *packed_kind(const void *bytes, size_t length) {
    static const char *const kinds[][2] = {{"\x1f\x8b\x08", "a gzip file"},
                                           {"PK\x03\x04", "a zip archive"},
                                           {"\xfd\x37zXZ", "an xz file"},
                                           {"\x28\xb5\x2f\xfd", "a Zstandard file"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (length >= strlen(kinds[i][0]) && memcmp(bytes, kinds[i][0], strlen(kinds[i][0])) == 0)
            return kinds[i][1];
    return NULL;
}

bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_make(const char *path, Error *error) {
    if (is_folder(path))
        return true;
    AUTO_FREE char *parent = path_folder(path);
    if (!string_equal(parent, path) && access(parent, F_OK) != 0 && !folder_make(parent, error))
        return false;
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && is_folder(path)))
        return true;
    return fail_errno(error, ERROR_ENVIRONMENT, "could not make folder \"%s\"", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

json_t *folder_list(const char *path) {
    json_t *names = json_array();
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            json_array_append_new(names, json_string(entries[i]->d_name));
        free(entries[i]);
    }
    return names;
}

char *path_join(const char *folder, const char *path) {
    if (path[0] == '/' || string_equal(folder, "."))
        return string_copy(path);
    bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
    return string_printf("%s%s%s", folder, has_slash ? "" : "/", path);
}

char *path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return string_copy(".");
    return string_printf("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

char *path_normalise(const char *path) {
    AUTO_FREE char *copy = string_copy(path);
    AUTO_FREE const char **parts = allocate(strlen(path), sizeof *parts);
    size_t count = 0;
    char *rest = NULL;
    for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (string_equal(part, "..") && count && !string_equal(parts[count - 1], ".."))
            count--;
        else if (!string_equal(part, "."))
            parts[count++] = part;
    }
    Text text = {0};
    for (size_t i = 0; i < count; i++)
        text_printf(&text, "%s%s", i || path[0] == '/' ? "/" : "", parts[i]);
    if (!count)
        text_add(&text, path[0] == '/' ? "/" : ".");
    return text_take(&text);
}

char *path_between(const char *start, const char *folder) {
    AUTO_FREE char *here = realpath(start, NULL);
    AUTO_FREE char *there = realpath(folder, NULL);
    if (!here || !there)
        return string_copy(folder);
    Text way = {0};
    text_add(&way, ".");
    size_t shared = string_equal(here, "/") ? 0 : strlen(here);
    while (strncmp(here, there, shared) != 0 || (there[shared] && there[shared] != '/')) {
        while (here[--shared] != '/') {
        }
        text_add(&way, "/..");
    }
    text_add(&way, there + shared);
    return way.bytes;
}

char *path_beside_program(const char *relative) {
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *path = string_printf("%s/../../%s", program ? program : "/", relative);
    return path_normalise(path);
}
