#include "core/spec/file.h"

#include "core/recording/recording.h"
#include "core/text_file.h"

Spec *spec_load(const char *path, SpecParser *parser, Error *error) {
    if (is_recording_file(path))
        return recording_load(path, error);
    AUTO_TEXT Text text = {0};
    return text_file_read(path, "spec", LARGEST_SPEC, &text, error)
               ? parser(path, text_string(&text), text.length, error)
               : NULL;
}
