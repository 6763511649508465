// A spec file's bytes, decoded and read. What is accepted must be fit to store, count and plan.
#include "core/formats/spec_file.h"
#include "core/formats/text_file.h"
#include "tests/fuzz/json_mutator.h"
#include "tests/fuzz/spec_use.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    AUTO_TEXT Text text = {0};
    text_append(&text, bytes, length);
    Error error;
    Spec *spec = text_decode("k.json", &text, &error)
                     ? spec_parse("k.json", text_string(&text), text.length, &error)
                     : NULL;
    if (!spec) {
        require_refusal(&error);
        require(string_starts_with(error.message, "k.json"), "a message starts with its place");
        return 0;
    }
    json_auto_t *stored = json_string(spec->text);
    require(stored, "a spec's text is UTF-8");
    use_spec(spec);
    spec_free(spec);
    return 0;
}
