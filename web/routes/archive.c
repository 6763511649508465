#include "web/routes/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>

static la_ssize_t append(struct archive *writer, void *output, const void *bytes, size_t length) {
    (void)writer;
    text_append(output, bytes, length);
    return (la_ssize_t)length;
}

static bool add_file(struct archive *writer, const File *file) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, file->path);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_mtime(entry, 1, 0); // tar warns of zero
    archive_entry_set_size(entry, (la_int64_t)file->content.length);
    bool added = archive_write_header(writer, entry) == ARCHIVE_OK &&
                 archive_write_data(writer, text_string(&file->content), file->content.length) >= 0;
    archive_entry_free(entry);
    return added;
}

void archive_write(const Files *files, Text *archive) {
    struct archive *writer = archive_write_new();
    archive_write_set_format_gnutar(writer); // keeps a path's bytes, in any locale
    archive_write_add_filter_gzip(writer);
    archive_write_set_options(writer, "gzip:!timestamp,gzip:compression-level=1");
    archive_write_set_bytes_in_last_block(writer, 1);
    bool written = archive_write_open(writer, archive, NULL, append, NULL) == ARCHIVE_OK;
    for (size_t i = 0; written && i < files->count; i++)
        written = add_file(writer, &files->items[i]);
    if (!written || archive_write_close(writer) != ARCHIVE_OK)
        abort(); // it writes to memory, so only an allocation can fail
    archive_write_free(writer);
}
