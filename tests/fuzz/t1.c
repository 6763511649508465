// A T1 file's bytes, translated. The spec that results must be fit to count and plan.
#include "core/formats/spec_file.h"
#include "core/formats/text_file.h"
#include "tests/fuzz/json_mutator.h"
#include "tests/fuzz/spec_use.h"

// Beside the sources that the seeds name.
static const char path[] = "tests/fixtures/t1/k.json";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    AUTO_TEXT Text text = {0};
    text_append(&text, bytes, length);
    Error error;
    Spec *spec = text_decode(path, &text, &error)
                     ? spec_parse_or_translate(path, text_string(&text), text.length, &error)
                     : NULL;
    if (!spec) {
        require(error.kind == ERROR_INPUT || error.kind == ERROR_FAILED, "the file is at fault");
        require(*error.message, "a refusal has a cause");
        return 0;
    }
    use_spec(spec);
    spec_free(spec);
    return 0;
}
