// Files, folders and paths. Every `char *` returned is the caller's to free.
#pragma once

#include <jansson.h>

#include "core/base/error.h"

enum { LARGEST_FILE = 64 << 20 };

// Appends the file to `content`. Fails with ERROR_INPUT; `what` names the file's kind in messages.
bool file_read(const char *path, const char *what, Text *content, Error *error);
// The same, with a limit other than LARGEST_FILE: a whole number of MiB.
bool file_read_within(const char *path, const char *what, size_t largest, Text *content,
                      Error *error);
// The printable end of a log, or "" if there is none.
char *file_tail(const char *path, size_t limit);
// Writes a file that nobody else is reading.
bool file_write(const char *path, const void *bytes, size_t length, Error *error);
// Readers see the old content or the new, never a part. Follows a link and keeps the mode.
bool file_replace(const char *path, const void *bytes, size_t length, Error *error);
// The same in two steps. Always call draft_finish: it renames the draft if `good`, or removes it.
typedef struct {
    char *temporary, *target;
} Draft;
bool draft_write(Draft *draft, const char *path, const void *bytes, size_t length, Error *error);
bool draft_finish(Draft *draft, bool good, Error *error);
bool write_all(int descriptor, const void *bytes, size_t length);
bool print_text(const Text *text, Error *error); // on stdout
// Opens a file to flock, making it if need be, whoever owns it. Returns -1 on failure.
int lock_file_open(const char *path, Error *error);

// "a gzip file", "a zip archive" or the like, if the bytes start as one does; otherwise NULL.
const char *packed_kind(const void *bytes, size_t length);

bool is_file(const char *path);
bool is_folder(const char *path);
bool folder_make(const char *path, Error *error); // with its parents
void folder_remove(const char *path);             // with its content, as far as possible
json_t *folder_list(const char *path);            // a sorted array of names; empty if unreadable

char *path_join(const char *folder, const char *path); // an absolute `path` ignores `folder`
char *path_folder(const char *path);
char *path_normalise(const char *path); // resolves "." and ".." without looking at the disk
// The relative path from `start` to `folder`, or `folder` as given unless both exist.
char *path_between(const char *start, const char *folder);
// A path in the tree that holds this program: `relative` starts from the parent of its folder.
char *path_beside_program(const char *relative);

void close_descriptor_at(const int *descriptor);
#define AUTO_CLOSE __attribute__((cleanup(close_descriptor_at)))
