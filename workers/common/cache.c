#include "workers/common/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/json.h"
#include "core/package/dependencies.h"

// An entry is the digest of all that follows it, a line of JSON, and the binary.
enum { DIGEST_LENGTH = sizeof(Digest) - 1, USUAL_MEGABYTES = 2048 };

typedef struct {
    const char *name;
    double used, bytes;
} CacheEntry;

static char *entry_path(const char *name) {
    AUTO_FREE char *folder = home_path("cache");
    return path_join(folder, name);
}

json_t *cache_get(Digest key, Text *binary) {
    AUTO_FREE char *path = entry_path(key.hex);
    AUTO_TEXT Text entry = {0};
    Error ignored;
    if (!file_read(path, "", &entry, &ignored) || entry.length < DIGEST_LENGTH)
        return NULL;
    const char *notes = entry.bytes + DIGEST_LENGTH, *end = entry.bytes + entry.length;
    Digest digest = hash_bytes(notes, (size_t)(end - notes));
    const char *newline = strchr(notes, '\n');
    if (memcmp(digest.hex, entry.bytes, DIGEST_LENGTH) != 0 || !newline)
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0);
    text_append(binary, newline + 1, (size_t)(end - newline - 1));
    return json_loadb(notes, (size_t)(newline - notes), 0, NULL);
}

static double size_limit(void) {
    const char *setting = getenv("TILETUNE_CACHE_MB");
    char *end = NULL;
    double megabytes = setting ? strtod(setting, &end) : 0;
    return (setting && end != setting && megabytes >= 0 ? megabytes : USUAL_MEGABYTES) * (1 << 20);
}

static int newest_first(const void *a, const void *b) {
    double first = ((const CacheEntry *)a)->used, second = ((const CacheEntry *)b)->used;
    return (first < second) - (first > second);
}

static void trim(const char *folder, double limit) {
    json_auto_t *names = folder_list(folder);
    size_t count = json_array_size(names);
    AUTO_FREE CacheEntry *entries = allocate(count, sizeof *entries);
    AUTO_CLOSE int within = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < count; i++) {
        struct stat status = {0};
        const char *name = json_string_value(json_array_get(names, i));
        fstatat(within, name, &status, 0);
        entries[i] = (CacheEntry){
            name, (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec,
            (double)status.st_size};
    }
    qsort(entries, count, sizeof *entries, newest_first);
    double kept = 0;
    for (size_t i = 0; i < count; i++) {
        kept += entries[i].bytes;
        if (kept > limit)
            unlinkat(within, entries[i].name, 0);
    }
}

void cache_put(Digest key, const Text *binary, const json_t *notes) {
    AUTO_TEXT Text body = {0};
    text_add_json(&body, notes, 0);
    text_add(&body, "\n");
    text_append(&body, text_string(binary), binary->length);
    Digest digest = hash_bytes(body.bytes, body.length);

    AUTO_FREE char *folder = home_path("cache");
    AUTO_FREE char *path = entry_path(key.hex);
    AUTO_FREE char *draft = string_printf("%s.XXXXXX", path); // if abandoned, it ages out
    Error ignored;
    AUTO_CLOSE int file = folder_make(folder, &ignored) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (file < 0)
        return;
    if (!write_all(file, digest.hex, DIGEST_LENGTH) || !write_all(file, body.bytes, body.length) ||
        rename(draft, path) != 0)
        unlink(draft);

    // Listing the folder is slow, so trim to nine tenths and look again when a tenth was added.
    static double room;
    room -= (double)(DIGEST_LENGTH + body.length);
    if (room < 0) {
        trim(folder, 0.9 * size_limit());
        room = 0.1 * size_limit();
    }
}

json_t *cache_get_build(Digest key, Text *binary, json_t **dependencies) {
    AUTO_TEXT Text content = {0};
    json_auto_t *stored = cache_get(key, &content);
    json_t *record = json_object_get(stored, "dependencies");
    if (!record || !dependencies_hold(record))
        return NULL;
    text_append(binary, text_string(&content), content.length);
    if (dependencies)
        *dependencies = json_incref(record);
    return json_incref(json_object_get(stored, "notes"));
}

bool cache_get_build_within(Digest key, const json_t *known, Text *binary) {
    AUTO_TEXT Text content = {0};
    json_auto_t *stored = cache_get(key, &content);
    const json_t *record = json_object_get(stored, "dependencies");
    if (!record || !known)
        return false;
    json_auto_t *merged = json_deep_copy(known);
    AUTO_FREE char *change = dependencies_describe_change(known, record, true);
    if (change || dependencies_merge(merged, record))
        return false;
    text_append(binary, text_string(&content), content.length);
    return true;
}

void cache_put_build(Digest key, const Text *binary, json_t *notes, json_t *dependencies) {
    json_auto_t *stored = json_pack("{sO sO}", "notes", notes, "dependencies", dependencies);
    if (stored)
        cache_put(key, binary, stored);
}
