#include "core/formats/spec_file.h"

#include <stdlib.h>

#include "core/formats/recording/file.h"
#include "core/formats/recording/recording.h"
#include "core/formats/spec/reader.h"
#include "core/formats/t1/t1.h"
#include "core/formats/text_file.h"

typedef enum { T1_REFUSED, T1_SPACE, T1_TRANSLATED } T1Use;

static bool read_document(Reader *reader, Node root, T1Use use) {
    if (!is_t1(root))
        return read_spec(reader, root);
    reader->spec->traits = backend_traits_named("c"); // a space alone asks nothing of a device
    return use == T1_SPACE
               ? read_t1_space(reader, root)
               : node_fail(root, "this is a T1 file; `tiletune init` makes a spec of it");
}

// The spec's `text`, which campaigns store, is the translation.
static Spec *parse_translation(Node root) {
    AUTO_TEXT Text text = {0};
    Advice advice;
    if (!t1_translate(root, &text, &advice))
        return NULL;
    AUTO_FREE char *name =
        string_printf("%s (as `tiletune init` translates it)", root.document->name);
    Spec *spec = spec_parse(name, text.bytes, text.length, root.document->error);
    if (spec)
        spec->advice = advice;
    else
        json_decref(advice.notes);
    return spec;
}

static Spec *parse(const char *path, const char *text, size_t length, T1Use use, Error *error) {
    Spec *spec = spec_new(path), *result = NULL;
    spec->text = arena_copy(&spec->arena, text, length);
    Document document = {.arena = &spec->arena, .error = error};
    Reader reader = {.spec = spec, .error = error};
    bool parsed = document_parse(&document, spec->path, spec->text, length);
    spec->document = document.root;
    Node root = document_root(&document);
    if (parsed && check_spec_size(root))
        result = use == T1_TRANSLATED && is_t1(root) ? parse_translation(root)
                 : read_document(&reader, root, use) ? spec
                                                     : NULL;
    free(reader.bindings);
    if (result != spec)
        spec_free(spec);
    return result;
}

Spec *spec_parse(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, T1_REFUSED, error);
}

Spec *spec_parse_space(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, T1_SPACE, error);
}

Spec *spec_parse_or_translate(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, T1_TRANSLATED, error);
}

Spec *spec_load(const char *path, SpecParser *parser, Error *error) {
    if (is_recording_file(path))
        return recording_load(path, error);
    AUTO_TEXT Text text = {0};
    return text_file_read(path, "spec", LARGEST_SPEC, &text, error)
               ? parser(path, text_string(&text), text.length, error)
               : NULL;
}
