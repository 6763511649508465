#include "core/recording_file.h"

#include <string.h>
#include <zlib.h>

#include "core/document.h"
#include "core/files.h"
#include "core/recording.h"

enum { LARGEST_RECORDING = 1 << 30, CACHE_DEPTH = 2 };

bool is_recording_file(const char *path) {
    gzFile file = is_file(path) ? gzopen(path, "rbe") : NULL; // looking would drain a pipe
    if (!file)
        return false;
    char start[4096] = {0};
    gzread(file, start, sizeof start - 1);
    bool gzipped = !gzdirect(file);
    gzclose(file);
    if (gzipped || strstr(start, "\"tune_params_keys\""))
        return true;
    // A tool that sorts keys puts the entries first.
    const char *brace = strchr(start, '{');
    return brace && string_starts_with(brace + 1 + strspn(brace + 1, " \t\r\n"), "\"cache\"");
}

bool recording_file_read(const char *path, Text *content, Error *error) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return fail_errno(error, ERROR_INPUT, "could not open recording \"%s\"", path);
    char block[65536];
    int length, fault;
    while (content->length <= LARGEST_RECORDING && (length = gzread(file, block, sizeof block)) > 0)
        text_append(content, block, (size_t)length);
    gzerror(file, &fault);
    if (fault == Z_ERRNO)
        error_from_errno(error, ERROR_INPUT, "could not read recording \"%s\"", path);
    else if (fault != Z_OK)
        error_set(error, ERROR_INPUT, "could not unpack recording \"%s\": the gzip data is %s",
                  path, fault == Z_BUF_ERROR ? "cut short" : "damaged");
    gzclose(file);
    return fault == Z_OK && (content->length <= LARGEST_RECORDING ||
                             fail(error, ERROR_INPUT, "recording \"%s\" is larger than %d MiB",
                                  path, LARGEST_RECORDING >> 20));
}

static const char *skip_string(const char *next, const char *end) {
    for (next++; next < end && *next != '"'; next++)
        next += *next == '\\';
    return next < end ? next + 1 : end;
}

static size_t non_finite_length(const char *next) {
    if (*next != 'N' && *next != 'I' && *next != '-')
        return 0;
    for (const char *const *word = NAMES("NaN", "Infinity", "-Infinity"); *word; word++)
        if (strncmp(next, *word, strlen(*word)) == 0)
            return strlen(*word);
    return 0;
}

// Copies the text with null for what JSON cannot say. If it stops among the entries, returns the
// copy's length up to the last whole one; otherwise 0.
static size_t copy_as_json(const char *text, const char *end, Text *copy) {
    const char *copied = text;
    size_t whole = 0;
    bool in_cache = false;
    int depth = 0;
    for (const char *next = text; next < end;) {
        size_t word = non_finite_length(next);
        if (word) {
            text_append(copy, copied, (size_t)(next - copied));
            text_add(copy, "null");
            copied = next += word;
        } else if (*next == '"') {
            if (depth == CACHE_DEPTH - 1)
                in_cache = strncmp(next, "\"cache\"", strlen("\"cache\"")) == 0;
            next = skip_string(next, end);
        } else {
            depth += (*next == '{') - (*next == '}');
            if (in_cache && depth == CACHE_DEPTH && (*next == '{' || *next == '}'))
                whole = copy->length + (size_t)(next + 1 - copied);
            next++;
        }
    }
    text_append(copy, copied, (size_t)(end - copied));
    return in_cache && depth > 0 ? whole : 0;
}

json_t *recording_file_decode(const char *path, const char *text, size_t length, bool *was_torn,
                              Error *error) {
    if (!document_begin(path, &text, &length, error))
        return NULL;
    AUTO_TEXT Text json = {0};
    size_t whole = copy_as_json(text, text + length, &json);
    const char *rest = text_string(&json) + whole;
    rest += strspn(rest, " \t\r\n,}");
    // More than one line after the last whole entry is damage, not an interrupted write.
    const char *after = rest + strcspn(rest, "\n");
    bool unfinished = whole && !after[strspn(after, " \t\r\n")];
    *was_torn = unfinished && *rest;
    if (unfinished) {
        json.length = whole;
        text_add(&json, "}}");
    }
    json_error_t fault;
    json_t *root = json_loadb(text_string(&json), json.length, 0, &fault);
    if (!root)
        error_set(error, ERROR_INPUT, "%s:%d:%d: invalid JSON: %s", path, fault.line, fault.column,
                  fault.text);
    return root;
}
