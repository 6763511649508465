#include "core/formats/recording/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "core/base/files.h"
#include "core/formats/document.h"
#include "core/formats/text_file.h"

#define BLANKS " \t\r\n"

// A top-level key that tells what a file holds.
typedef struct {
    const char *key;
    char opener;         // of its value
    const char *refusal; // NULL if such a file is read
} FileKind;

enum { KIND_CACHE, KIND_T4, KIND_T1, KIND_KTT, KIND_TRITON };
static const FileKind kinds[] = {
    [KIND_CACHE] = {"\"cache\"", '{', NULL},
    [KIND_T4] = {"\"results\"", '[', NULL},
    [KIND_T1] = {"\"ConfigurationSpace\"", '{',
                 "this is a T1 file, which holds no results; `tune` takes one that is not gzipped"},
    [KIND_KTT] = {"\"Results\"", '[', NULL},
    [KIND_TRITON] = {"\"configs_timings\"", '[', "Triton's autotuning files are not supported"}};

static bool refuse_size(const char *path, Error *error) {
    return fail(error, ERROR_INPUT, "%s: the file holds more than %d MiB", path,
                LARGEST_RECORDING >> 20);
}

static bool check_size(const char *path, gzFile file, size_t unpacked, Error *error) {
    if (unpacked > LARGEST_RECORDING)
        return refuse_size(path, error);
    z_off_t packed = gzoffset(file); // negative for a pipe
    return unpacked <= SMALL_RECORDING || packed < 0 ||
           unpacked / TIGHTEST_PACKING <= (size_t)packed ||
           fail(error, ERROR_INPUT,
                "%s: the gzip data unpacks to more than %d times its size, as no results do", path,
                TIGHTEST_PACKING);
}

bool recording_file_read(const char *path, Text *bytes, Error *error) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return fail_errno(error, ERROR_INPUT, "%s: could not open the file", path);
    char block[65536];
    int length, fault;
    struct stat status;
    bool fits =
        stat(path, &status) != 0 || status.st_size <= LARGEST_RECORDING || refuse_size(path, error);
    while (fits && (length = gzread(file, block, sizeof block)) > 0)
        if ((fits = check_size(path, file, bytes->length + (size_t)length, error)))
            text_append(bytes, block, (size_t)length);
    gzerror(file, &fault);
    if (fault == Z_ERRNO)
        error_from_errno(error, ERROR_INPUT, "%s: could not read the file", path);
    else if (fault != Z_OK)
        error_set(error, ERROR_INPUT, "%s: the gzip data is %s", path,
                  fault == Z_BUF_ERROR ? "cut short" : "damaged");
    gzclose(file);
    return fits && fault == Z_OK;
}

bool recording_file_decode(const char *path, Text *bytes, Error *error) {
    if (!text_decode_partial(path, bytes, error) ||
        (bytes->length && !document_make_plain(path, bytes->bytes, error)))
        return false;
    bytes->length = strlen(text_string(bytes));
    return true;
}

static const char *skip_blanks(const char *next) {
    return next + strspn(next, BLANKS);
}

// Returns the end of the member or item that starts here, or NULL if the text ends first.
static const char *skip_entry(const char *next) {
    for (int depth = 0; *(next += strcspn(next, depth ? "\"[]{}" : "\"[]{},"));) {
        if (*next == '"')
            next = json_skip_string(next);
        else if (*next == '[' || *next == '{')
            depth++, next++;
        else if (depth == 0 || (next++, --depth == 0))
            return next;
    }
    return NULL;
}

// Replaces NaN and Infinity with null, padded where possible so that errors keep their columns.
static void add_as_json(Text *json, Span span) {
    static const char *const words[][2] = {
        {"NaN", "null"}, {"Infinity", "null    "}, {"-Infinity", "null     "}};
    for (const char *next = span.start; next < span.end;) {
        size_t word = *next == 'N' ? 0 : *next == 'I' ? 1 : 2;
        if (*next == *words[word][0] && string_starts_with(next, words[word][0])) {
            text_append(json, span.start, (size_t)(next - span.start));
            text_add(json, words[word][1]);
            span.start = next += strlen(words[word][0]);
        } else {
            next = *next == '"' ? json_skip_string(next) : next + 1;
        }
    }
    if (span.start < span.end)
        text_append(json, span.start, (size_t)(span.end - span.start));
}

