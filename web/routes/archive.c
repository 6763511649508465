#include "web/routes/archive.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK = 512, GZIP_WINDOW = 16 + MAX_WBITS, USUAL_MEMORY = 8 };

// POSIX's ustar.
typedef struct {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8], type;
    char link[100], magic[6], version[2], rest[247];
} Header;
_Static_assert(sizeof(Header) == BLOCK, "a header fills one block");

static const char zeros[2 * BLOCK];

static void add_member(Text *tar, char type, const char *name, const Text *content) {
    Header header = {.mode = "0000644",
                     .owner = "0000000",
                     .group = "0000000",
                     .time = "00000000001", // tar warns of zero
                     .type = type,
                     .magic = "ustar",
                     .version = {'0', '0'}};
    string_copy_into(header.name, sizeof header.name, name);
    snprintf(header.size, sizeof header.size, "%011o", (unsigned)content->length);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned short sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum);
    text_append(tar, &header, sizeof header);
    text_append(tar, text_string(content), content->length);
    text_append(tar, zeros, -content->length % BLOCK);
}

// A header has no room for a long path, so a pax record before it carries each.
static void add_file(Text *tar, const File *file) {
    AUTO_TEXT Text record = {0};
    text_printf(&record, "%06zu path=%s\n", strlen("000000 path=\n") + strlen(file->path),
                file->path);
    add_member(tar, 'x', "path", &record);
    add_member(tar, '0', file->path, &file->content);
}

void archive_write(const Files *files, Text *archive) {
    AUTO_TEXT Text tar = {0};
    for (size_t i = 0; i < files->count; i++)
        add_file(&tar, &files->items[i]);
    text_append(&tar, zeros, sizeof zeros);
    z_stream stream = {.next_in = (Bytef *)tar.bytes, .avail_in = (uInt)tar.length};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, USUAL_MEMORY, Z_DEFAULT_STRATEGY);
    stream.avail_out = (uInt)deflateBound(&stream, tar.length);
    AUTO_FREE Bytef *packed = allocate(stream.avail_out, 1);
    stream.next_out = packed;
    deflate(&stream, Z_FINISH);
    text_append(archive, packed, stream.total_out);
    deflateEnd(&stream);
}
