// A C or CUDA source's bytes, from which `init` drafts a spec. An odd length makes it C.
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/formats/spec_file.h"
#include "core/spec/spec.h"
#include "tests/fuzz/target.h"
#include "tuner/init/draft.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    AUTO_CLOSE int file = memfd_create("source", 0);
    require(write_all(file, bytes, length), "the input is written");
    AUTO_FREE char *path = string_printf("/proc/self/fd/%d", file);
    SourceOptions options = {path, length % 2 == 0, NAMES(NULL), NULL};
    json_auto_t *remarks = json_array();
    Error error = {0};
    json_auto_t *draft = spec_draft(&options, NULL, remarks, &error);
    if (!draft) {
        require_refusal(&error);
    } else {
        AUTO_FREE char *text = json_to_line(draft);
        spec_free(spec_parse("k.json", text, strlen(text), &error));
    }
    return 0;
}