static bool refuse(const RecordingFile *file, const char *at, const char *cause, Error *error) {
    TextPlace place = text_place(TEXT_START, file->text, at);
    return fail(error, ERROR_INPUT, "%s:%d:%d: %s", file->path, place.line, place.column, cause);
}

// Reads `first`, then `middle`, which is not the file's, then `last`. Sets `fault_at` on failure.
static json_t *load(const RecordingFile *file, Span first, const char *middle, Span last,
                    const char *closer, const char **fault_at, Error *error) {
    AUTO_TEXT Text json = {0};
    AUTO_FREE char *cause = NULL;
    *fault_at = first.start;
    if ((first.end - first.start) + (last.end - last.start) > LARGEST_ENTRY) {
        cause = string_printf("this holds more than %d MiB, and is not a list of results",
                              LARGEST_ENTRY >> 20);
        refuse(file, *fault_at, cause, error);
        return NULL;
    }
    add_as_json(&json, first);
    text_add(&json, middle);
    ptrdiff_t before_last = (ptrdiff_t)json.length;
    add_as_json(&json, last);
    text_add(&json, closer);
    json_error_t fault;
    json_t *loaded = NULL;
    if (!json_nests_within(json.bytes, json.length, DEEPEST_DOCUMENT)) {
        cause = string_printf("lists and objects are nested more than %d deep", DEEPEST_DOCUMENT);
    } else if (!(loaded = json_loadb(json.bytes, json.length, 0, &fault))) {
        Span span = fault.position > before_last ? last : first;
        ptrdiff_t offset = fault.position - 1 - (fault.position > before_last ? before_last : 0);
        *fault_at =
            offset < span.end - span.start ? span.start + (offset > 0 ? offset : 0) : span.end;
        cause = string_printf("invalid JSON: %s", fault.text);
    }
    if (!loaded)
        refuse(file, *fault_at, cause, error);
    return loaded;
}

static json_t *load_entry(const RecordingFile *file, Span span, bool is_whole,
                          const char **fault_at, Error *error) {
    const char *closer = file->is_t4 ? "]" : "}";
    return load(file, (Span){span.start, span.start}, file->is_t4 ? "[" : "{", span,
                is_whole ? closer : "", fault_at, error);
}

// An interrupted write leaves valid JSON up to its last word, and in a cache only one line.
static bool check_torn(const RecordingFile *file, const char *start, Error *error) {
    const char *end = start + strlen(start), *fault_at;
    while (strchr(BLANKS, end[-1]))
        end--;
    Error fault;
    json_decref(load_entry(file, (Span){start, end}, false, &fault_at, &fault));
    if (end - fault_at > (ptrdiff_t)strlen("-Infinity")) {
        *error = fault;
        return false;
    }
    return file->is_t4 || !memchr(start, '\n', (size_t)(end - start)) ||
           refuse(file, start, "this entry is never closed", error);
}

// Lists the entries from `*next` on, and moves it to their closing bracket or to the text's end.
static bool list_entries(RecordingFile *file, const char **next, Error *error) {
    const char closer = file->is_t4 ? ']' : '}';
    while (*(*next = skip_blanks(*next)) && **next != closer) {
        const char *end = skip_entry(*next);
        if (!end) {
            file->was_torn = true;
            if (!check_torn(file, *next, error))
                return false;
            *next += strlen(*next);
            return true;
        }
        if (end == *next)
            return refuse(file, end, "invalid JSON: expected an entry", error);
        if (file->entry_count == MOST_ENTRIES)
            return fail(error, ERROR_INPUT, "%s: the file has more than %d entries", file->path,
                        MOST_ENTRIES);
        *APPEND(file->entries, file->entry_count) = (Span){*next, end};
        *next = skip_blanks(end);
        if (**next == ',') {
            ++*next;
        } else if (**next && **next != closer) {
            // An error inside the entry may be the real cause, so it is reported first.
            json_auto_t *entry = recording_file_entry(file, file->entry_count - 1, error);
            return entry &&
                   refuse(file, *next, "invalid JSON: expected a comma after the entry", error);
        }
    }
    return true;
}

