#include "core/base/file_set.h"

#include <stdlib.h>

#include "core/base/files.h"

Text *files_add(Files *files, const char *path) {
    File *file = APPEND(files->items, files->count);
    file->path = path ? string_copy(path) : NULL;
    return &file->content;
}

bool files_replace(const Files *files, Error *error) {
    AUTO_FREE Draft *drafts = allocate(files->count, sizeof *drafts);
    bool good = true;
    for (size_t i = 0; good && i < files->count; i++) {
        const char *path = files->items[i].path;
        const Text *content = &files->items[i].content;
        good = path ? draft_write(&drafts[i], path, text_string(content), content->length, error)
                    : print_text(content, error);
    }
    for (size_t i = 0; i < files->count; i++)
        good = draft_finish(&drafts[i], good, error);
    return good;
}

void files_free(Files *files) {
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        text_free(&files->items[i].content);
    }
    free(files->items);
    *files = (Files){0};
}