// Returns what follows the value's opening bracket, or NULL if this member is not the kind's.
static const char *entries_of(const char *member, const FileKind *kind) {
    if (!string_starts_with(member, kind->key))
        return NULL;
    const char *colon = skip_blanks(member + strlen(kind->key));
    const char *value = *colon == ':' ? skip_blanks(colon + 1) : "";
    return *value == kind->opener ? value + 1 : NULL;
}

// Walks the top-level keys itself, since the text may be unclosed or too large for jansson.
static const FileKind *find_kind(const char *next, const char **first_entry) {
    for (char separator = '{'; next && *(next = skip_blanks(next)) == separator; separator = ',') {
        next = skip_blanks(next + 1);
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if ((*first_entry = entries_of(next, &kinds[i])))
                return &kinds[i];
        next = skip_entry(next);
    }
    return NULL;
}

bool is_recording_file(const char *path) {
    gzFile file = is_file(path) ? gzopen(path, "rbe") : NULL; // reading would drain a pipe
    if (!file)
        return false;
    // The entries must start within this many bytes.
    AUTO_TEXT Text start = {allocate(LARGEST_ENTRY + 1, 1), .capacity = LARGEST_ENTRY + 1};
    start.length = gzfread(start.bytes, 1, LARGEST_ENTRY, file);
    bool gzipped = !gzdirect(file);
    gzclose(file);
    // This reader also reports a file that is not text, which a spec's might only call too large.
    Error ignored;
    if (gzipped || !recording_file_decode(path, &start, &ignored))
        return true;
    const char *first_entry;
    const FileKind *kind = find_kind(text_string(&start), &first_entry);
    return kind && kind != &kinds[KIND_T1];
}

// Leaves `first` at NULL if there are none.
static bool find_entries(RecordingFile *file, const char **first, Error *error) {
    if (!*skip_blanks(file->text))
        return fail(error, ERROR_INPUT, "%s: the file is empty", file->path);
    const FileKind *kind = find_kind(file->text, first);
    file->is_ktt = kind == &kinds[KIND_KTT];
    file->is_t4 = kind == &kinds[KIND_T4] || file->is_ktt;
    return !kind || !kind->refusal || fail(error, ERROR_INPUT, "%s: %s", file->path, kind->refusal);
}

bool recording_file_open(RecordingFile *file, const char *path, const char *text, Error *error) {
    *file = (RecordingFile){path, .text = text};
    const char *first = NULL, *end = text + strlen(text), *fault_at;
    if (!find_entries(file, &first, error))
        return false;
    const char *rest = first ? first : end;
    if (first && !list_entries(file, &rest, error))
        return false;
    bool is_unfinished = first && !*skip_blanks(rest + (*rest != '\0'));
    file->header =
        load(file, (Span){text, first ? first : end}, "", (Span){is_unfinished ? end : rest, end},
             !is_unfinished ? ""
             : file->is_t4  ? "]}"
                            : "}}",
             &fault_at, error);
    return file->header &&
           (first || fail(error, ERROR_INPUT,
                          "%s: this is not a Kernel Tuner cache, which has the object "
                          "\"cache\", nor T4's or KTT's results, which have the list \"results\"",
                          path));
}

void recording_file_close(RecordingFile *file) {
    json_decref(file->header);
    free(file->entries);
    *file = (RecordingFile){0};
}

json_t *recording_file_entry(const RecordingFile *file, size_t index, Error *error) {
    const char *fault_at;
    return load_entry(file, file->entries[index], true, &fault_at, error);
}

bool recording_file_locate_error(const RecordingFile *file, size_t index, const char *key,
                                 Error *error) {
    int line = text_place(TEXT_START, file->text, file->entries[index].start).line;
    return key ? fail_within(error, "%s:%d: cache[\"%.200s\"]", file->path, line, key)
               : fail_within(error, "%s:%d: %s[%zu]", file->path, line,
                             file->is_ktt ? "Results" : "results", index);
}
